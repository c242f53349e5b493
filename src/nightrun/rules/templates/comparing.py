"""How a condition compares values. Files and commands give only text, so text is read as what it meets."""

import datetime as dt
import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

from msgspec import json

from nightrun.model.errors import BadInput
from nightrun.model.values import clean_text
from nightrun.rules.templates.filters import as_date, as_text

_NUMBER = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]{1,4})?")
_WORDS = {**dict.fromkeys(("true", "yes", "on"), True), **dict.fromkeys(("false", "no", "off", ""), False)}


def shown(value: Any) -> str:
    return clean_text(value.isoformat() if isinstance(value, dt.date) else json.encode(value).decode(), 80)


def is_true(value: Any) -> bool:
    stated = _truth(value)
    return bool(value) if stated is None else stated


def _truth(value: Any) -> bool | None:
    """None unless it is a truth value, a number, or text that reads as one of them."""
    if isinstance(value, bool):
        return value
    if (number := _number(value)) is not None:
        return bool(number)
    return _WORDS.get(value.strip().lower()) if isinstance(value, str) else None


def _number(value: Any) -> Decimal | None:
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _dates(left: Any, right: Any) -> tuple[dt.date, dt.date]:
    """Beside a date, a time counts by its day. One without a zone is in the zone of the other."""
    one, other = as_date(left), as_date(right)
    if isinstance(one, dt.datetime) and isinstance(other, dt.datetime):
        zone = one.tzinfo or other.tzinfo
        return one.replace(tzinfo=one.tzinfo or zone), other.replace(tzinfo=other.tzinfo or zone)
    return dt.date(one.year, one.month, one.day), dt.date(other.year, other.month, other.day)


def _equal(left: Any, right: Any) -> bool:
    if left is None or right is None:
        return left is right
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    for kind, read in ((bool, _truth), (int | float, _number)):
        if isinstance(left, kind) or isinstance(right, kind):
            return read(left) == read(right)
    if isinstance(left, dt.date) or isinstance(right, dt.date):
        return bool(operator.eq(*_dates(left, right)))
    return bool(left == right)


def _ordered(compare: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    if isinstance(left, dt.date) or isinstance(right, dt.date):
        return compare(*_dates(left, right))
    numbers = _number(left), _number(right)
    if None not in numbers:
        return compare(*numbers)
    if isinstance(left, str) and isinstance(right, str) and numbers == (None, None):
        return compare(left, right)
    raise BadInput(f"{shown(left)} and {shown(right)} are not two numbers, two dates or two texts.")


def _within(item: Any, whole: Any) -> bool:
    if isinstance(whole, list | Mapping):
        return any(_equal(item, each) for each in whole)
    if isinstance(whole, str):
        return as_text(item) in whole
    raise BadInput(f"'in' needs a list, a mapping or text, not {shown(whole)}.")


# By Jinja's names for them.
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _equal,
    "ne": lambda left, right: not _equal(left, right),
    "lt": partial(_ordered, operator.lt),
    "lteq": partial(_ordered, operator.le),
    "gt": partial(_ordered, operator.gt),
    "gteq": partial(_ordered, operator.ge),
    "in": _within,
    "notin": lambda item, whole: not _within(item, whole),
}
