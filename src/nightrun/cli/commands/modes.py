"""`nightrun mode`, which looks or switches, and how modes look."""

from collections.abc import Iterator

import click

from nightrun.cli import options, results, terminal
from nightrun.cli.command import Command, ask
from nightrun.model.mode import ModeInForce, Modes, ModeSummary
from nightrun.operations import modes
from nightrun.operations.operation import Cli, Section

_HEADERS = ["MODE", "TARGET", "FROM", "PROCESSES", "FOR A", "NEXT START", "DAYS"]


@click.command(
    cls=Command, cli=Cli("mode", Section.SYSTEM, 130), params=[options.json_option(), options.csv_option()]
)
@click.argument("name", metavar="[NAME]", required=False)
@click.option("--timetable", is_flag=True)
@click.option("--reason", metavar="TEXT")
def mode(name: str | None, timetable: bool, reason: str | None, as_json: bool, as_csv: bool) -> None:
    """Show the operation modes and which is in force, or switch to one by hand.

    A switch by hand holds until the timetable's next switch. It interrupts no run.

    Parameters:
        name: The mode to switch to.
        timetable: End the switches made by hand, and follow the timetable again.
        reason: Why, for the audit trail.

    Example:
        nightrun mode
        nightrun mode night --reason "month end"
        nightrun mode --timetable
    """
    if name is not None and timetable:
        raise click.UsageError("Give a mode's name or --timetable, not both.")
    if name is not None:
        state = ask(modes.switch_mode, name, reason=reason)
    else:
        state = ask(modes.follow_timetable, reason=reason) if timetable else ask(modes.modes)
    if as_json:
        results.print_json(state)
    elif as_csv:
        results.print_csv(ModeSummary, state.modes)
    else:
        terminal.show(_lines(state))


def _lines(state: Modes) -> Iterator[str]:
    if not state.modes:
        yield "There are no operation modes. Define them under 'modes' in a job file."
        return
    for each in state.in_force:
        yield from terminal.wrap(_sentence(each))
    if not state.in_force:
        yield "No mode is in force."
    yield ""
    yield from terminal.table(_HEADERS, map(_row, state.modes))


def _sentence(each: ModeInForce) -> str:
    where, how = f" on {each.target}" if each.target else "", ", switched by hand" if each.by_hand else ""
    until = f"until {terminal.spell(each.until)}, then '{each.next_mode}'" if each.until else "with no end"
    return f"Mode '{each.mode}' is in force{where} since {terminal.spell(each.since)}{how}, {until}."


def _row(mode: ModeSummary) -> list[object]:
    days = [*(["daily"] if len(mode.weekdays) == 7 else mode.weekdays), *map(str, mode.dates)]
    return [
        mode.name,
        mode.target,
        mode.from_ or "by hand",
        mode.work_processes,
        mode.reserved_for_a,
        mode.next_start,
        days,
    ]
