"""The steps that the loads run. They mark their start, that they still live, and their end."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nightrun
from chaos import marks
from chaos.marks import Mark

PROGRAM = "chaos.work:work"
_BEAT_SECONDS = 0.05

# Its child leaves the session and beats until it is killed.
_SCRIPT = r"""
export LC_ALL=C LEADER=$$
mark() {
    echo "{\"what\":\"$1\",\"time\":$EPOCHREALTIME,\"run\":$NIGHTRUN_RUN,\"pid\":$LEADER}" >> "$CHAOS_MARKS"
}
export -f mark
mark start
setsid bash -c 'while mark beat; do sleep 0.1; done' &
sleep "$NIGHTRUN_PARAM_SECONDS"
mark end
"""
COMMAND = ["bash", "-ec", _SCRIPT]


@contextmanager
def marked(step: int = 0) -> Iterator[Mark]:
    """Gives the mark that serves as a beat."""
    run, pid = nightrun.current().id, os.getpid()
    marks.write(Mark("start", run=run, step=step, pid=pid))
    yield Mark("beat", run=run, step=step, pid=pid)
    marks.write(Mark("end", run=run, step=step, pid=pid))


def beat_for(seconds: float, beat: Mark) -> None:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        time.sleep(min(left, _BEAT_SECONDS))
        marks.write(beat)


@nightrun.program
def work(tag: str = "", step: int = 0, seconds: float = 0.05, units: int = 0, fails: bool = False) -> str:
    """`tag` and `units` are for the checker. With `fails`, the first attempt that gets so far fails."""
    with marked(step) as beat:
        print("begun", flush=True)
        beat_for(seconds, beat)
        if fails:
            fail_once(str(beat.run))
        print("done")
    return tag


def fail_once(name: str) -> None:
    note = Path(os.environ[marks.VARIABLE]).with_name("failed") / name
    if not note.exists():
        note.parent.mkdir(exist_ok=True)
        note.touch()
        raise RuntimeError("failing once, as asked")
