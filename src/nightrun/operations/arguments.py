"""Check and convert what callers hand to operations."""

import datetime as dt
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import json

from nightrun.model import limits
from nightrun.model.errors import BadInput, did_you_mean
from nightrun.model.state import GROUP, TARGET
from nightrun.model.values import clean_text, require_near_limit, to_json
from nightrun.timing import wall_clock

Moment = str | dt.datetime

MOST_ROWS = 100_000
PAST_NUMBERS = 2**62  # above every number of a row or position in a stream, and within what databases take


def instant(moment: Moment, zone: ZoneInfo, now: float, *, past: bool = False) -> float:
    """A time without an offset is one on the clocks of the zone."""
    text = moment.isoformat() if isinstance(moment, dt.date) else moment
    return wall_clock.parse_moment(text, zone, now, past)


def day(date: str | dt.date, zone: str, now: float) -> dt.date:
    today = wall_clock.local(now, wall_clock.zone(zone)).date()
    return wall_clock.parse_day(date if isinstance(date, str) else f"{date:%Y-%m-%d}", today)


def target(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(TARGET, name):
        raise BadInput(f"The target {name[:80]!r} is neither an instance's name nor {GROUP}NAME.")
    return name


def limit(rows: int, name: str = "limit") -> int:
    if not 1 <= rows <= MOST_ROWS:
        raise BadInput(f"The {name} must be from 1 to {MOST_ROWS:,}, not {rows}.")
    return rows


def before(number: int | None) -> int | None:
    """Where a page of a list begins, newest first."""
    return None if number is None else after(number)


def after(number: int) -> int:
    """Where a page of a list begins, as a number that every database takes."""
    return max(0, min(number, PAST_NUMBERS))


def timeout(seconds: float | None) -> float | None:
    if seconds is not None and not seconds >= 0:
        raise BadInput(f"The timeout is a number of seconds from 0 on, not {seconds}.")
    return seconds


def statuses(given: str | Sequence[str], known: Collection[str], lack: str) -> list[str]:
    """A text may hold several, with commas between. `lack` begins the message, as in "A task has"."""
    texts = [given] if isinstance(given, str) else given
    words = [word.strip().lower() for each in texts for word in each.split(",")]
    for word in words:
        if word not in known:
            advice = did_you_mean(word[:80], known) or f" There are {', '.join(known)}."
            raise BadInput(f"{lack} no status {word[:80]!r}.{advice}")
    return words


def text(value: str | None) -> str | None:
    """For a filter: what no database would take matches nothing."""
    return value and clean_text(value, 1000)


def params(given: Mapping[str, Any] | None) -> dict[str, Any]:
    if type(given) is not dict:
        given = dict(given or {})
    require_near_limit(given, "The parameters", limits.PARAMS_BYTES)
    return given


def result_json(result: Any) -> str | None:
    return None if result is None else to_json(result, "The result", limits.RESULT_BYTES)


def params_json(given: dict[str, Any]) -> str:
    if not given:
        return "{}"
    text = to_json(given, "The parameters", limits.PARAMS_BYTES)
    try:
        json.decode(text)  # not all that can be written can be read
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The parameters cannot be stored: {error}. Give plain values.") from None
    return text
