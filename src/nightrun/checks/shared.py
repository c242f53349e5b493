"""What is wrong with a definition other than a job, as far as it alone can tell."""

from collections.abc import Callable, Iterator
from typing import Any

from nightrun.checks.modes import check_mode
from nightrun.checks.names import check_name, unstorable_text
from nightrun.checks.steps import is_program_name
from nightrun.checks.trees import check_tree
from nightrun.model import limits
from nightrun.model.calendar import Calendar
from nightrun.model.errors import Problem, attempt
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
from nightrun.model.values import to_json
from nightrun.rules.command_line import words
from nightrun.timing.calendars import check_calendar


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


_CHECKS: dict[str, Callable[[Key, Any], Iterator[Problem]]] = {
    VARS: _var,
    COMMANDS: _command,
    VARIANTS: _variant,
    CALENDARS: _calendar,
    MODES: check_mode,
    LOCKS: _lock,
    EVENTS: _event,
    EVENT_PROFILES: _event_profile,
    TREES: check_tree,
}
