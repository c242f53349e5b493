"""Reads the sources of the calendars in job files, and settles their closed days."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from nightrun.checks.shared import check_shared
from nightrun.formats.ics import read_ics
from nightrun.formats.job_file import Source
from nightrun.formats.parts import Parts
from nightrun.model.calendar import Calendar
from nightrun.model.errors import BadInput, Problem, refuse_all, under
from nightrun.model.job import CALENDARS, Key
from nightrun.timing import calendars


def settle_calendars(
    given: Parts, origins: Mapping[Key, Source], home: Path | None
) -> tuple[Parts, list[str]]:
    """The calendars as they are to be stored, and warnings. Without a home, paths count from the job file."""
    settled: Parts = {}
    faults: list[str] = []
    warnings: list[str] = []
    for key in (key for key in given if key.kind == CALENDARS):
        source, calendar, uncertain_failures = origins[key], given[key], list[Problem]()
        if not (problems := check_shared(key, calendar)):
            try:
                if calendar.ics is not None:
                    calendar, uncertain_failures = _with_events(
                        calendar, (home or Path(source.place).parent) / calendar.ics
                    )
                settled[key] = calendars.settle(key.name, calendar)
                uncertain_failures += calendars.warnings(calendar)
            except BadInput as error:
                problems = [Problem(("ics",), str(error))]
        faults += map(source.locate, under(key.path, problems))
        warnings += map(source.locate, under(key.path, uncertain_failures))
    refuse_all(faults)
    return settled, warnings


def _with_events(calendar: Calendar, path: Path) -> tuple[Calendar, list[Problem]]:
    """The file's events stand in for it, so that no machine and no export needs the file."""
    names, left_out = read_ics(path)
    events = {day.isoformat(): title for day, title in names.items()} | calendar.events
    years = calendar.years or f"{min(names).year}..{max(names).year}"
    uncertain_failures = []
    if left_out:
        cause = f"events that fill no whole day close none, such as {left_out[0]!r}. List their days under 'closed'."
        uncertain_failures.append(Problem(("ics",), cause))
    return structs.replace(calendar, ics=None, events=events, years=years), uncertain_failures
