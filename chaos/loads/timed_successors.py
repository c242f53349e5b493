"""A timed job after another: it starts once for each time, when the predecessor of that time has finished."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

import nightrun
from chaos.evidence import Evidence, Violation, finished, grouped
from chaos.request import Request
from chaos.work import PROGRAM, fail_once, marked

WEIGHT = 2
_EACH_TIME = {"missed": "all", "overlap": "allow"}
DEFINITIONS = {
    "jobs": {
        "timed-second": {"start": {"every": "2s", "after": "timed-first"}, "program": PROGRAM, **_EACH_TIME},
        "timed-first": {"start": {"every": "2s"}, "program": f"{__name__}:first", **_EACH_TIME},
    }
}


@nightrun.program
def first() -> None:
    """Every third time fails, until it is restarted."""
    due = nightrun.current().due
    assert due
    with marked():
        if int(due.timestamp()) % 3 == 0:
            fail_once(f"timed-first {due.timestamp()}")


def act(request: Request) -> None:
    for run in request.client.runs(job="timed-first", status="cancelled", limit=4):
        with suppress(nightrun.Refused):  # it has been restarted already
            request.client.restart(run.id)


def check(evidence: Evidence) -> Iterator[Violation]:
    predecessors = grouped(evidence.of_job("timed-first"), lambda run: run.due)
    times = sorted(predecessors)
    for due, runs in grouped(evidence.of_job("timed-second"), lambda run: run.due).items():
        needed = predecessors[times[max(bisect_right(times, due) - 1, 0)]][-1]
        spans = [span for run in runs for span in evidence.spans[run.id]]
        if evidence.too_early(spans, [needed]):
            yield Violation("successor early", f"run {spans[0].run} started before {needed.id} had finished")
        if finished(needed) and runs[-1].reason in ("predecessor", "missed", "skipped"):
            yield Violation(
                "successor dropped", f"run {runs[-1].id} was cancelled, though {needed.id} finished"
            )
        if len(started := {span.run for span in spans}) > 1:
            yield Violation("due time doubled", f"runs {sorted(started)} of timed-second have one due time")
