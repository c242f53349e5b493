"""A table of runs that redraws itself on a terminal while they work."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from nightrun.cli import terminal
from nightrun.cli.layouts import runs as layout_runs
from nightrun.model.run import Run

REDRAW_SECONDS = 0.25


@contextmanager
def live_runs(*, tell_changes: bool = False) -> Iterator[Callable[[Sequence[Run]], None]]:
    """Gives the function that shows the runs as they are now. The table is gone at the end.

    Without a terminal it shows nothing; with `tell_changes`, a line for each run that has started or ended.
    """
    with live_lines() as draw:
        if draw:
            yield lambda runs: draw(layout_runs.runs(runs) if runs else ())
        else:
            yield _change_printer() if tell_changes else lambda runs: None


@contextmanager
def live_lines() -> Iterator[Callable[[Iterable[str]], None] | None]:
    """Gives the function that replaces the lines shown, or None without a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    with Live(
        console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:

        def draw(lines: Iterable[str]) -> None:
            text = "\n".join(lines)
            live.update(Text.from_ansi(text, no_wrap=True, overflow="crop"), refresh=True)

        yield draw


def _change_printer() -> Callable[[Sequence[Run]], None]:
    told: dict[int, str] = {}

    def tell(runs: Sequence[Run]) -> None:
        for run in runs:
            if (run.started or run.ended) and told.get(run.id) != run.status:
                told[run.id] = run.status
                terminal.show(layout_runs.state(run), err=True)

    return tell
