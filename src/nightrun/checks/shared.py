"""What is wrong with the definitions other than jobs. Checking a calendar also settles its closed days."""

import datetime as dt
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import structs

from nightrun.checks.names import check_name, check_target, unstorable_text
from nightrun.checks.steps import is_program_name
from nightrun.checks.trees import check_tree
from nightrun.formats.ics import read_ics
from nightrun.formats.job_file import Source
from nightrun.formats.parts import Parts
from nightrun.model import limits
from nightrun.model.calendar import Calendar
from nightrun.model.errors import BadInput, Problem, attempt, refuse_all, under
from nightrun.model.event import EventDefinition, EventProfile, check_event
from nightrun.model.job import (
    CALENDARS,
    COMMANDS,
    EVENT_PROFILES,
    EVENTS,
    LOCKS,
    MODES,
    TREES,
    VARIANTS,
    VARS,
    Command,
    Key,
)
from nightrun.model.mode import Mode
from nightrun.model.settings import check_processes
from nightrun.model.values import to_json
from nightrun.rules.command_line import words
from nightrun.timing import calendars
from nightrun.timing.calendars import check_calendar
from nightrun.timing.timetable import dates_of, weekdays_of
from nightrun.timing.wall_clock import parse_date, parse_time_of_day

_DAYS_NAMED = 10


def check_shared(key: Key, value: Any) -> list[Problem]:
    """With paths that start at the definition."""
    if cause := check_name(str(key.path[-1]), f"a {key.kind.removesuffix('s')}"):
        return [Problem((), cause)]
    unstorable = [Problem(path[1:], cause) for path, cause in unstorable_text(value, (key.name,))]
    return unstorable or list(_CHECKS[key.kind](key, value))


def _var(key: Key, value: Any) -> Iterator[Problem]:
    if not key.name.isidentifier() or key.name.startswith("_"):
        yield Problem((), "a var's name has letters, digits and '_', and begins with a letter.")
    yield from attempt((), to_json, value, "the value", limits.PARAMS_BYTES)


def _command(key: Key, command: Command) -> Iterator[Problem]:
    yield from attempt(("run",), words, command.run)


def _variant(key: Key, params: dict[str, Any]) -> Iterator[Problem]:
    if not is_program_name(program := str(key.path[1])):
        yield Problem((), f"variants stand under module:function, such as billing:invoices, not {program!r}.")
    yield from attempt((), to_json, params, "the parameters", limits.PARAMS_BYTES)


def _calendar(key: Key, calendar: Calendar) -> Iterator[Problem]:
    yield from check_calendar(calendar)


def _lock(key: Key, capacity: int) -> Iterator[Problem]:
    if ":" in key.name:
        yield Problem((), "a lock's name cannot hold ':'. Use '-' or '.' instead.")
    if not 1 <= capacity <= limits.LOCK_CAPACITY:
        yield Problem((), f"the capacity must be from 1 to {limits.LOCK_CAPACITY:,}, not {capacity}.")


def _event(key: Key, event: EventDefinition) -> Iterator[Problem]:
    yield from attempt((), check_event, key.name)


def _event_profile(key: Key, profile: EventProfile) -> Iterator[Problem]:
    if not profile.criteria:
        yield Problem(("criteria",), "'criteria' is empty. Add one, such as {name: 'STOCK_*'}.")
    for index, criterion in enumerate(profile.criteria):
        yield from attempt(("criteria", index), check_event, criterion.name, criterion.param)


def _mode(key: Key, mode: Mode) -> Iterator[Problem]:
    yield from check_target(mode)
    yield from check_processes(mode.work_processes, mode.reserved_for_a)
    for name, given, most in (
        ("from", mode.from_, limits.MODE_TIMES),
        ("weekdays", mode.weekdays, limits.MODE_DATES),
        ("dates", mode.dates, limits.MODE_DATES),
    ):
        if isinstance(given, list) and not 0 < len(given) <= most:
            yield Problem((name,), f"'{name}' lists from 1 to {most:,} values, not {len(given):,}.")
            return
        if given and mode.from_ is None:
            yield Problem((name,), f"'{name}' needs 'from', the time of day at which the mode begins.")
    for index, text in enumerate(mode.times):
        yield from attempt(
            ("from", index) if isinstance(mode.from_, list) else ("from",), parse_time_of_day, text
        )
    for index, text in enumerate(mode.dates or ()):
        yield from attempt(("dates", index), parse_date, text)


def check_timetable(modes: Mapping[str, Mode], given: Collection[str]) -> Iterator[tuple[str, Problem]]:
    """For modes that passed `check_shared`. Each problem comes with one of the `given` modes."""
    if given and len(modes) > limits.MODES:
        yield next(iter(given)), Problem((), f"there can be {limits.MODES} modes, not {len(modes):,}.")
        return
    taken: dict[tuple[str | None, object, dt.time], str] = {}
    for name in sorted(modes, key=lambda each: each in given):
        mode = modes[name]
        for day in (*weekdays_of(mode), *dates_of(mode)):
            others = {
                taken.setdefault((mode.target, day, parse_time_of_day(text)), name): text
                for text in mode.times
            }
            others.pop(name, None)
            if others and name in given:
                other, time = others.popitem()
                cause = f"it begins at {time} on {day}, and so does mode {other!r} for the same instances."
                yield name, Problem(("from",), f"{cause} Give one of them another time, day or target.")
                break


_CHECKS: dict[str, Callable[[Key, Any], Iterator[Problem]]] = {
    VARS: _var,
    COMMANDS: _command,
    VARIANTS: _variant,
    CALENDARS: _calendar,
    MODES: _mode,
    LOCKS: _lock,
    EVENTS: _event,
    EVENT_PROFILES: _event_profile,
    TREES: check_tree,
}


def settle_calendars(
    given: Parts, origins: Mapping[Key, Source], home: Path | None
) -> tuple[Parts, list[str]]:
    """The calendars as they are to be stored, and warnings. Without a home, paths count from the job file."""
    settled: Parts = {}
    faults: list[str] = []
    warnings: list[str] = []
    for key in (key for key in given if key.kind == CALENDARS):
        source, calendar, doubts = origins[key], given[key], list[Problem]()
        if not (problems := check_shared(key, calendar)):
            try:
                if calendar.ics is not None:
                    calendar, doubts = _with_events(
                        calendar, (home or Path(source.place).parent) / calendar.ics
                    )
                settled[key] = calendars.settle(key.name, calendar)
                doubts += calendars.warnings(calendar)
            except BadInput as error:
                problems = [Problem(("ics",), str(error))]
        faults += map(source.locate, under(key.path, problems))
        warnings += map(source.locate, under(key.path, doubts))
    refuse_all(faults)
    return settled, warnings


def _with_events(calendar: Calendar, path: Path) -> tuple[Calendar, list[Problem]]:
    """The file's events stand in for it, so that no machine and no export needs the file."""
    names, left_open = read_ics(path)
    events = {day.isoformat(): title for day, title in names.items()} | calendar.events
    years = calendar.years or f"{min(names).year}..{max(names).year}"
    doubts = []
    if undecided := calendars.undecided(calendar, left_open):
        named = ", ".join(f"{day} ({left_open[day]})" for day in undecided[:_DAYS_NAMED])
        more = f" and {len(undecided) - _DAYS_NAMED:,} more" if len(undecided) > _DAYS_NAMED else ""
        cause = f"events fill only a part of {named}{more}, which closes no day. List each under 'closed' or 'open'."
        doubts.append(Problem(("ics",), cause))
    return structs.replace(calendar, ics=None, events=events, years=years), doubts
