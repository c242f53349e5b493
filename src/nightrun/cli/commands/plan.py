"""`plan`, which with --debug lends its terminal to the process that plans."""

import os
import re
from functools import partial
from typing import Any

import click

from nightrun.cli import terminal
from nightrun.cli.derived import Perform, derive
from nightrun.operations import plan as planning


def debug_option() -> click.Option:
    return click.Option(
        ["--debug"],
        metavar="POINTS",
        callback=_points,
        help="Enter the debugger at these points of a parallel step, such as 13: 0 an error, 1 preselecting, "
        "2 building the query, 3 distributing, 4 each variant, 5 each sub-job's start.",
    )


def _points(_: click.Context, __: click.Parameter, points: str | None) -> str | None:
    if points is not None and not re.fullmatch(r"[0-5]([, ]*[0-5])*", points):
        raise click.BadParameter(f"{points[:60]!r} is not digits from 0 to 5, such as 13.")
    return points


def _plan(perform: Perform, debug: str | None, **typed: Any) -> None:
    if debug is None:
        perform(**typed)
        return
    from nightrun.worker.parallel.debugging import lent_terminal

    with lent_terminal(debug, partial(terminal.write, err=True)) as variables:
        os.environ.update(variables)
        perform(**typed)


plan = derive(planning.plan, _plan)
plan.params.insert(-2, debug_option())
