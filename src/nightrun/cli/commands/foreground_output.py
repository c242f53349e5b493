"""See a foreground run through: copy its output and its children's, and waive what nothing would bring."""

import time
from collections.abc import Iterator
from functools import cache
from typing import Literal

from nightrun.cli import terminal
from nightrun.cli.layouts import runs as layout_runs
from nightrun.client.local import Client
from nightrun.instance.foreground import Foreground
from nightrun.model.blocker import Cause
from nightrun.model.run import Run, Status
from nightrun.operations.arguments import MOST_ROWS

POLL_SECONDS = 0.02
_WAIVED = (Cause.TIME, Cause.EVENT, Cause.WINDOW)
_note_once = cache(terminal.note)


def follow(system: Foreground, number: int) -> None:
    """One run's output at a time, so that those that work side by side do not mix."""
    client, copied = system.client, set[int]()
    while True:
        over = not system.running or client.get(number).ended
        started = _listed(client, Status.ACTIVE, Status.FINISHED, Status.CANCELLED)
        # A chain has no instance, and no output to wait for.
        new = [run for run in started if run.instance and run.id not in copied]
        new = [run for run in new if run.parent or run.id == number]
        for run in sorted(new, key=lambda run: (run.started, run.id)):
            copied.add(run.id)
            if run.parent and client.show(run.id).sub_job:  # its parent has its output
                continue
            if run.parent:
                terminal.note(f"--- {run.job}")
            _copy_output(system, run.id, number)
            if run.parent and (ended := client.get(run.id)).reason:
                terminal.note(client.show(run.id).dump or "")
                terminal.show(layout_runs.state(ended), err=True)
        if over:
            return
        if not new:
            _idle(client, number)


def _copy_output(system: Foreground, number: int, top: int) -> None:
    positions: dict[Literal["log", "spool"], int] = {"spool": 0, "log": 0}
    while positions:
        running, idle = system.running, True
        for stream in list(positions):
            part = system.client.read_output(number, stream, position=positions.pop(stream))
            if part.data:
                terminal.write(part.data, err=stream == "log")
                idle = False
            if not part.complete and (running or part.data):
                positions[stream] = part.position
        if idle and positions:
            _idle(system.client, top)


def _idle(client: Client, top: int) -> None:
    """Once nothing else can go on, let the job or a member start that waits for a time, event or window."""
    time.sleep(POLL_SECONDS)
    if client.runs(status=Status.READY, limit=1) or any(
        run.instance for run in _listed(client, Status.ACTIVE)
    ):
        return
    for run in sorted(_listed(client, Status.RELEASED), key=lambda run: run.id):
        causes = client.why(run.id).causes if run.id == top or "/" in run.job else []
        if [each.cause for each in causes] == [Cause.FILE]:  # its steps need the file's path
            _note_once(f"--- {run.job}: {causes[0].sentence}")
        if causes and all(each.cause in _WAIVED for each in causes):
            terminal.note(f"--- {run.job} does not wait for its {causes[0].cause} here.")
            client.release(run.id, now=True)
            return


def _listed(client: Client, *statuses: Status) -> Iterator[Run]:
    before = None
    while page := client.runs(status=statuses, before=before, limit=MOST_ROWS):
        yield from page
        before = page[-1].id
