"""sapevt and r3batch, for the scripts that call SAP's and the workload scheduler's programs of these names."""

import datetime as dt
import os
from collections.abc import Sequence
from pathlib import Path

import click

from nightrun.cli import terminal
from nightrun.cli.command import Command
from nightrun.cli.layouts import system as layout_system
from nightrun.cli.workstations import System, WorkstationSystem, home_with_workstations, refuse_url
from nightrun.home import SETTINGS_FILE, find_home
from nightrun.model import limits
from nightrun.model.errors import BadInput, NightrunError
from nightrun.model.follows.sap_options import LOCAL, dependency_of, read_options
from nightrun.model.follows.workstation import with_local
from nightrun.model.text import printable
from nightrun.model.text_file import read_text
from nightrun.operations.events import raises
from nightrun.operations.operation import Cli, Section
from nightrun.rules import sap_systems

_TRACE_FILE = "dev_evt"


@click.command(cls=Command, cli=Cli("sapevt", Section.SCRIPTS, 10))
@click.argument("words", metavar="EVENT [pf=FILE] [name=SID] [nr=NN]", nargs=-1, required=True)
@click.option("-p", "params", metavar="PARAM", multiple=True)
@click.option("-t", "trace", is_flag=True)
@click.option("--reason", metavar="TEXT")
def sapevt(words: tuple[str, ...], params: tuple[str, ...], trace: bool, reason: str | None) -> None:
    """Raise an event, with the command line of SAP's sapevt.

    name= and nr= choose a workstation of nightrun.toml. pf= is an SAP profile that holds these two, or a
    home's nightrun.toml. Without any of them, it is raised on this system.

    Parameters:
        params: The event's parameter.
        trace: Add the outcome to the file dev_evt in the current folder.
        reason: Why, for the audit trail.

    Example:
        nightrun sapevt STOCK_READY -p plant-1000 name=C11 nr=00
    """
    try:
        name, place = sap_systems.read_words(words)
        if params[1:]:
            raise BadInput("-p is given twice. Keep one.")
        system, label = _system(place)
        system.ask(raises.raise_event, name, *params, reason=reason)
    except NightrunError as error:
        if trace:
            _trace([*words, *params], str(error))
        raise
    outcome = f"Event {name} is raised{label}."
    if trace:
        _trace([*words, *params], outcome)
    terminal.show([outcome])


def _system(place: dict[str, str]) -> tuple[System, str]:
    """With the words that say where."""
    if not place:
        return System(), ""
    profile = Path(place.pop("pf")) if "pf" in place else None
    if profile and profile.name == SETTINGS_FILE:
        refuse_url()
        if os.environ.get("NIGHTRUN_DATABASE"):
            raise BadInput(f"$NIGHTRUN_DATABASE would take the place of the database of {profile}. Unset it.")
        home = find_home(profile.parent)
        if not place:
            return WorkstationSystem(home, LOCAL), f" in {home.path}"
    else:
        if profile:
            place = sap_systems.with_profile(place, str(profile), read_text(profile, limits.PROFILE_BYTES))
        home = home_with_workstations()
    name = sap_systems.choose(with_local(home.settings.workstations), place.get("name"), place.get("nr"))
    return WorkstationSystem(home, name), f" on {name}"


def _trace(words: Sequence[str], outcome: str) -> None:
    """A trace that cannot be written leaves the exit code alone, or the script would raise the event again."""
    line = f"{dt.datetime.now().astimezone().isoformat(timespec='seconds')} {' '.join(words)}: {outcome}"
    try:
        with open(_TRACE_FILE, "a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(printable(line) + "\n")
    except OSError as error:
        terminal.note(f"Cannot write the trace to {_TRACE_FILE}: {error.strerror}.")


@click.command(cls=Command, cli=Cli("r3batch", Section.SCRIPTS, 20))
@click.option("-t", "task", metavar="PI", required=True)
@click.option("-c", "workstation", metavar="WORKSTATION", required=True)
@click.argument("words", metavar='-- " -t CE -evtid NAME [-evtpar PARAM]"', nargs=-1, required=True)
@click.option("--reason", metavar="TEXT")
def r3batch(task: str, workstation: str, words: tuple[str, ...], reason: str | None) -> None:
    """Commit an event's raises, with the command line of r3batch.

    Without -evtpar, it commits the raises with any parameter.

    Parameters:
        task: Only PI is offered.
        workstation: One of nightrun.toml, or LOCAL.
        reason: Why, for the audit trail.

    Example:
        nightrun r3batch -t PI -c SAPWS -- " -t CE -evtid STOCK_READY -evtpar plant-1000"
    """
    if task.upper() != "PI":
        raise BadInput(f"-t {task[:20]!r}: the only task is PI, which commits events.")
    options = read_options(words[0] if len(words) == 1 else words, ("-t", "-evtid", "-evtpar"))
    if options.get("-t", "").upper() != "CE":
        raise BadInput('The only subtask is CE. End the command with: -- " -t CE -evtid NAME"')
    event, home = dependency_of(options), home_with_workstations()
    spelled = [each for each in with_local(home.settings.workstations) if each.upper() == workstation.upper()]
    system = WorkstationSystem(home, spelled[0] if len(spelled) == 1 else workstation)
    count = system.ask(raises.commit_events, event.name, event.param, reason=reason)
    terminal.show(layout_system.committed(count))
