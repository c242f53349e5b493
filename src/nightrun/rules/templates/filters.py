"""The filters that a template may use, and how values read as text."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from nightrun.model.errors import BadInput
from nightrun.model.limits import RENDERED_BYTES
from nightrun.model.values import clean_text, to_json

NO_CALENDAR = "add(workdays=) needs a calendar. Give the job a 'calendar', or use add(days=)."

_MOST_STEPS = 40_000
# Without widths, which let a short format ask for any amount of memory.
_FORMAT = re.compile(r"(?:[^%\0]++|%-?[aAbBcCdDeFfgGhHIjklmMnpRStTuUVwWxXyYzZ%])*")


class Calendar(Protocol):
    def add_workdays(self, date: dt.date, count: int, /) -> dt.date: ...


def as_text(value: Any) -> str:
    if value is None:
        raise BadInput("it has no value.")
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dt.date):
        return value.isoformat()
    return to_json(value, "its value", RENDERED_BYTES)


def _shown(value: Any) -> str:
    return clean_text(repr(value), 80)


def as_date(value: Any) -> dt.date:
    if isinstance(value, dt.date):
        return value
    for kind in (dt.date, dt.datetime):
        with suppress(TypeError, ValueError):
            return kind.fromisoformat(value)
    raise BadInput(f"{_shown(value)} is not a date such as 2027-01-31.")


def whole_number(value: Any) -> int:
    if re.fullmatch(r"[+-]?[0-9]{1,9}", str(value)) and abs(int(value)) <= _MOST_STEPS:
        return int(value)
    raise BadInput(f"{_shown(value)} is not a whole number from -{_MOST_STEPS} to {_MOST_STEPS}.")


def _date_format(value: Any) -> str:
    if not isinstance(value, str) or not _FORMAT.fullmatch(value):
        raise BadInput(f"{_shown(value)} is not a date format such as '%Y%m%d'.")
    return value


def _add(
    value: Any, calendar: Calendar | None, months: int = 0, days: int = 0, workdays: int | None = None
) -> dt.date:
    from dateutil.relativedelta import relativedelta

    moved = as_date(value) + relativedelta(months=months, days=days)
    if workdays is None:
        return moved
    if calendar is None:
        raise BadInput(NO_CALENDAR)
    day = dt.date(moved.year, moved.month, moved.day)
    return moved + (calendar.add_workdays(day, workdays) - day)


def _month_end(value: Any, _: Calendar | None) -> dt.date:
    from dateutil.relativedelta import relativedelta

    return as_date(value) + relativedelta(day=31)


def _selection(value: Any, _: Calendar | None) -> Any:
    if value is None or value == [] or (isinstance(value, str) and not value.strip()):
        raise BadInput("its value is empty, and an empty selection would select everything.")
    return value


class Filter(NamedTuple):
    """`arguments` has the function that checks and converts each; `positional` ones are required."""

    apply: Callable[..., Any]
    usage: str
    arguments: dict[str, Callable[[Any], Any]] = {}  # noqa: RUF012
    positional: tuple[str, ...] = ()


FILTERS = {
    "add": Filter(
        _add, "add(days=, workdays=, months=)", dict.fromkeys(("days", "workdays", "months"), whole_number)
    ),
    "month_start": Filter(lambda value, _: as_date(value).replace(day=1), "month_start"),
    "month_end": Filter(_month_end, "month_end"),
    "strftime": Filter(
        lambda value, _, format: as_date(value).strftime(format),
        "strftime('%Y%m%d')",
        {"format": _date_format},
        ("format",),
    ),
    "selection": Filter(_selection, "selection"),
}
