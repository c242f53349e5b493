"""The run command: one job of a file, here and now."""

import os
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click

from nightrun.cli import options, terminal
from nightrun.cli.command import Command, named_home
from nightrun.cli.commands.foreground_output import POLL_SECONDS, follow
from nightrun.cli.commands.plan import debug_option
from nightrun.cli.layouts import runs as layout_runs
from nightrun.home import Home, find_home, machine_zone, nearest_home
from nightrun.instance.foreground import INSTANCE, foreground
from nightrun.model.errors import BadInput, NotFound, did_you_mean
from nightrun.model.run import Status
from nightrun.model.settings import Settings
from nightrun.operations.operation import Cli, Section
from nightrun.worker.parallel.debugging import lent_terminal

_LISTED = 30


@click.command(
    cls=Command,
    cli=Cli("run", Section.SET_UP, 50),
    local=True,
    params=[options.params_option("-p", "--param", "params"), debug_option()],
)
@click.argument("file", type=click.Path(readable=False))
@click.argument("job", required=False)
@click.option("--date", metavar="DATE")
def run(
    file: str, job: str | None, params: dict[str, Any] | None, date: str | None, debug: str | None
) -> None:
    """Run one job of a file in the foreground, with no home or server needed.

    Its spool goes to standard output and its log to standard error. Nothing is saved or sent. Ctrl-C kills it.
    Of a chain, each member's output follows in turn, and no member waits for a time or an event.

    Parameters:
        file: A job file, or a folder of them.
        job: The job's name, if the file has several.
        params: Parameters, on top of the job's.
        date: The day that the run works on, if not today.

    Example:
        nightrun run jobs.yaml billing -p company=1000
    """
    with foreground(_home_of(file)) as system, ExitStack() as stack:
        client = system.client
        client.apply([file])
        names = [each.name for each in client.jobs()]
        chosen = _choose(file, job, names)
        for name in names:
            client.disable(name)
        number = client.start(chosen, params, date=date, alone=True, no_deliver=True, target=INSTANCE)
        system.start(
            stack.enter_context(lent_terminal(debug, partial(terminal.write, err=True))) if debug else {}
        )
        follow(system, number)
        # What the job submitted would be dropped with the database.
        while system.running and client.runs(status=[Status.READY, Status.ACTIVE], limit=1):
            time.sleep(POLL_SECONDS)
        if system.interrupted:
            raise KeyboardInterrupt
        ended = client.show(number)
    if ended.status == Status.CANCELLED:
        terminal.note(ended.dump or "")
        terminal.note(f"Job {chosen!r} {layout_runs.outcome(ended)}")
        click.get_current_context().exit(1)


def _home_of(file: str) -> Home:
    if named_home():
        return find_home(named_home())
    path = Path(os.path.abspath(file))
    folder = path if os.path.isdir(path) else path.parent
    return nearest_home(folder) or Home(folder, Settings(timezone=machine_zone()))


def _choose(file: str, job: str | None, names: list[str]) -> str:
    if job in names or (job is None and len(names) == 1):
        return job or names[0]
    if not names:
        raise BadInput(f"{file} has no jobs. Add one under 'jobs'.")
    listed = ", ".join(names[:_LISTED]) + ", ..." * (len(names) > _LISTED)
    if job is None:
        raise BadInput(f"{file} has {len(names)} jobs: {listed}. Name one: nightrun run {file} {names[0]}")
    raise NotFound(f"{file} has no job {job!r}.{did_you_mean(job, names) or f' It has: {listed}.'}")
