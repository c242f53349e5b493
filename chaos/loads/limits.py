"""Steps with a `timeout` or `memory`: those that pass it are ended in time, and the others are left alone."""

import os
import signal
from collections.abc import Iterator

import nightrun
from chaos import marks
from chaos.evidence import Evidence, Violation, finished, params
from chaos.marks import Mark
from chaos.request import Request
from chaos.work import beat_for, marked
from nightrun.model.state import RunState
from nightrun.process_tree import KEEPER_VARIABLE

WEIGHT = 3
TIMEOUT = KILL_GRACE = 1  # in seconds
_MEMORY_MB = 60
_MEASURE_SECONDS = 0.2  # between two of the keeper's measurements
_SLACK_SECONDS = 0.5  # for a busy machine
_PAST_SECONDS = 5  # how long a step that is to pass its limit would take without it

_SCRIPT = r"""
export LC_ALL=C
mark() {
    echo "{\"what\":\"$1\",\"time\":$EPOCHREALTIME,\"run\":$NIGHTRUN_RUN,\"pid\":$$,\"tag\":\"$2\"}" >> "$CHAOS_MARKS"
}
trap '' TERM
mark start
mark overrunning "$NIGHTRUN_KEEPER"
while ((SECONDS < NIGHTRUN_PARAM_SECONDS)); do sleep 0.1; mark beat; done
mark end
"""
_TIMED = {"overlap": "allow", "timeout": f"{TIMEOUT}s"}
DEFINITIONS = {
    "jobs": {
        "in-time": {**_TIMED, "program": f"{__name__}:limited"},
        "overtime": {**_TIMED, "program": f"{__name__}:limited"},
        "overtime-command": {**_TIMED, "params": {"tag": "", "seconds": 0}, "run": ["bash", "-ec", _SCRIPT]},
        "memory": {"overlap": "allow", "memory": f"{_MEMORY_MB}MB", "program": f"{__name__}:limited"},
    }
}


@nightrun.program
def limited(tag: str = "", seconds: float = 0, stubborn: bool = False, megabytes: int = 0) -> None:
    if stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    held = b"x" * (megabytes * 10**6)
    with marked() as beat:
        if seconds > TIMEOUT:
            what = "oversized" if held else "overrunning"
            marks.write(Mark(what, run=beat.run, pid=beat.pid, tag=os.environ[KEEPER_VARIABLE]))
        beat_for(seconds, beat)


def act(request: Request) -> None:
    random = request.random
    job, more = random.choice(
        [
            ("in-time", {"seconds": random.uniform(0, 0.7 * TIMEOUT)}),
            ("overtime", {"seconds": 1.1 * TIMEOUT}),
            ("overtime", {"seconds": _PAST_SECONDS, "stubborn": random.random() < 0.7}),
            ("overtime-command", {"seconds": _PAST_SECONDS}),
            ("memory", random.choice([{}, {"seconds": _PAST_SECONDS, "megabytes": _MEMORY_MB}])),
        ]
    )
    request.ask(lambda: request.client.start(job, request.params(**more)))


def check(evidence: Evidence) -> Iterator[Violation]:
    allowed = {"overrunning": TIMEOUT + KILL_GRACE, "oversized": _MEASURE_SECONDS}
    for what, seconds in allowed.items():
        for mark in evidence.marked(what):
            last = max(span.last_time for span in evidence.spans[mark.run])
            # A frozen keeper enforces nothing. A timeout has begun before the step's mark, and is up by then.
            due = mark.time + TIMEOUT * (what == "overrunning")
            frozen = evidence.seconds_between("keeper frozen", "keeper thawed", mark.tag, due, last)
            if (late := last - mark.time - seconds - frozen) > _SLACK_SECONDS:
                yield Violation("limit late", f"run {mark.run}, {what}, lived {late:.2f} s too long")
    for run in (run for job in DEFINITIONS["jobs"] for run in evidence.of_job(job)):
        is_past_limit = params(run).get("seconds", 0) > TIMEOUT
        if is_past_limit and finished(run):
            yield Violation("limit ignored", f"run {run.id} ({run.job}) is finished")
        if not is_past_limit and (run.reason == "error" or _timed_out_in_time(evidence, run)):
            yield Violation("limit early", f"run {run.id} kept its limit, and ended with: {run.message}")


def _timed_out_in_time(evidence: Evidence, run: RunState) -> bool:
    """A step has ended once its process has noticed that, which a frozen one cannot."""
    ends = [mark for mark in evidence.marked("end") if mark.run == run.id] if run.reason == "timeout" else []
    if not (ends and run.started):
        return False
    end, due = ends[0], run.started + TIMEOUT
    frozen = evidence.seconds_between("process frozen", "process thawed", str(end.pid), end.time, due)
    return due - end.time - frozen > _SLACK_SECONDS / 2
