"""`start`, which with --from and --to is a backfill."""

from typing import Any

import click

from nightrun.cli.command import ask
from nightrun.cli.derived import Perform, derive
from nightrun.operations import backfill
from nightrun.operations import start as starting


def _start(perform: Perform, from_: str | None, to: str | None, **typed: Any) -> None:
    if from_ is None and to is None:
        perform(**typed)
    elif from_ is None or to is None or typed.pop("date") is not None:
        raise click.UsageError("Give either --date, or both --from and --to.")
    else:
        from nightrun.cli.commands.waiting import report_starts

        as_json, wait = typed.pop("as_json"), typed.pop("wait")
        numbers = ask(backfill.backfill, from_=from_, to=to, **typed)
        report_starts(numbers, wait=wait, as_json=as_json)


start = derive(starting.start, _start)
start.params[2:2] = [
    click.Option(["--from", "from_"], metavar="DATE", help="Make a run for each due time from this day on."),
    click.Option(["--to"], metavar="DATE", help="The last such day."),
]
