"""A backfill: what it would run, and what was withdrawn of it."""

from collections.abc import Iterator

from nightrun.cli import terminal
from nightrun.model.run import Run
from nightrun.model.text import counted
from nightrun.model.views.backfills import BackfillStart


def preview(starts: list[BackfillStart]) -> Iterator[str]:
    if starts:
        rows = [(each.date, each.due, each.state or "never ran", each.run) for each in starts]
        yield from terminal.table(["DATE", "DUE", "STATE", "RUN"], rows)
    yield f"It would make {counted(len(starts), 'run', 'runs')}. Nothing was started."


def withdrawn(runs: list[Run]) -> Iterator[str]:
    if not runs:
        yield "No run of a backfill is left to withdraw."
        return
    first, *later = sorted({str(run.date) for run in runs})
    days = f"{first} to {later[-1]}" if later else first
    yield f"Withdrew {counted(len(runs), 'run', 'runs')} of '{runs[0].job}', for {days}."
