"""What the names in a template stand for: checked before any run, and looked up in one."""

import datetime as dt
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from msgspec import Struct, json

from nightrun.model.errors import BadInput, did_you_mean
from nightrun.model.event import Event
from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.rules.templates.filters import FILTERS, NO_CALENDAR, Calendar, whole_number
from nightrun.rules.templates.syntax import Constant, Filtered, Lookup, Negated, Term
from nightrun.timing import wall_clock
from nightrun.timing.workdays import Workdays

_NAMES = ("date", "due", "params", "vars", "event", "results")
_DATE_PARTS = ("year", "month", "day")
_SAMPLE = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
ONLY_IN_A_RUN = object()
TOO_LARGE = "nightrun.too_large"  # the key of what stands in for a result that could not be stored


class Missing(BadInput):
    """A name leads to no value."""


class EventValues(NamedTuple):
    """The event that started a run."""

    name: str
    param: str | None = None
    path: str | None = None


class Context(Struct, frozen=True, kw_only=True):
    """What templates see in a run. `due` is in the job's zone; `params` are already rendered."""

    date: dt.date
    due: dt.datetime
    params: Mapping[str, Any] = {}
    vars: Mapping[str, Any] = {}
    event: EventValues | None = None
    results: Mapping[str, Any] = {}
    calendar: Calendar | None = None


def context_of(run: RunState, definition: Definition, day: dt.date, results: Mapping[str, Any]) -> Context:
    """Without parameters, since they are filled in with it."""
    event = json.decode(run.event, type=Event) if run.event else None
    return Context(
        date=day,
        due=wall_clock.local(run.due or run.created, wall_clock.zone(definition.zone)),
        vars=definition.vars,
        event=EventValues(event.name, event.param, event.path) if event else None,
        results=results,
        calendar=Workdays(definition.calendar) if definition.calendar else None,
    )


class Known(Struct, frozen=True, kw_only=True):
    """The names that a run will have. None accepts any name."""

    params: Collection[str] | None = ()
    vars: Collection[str] | None = ()
    results: Collection[str] | None = ()
    event: bool = False  # the job waits for one
    calendar: bool = False  # the job has one


def evaluate(term: Term, context: Context) -> Any:
    match term:
        case Constant(value):
            return value
        case Negated(operand):
            return -whole_number(evaluate(operand, context))
        case Filtered(operand, name, arguments):
            given = {key: evaluate(each, context) for key, each in arguments.items()}
            return _filtered(evaluate(operand, context), name, given, context.calendar)
    _require_name(term, context.event is not None)
    return _follow(getattr(context, term.name), term)


def check(term: Term, known: Known) -> Any:
    """Raise what `evaluate` would raise in every run. The result is a sample value, where one is known."""
    match term:
        case Constant(value):
            return value
        case Negated(operand):
            value = check(operand, known)
            return value if value is ONLY_IN_A_RUN else -whole_number(value)
        case Filtered(operand, name, arguments):
            value = check(operand, known)
            given = {key: check(each, known) for key, each in arguments.items()}
            for key, each in given.items():
                if each is not ONLY_IN_A_RUN:
                    FILTERS[name].arguments[key](each)
            if given.pop("workdays", None) is not None and not known.calendar:
                raise BadInput(NO_CALENDAR)
            if value is ONLY_IN_A_RUN or ONLY_IN_A_RUN in given.values():
                return ONLY_IN_A_RUN
            return _filtered(value, name, given, None)
    _require_name(term, known.event)
    if term.name in ("date", "due"):
        return _follow(_SAMPLE if term.name == "due" else _SAMPLE.date(), term)
    if term.name == "event":
        _follow(EventValues(""), term)
    elif (names := getattr(known, term.name)) is not None and term.keys[0] not in names:
        raise _unknown(term.name, term.keys[0], names)
    return ONLY_IN_A_RUN


def _filtered(value: Any, name: str, given: dict[str, Any], calendar: Calendar | None) -> Any:
    known = FILTERS[name]
    arguments = {key: known.arguments[key](each) for key, each in given.items()}
    try:
        return known.apply(value, calendar, **arguments)
    except BadInput:
        raise
    except (ValueError, OverflowError) as error:
        raise BadInput(f"the filter '{name}' failed: {error}.") from None


def _require_name(lookup: Lookup, has_event: bool) -> None:
    name = lookup.name
    if name not in _NAMES:
        way_out = did_you_mean(name, _NAMES) or f" There are {', '.join(_NAMES)}."
        raise BadInput(f"unknown name '{name}'.{way_out}")
    if name == "event" and not has_event:
        raise Missing("there is no event. Only a run that an 'event' or a 'file' starts has one.")
    if name not in ("date", "due") and not lookup.keys:
        raise BadInput(f"'{name}' holds several values. Name one, as in {name}.name.")


def _follow(value: Any, lookup: Lookup) -> Any:
    place = lookup.name
    for key in lookup.keys:
        parts = _parts(value)
        if value is None and lookup.name == "results" and place == f"results.{lookup.keys[0]}":
            raise Missing(
                f"'{place}' has no {key!r}, since there is no such result: that work gave none, was skipped, "
                "or has not finished for this date."
            )
        if key not in parts:
            raise _unknown(place, key, parts)
        value, place = parts[key], f"{place}.{key}"
        if lookup.name == "results":
            _require_stored(value, place)
    return value


def _require_stored(result: Any, place: str) -> None:
    """It is not `Missing`, which a condition would take for no value. `match: all` reads a list of results."""
    for each in result if isinstance(result, list) else [result]:
        if isinstance(each, dict) and TOO_LARGE in each:
            raise BadInput(f"'{place}' is too large to be passed on. {each[TOO_LARGE]}")


def _parts(value: Any) -> Mapping[Any, Any]:
    """All that a dot can reach: data, never Python's attributes."""
    if isinstance(value, dt.date):
        names = (*_DATE_PARTS, "hour", "minute") if isinstance(value, dt.datetime) else _DATE_PARTS
        return {name: getattr(value, name) for name in names}
    if isinstance(value, EventValues):
        return value._asdict()
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else {}


def _unknown(place: str, key: str | int, known: Collection[Any]) -> BadInput:
    names = [str(name) for name in known]
    listed = ", ".join(names[:10]) + (", ..." if names[10:] else "")
    way_out = did_you_mean(str(key), names) or (f" It has {listed}." if names else "")
    return Missing(f"'{place}' has no {key!r}.{way_out}")
