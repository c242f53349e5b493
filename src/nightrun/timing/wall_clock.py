"""Time zones, and the way between what people write on a clock or calendar and instants."""

import datetime as dt
import re
from contextlib import suppress
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

from nightrun.model import limits
from nightrun.model.errors import BadInput, did_you_mean
from nightrun.timing.durations import Duration, parse_duration

_YEARS = range(1900, 3000)
_MONTHS = "january february march april may june july august september october november december"
_NAMED_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_TIME = r"[0-9]{1,2}(?::[0-9]{2}){1,2}(?:\.[0-9]+)?(?:\s*[ap]m)?|[0-9]{1,2}\s*[ap]m"
_OFFSET = r"z|utc|[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?"


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name.strip())
    except (KeyError, ValueError, OSError, ImportError, TypeError, RecursionError):
        name = name[: limits.TIME_TEXT_LENGTH]
        known = sorted(available_timezones())
        city = "/" + name.strip().lower().replace(" ", "_").rpartition("/")[2]
        by_city = [other for other in known if f"/{other.lower()}".endswith(city)]
        advice = did_you_mean(min(by_city, key=len, default=name), known)
        advice = advice or " Write a name such as Europe/Berlin or UTC."
        raise BadInput(f"unknown time zone {name!r}.{advice}") from None


def local(instant: float, zone: ZoneInfo) -> dt.datetime:
    return dt.datetime.fromtimestamp(instant, zone)


def wall_time(instant: float, zone: ZoneInfo) -> dt.datetime:
    """What the clock shows at an instant, without a zone."""
    return local(instant, zone).replace(tzinfo=None, fold=0)


def readings(wall: dt.datetime, zone: ZoneInfo) -> tuple[float, float]:
    """A wall time by the offsets before and after a clock change: rising in a repeat, falling in a gap."""
    return wall.replace(tzinfo=zone, fold=0).timestamp(), wall.replace(tzinfo=zone, fold=1).timestamp()


def to_instant(wall: dt.datetime, zone: ZoneInfo) -> float:
    """When the clock first shows this time, or jumps over it. A time with an offset stands as it is."""
    if wall.tzinfo:
        return wall.timestamp()
    by_old_offset, by_new_offset = readings(wall, zone)
    if by_old_offset <= by_new_offset:
        return by_old_offset
    before, after = int(by_new_offset // 1), int(by_old_offset // 1)
    while after - before > 1:
        middle = (before + after) // 2
        before, after = (middle, after) if wall_time(middle, zone) < wall else (before, middle)
    return float(after)


def day_start(day: dt.date, zone: ZoneInfo) -> float:
    return to_instant(dt.datetime.combine(day, dt.time()), zone)


def shift(wall: dt.datetime, duration: Duration, times: int) -> dt.datetime:
    """Move by a duration's days or months. A day that the month lacks becomes its last."""
    if not duration.months:
        return wall + dt.timedelta(days=duration.days * times)
    from dateutil.relativedelta import relativedelta

    return wall + relativedelta(months=duration.months * times)


def _tidy(text: str) -> str:
    if len(text) > limits.TIME_TEXT_LENGTH:
        raise BadInput(f"{text[:20]!r}... is too long for a date or time. Write it like 2027-03-01 02:00.")
    return text.strip().lower()


@lru_cache(maxsize=2048)
def parse_time_of_day(text: str) -> dt.time:
    """Read `02:00`, `2:00:30` or `2:30 pm`."""
    tidy = _tidy(text)
    if re.fullmatch(_TIME, tidy):
        hours, _, rest = tidy.rstrip("apm").strip().partition(":")
        hour = int(hours)
        if tidy.endswith("m"):
            hour = hour % 12 + 12 * tidy.endswith("pm") if 1 <= hour <= 12 else 24
        if hour < 24:
            with suppress(ValueError):
                return dt.time.fromisoformat(f"{hour:02}:{rest or '00'}")
    raise BadInput(f"{text!r} is not a time of day. Write HH:MM, from 00:00 to 23:59.")


def parse_day(text: str, today: dt.date) -> dt.date:
    """A date, a word such as `yesterday`, or days or weeks from today, such as `-14d` or `+2w`."""
    tidy = _tidy(text)
    days = _NAMED_DAYS.get(tidy)
    if found := re.fullmatch(r"([+-][0-9]{1,4}) ?([dw])", tidy):
        days = int(found[1]) * (7 if found[2] == "w" else 1)
        if (today + dt.timedelta(days=days)).year not in _YEARS:
            raise BadInput(f"{text!r} is out of range. Name a day in the years {_YEARS[0]} to {_YEARS[-1]}.")
    elif re.fullmatch(r"[+-].*|[0-9]+ ?[dw]", tidy):
        raise BadInput(
            f"{text[:40]!r} is not a day. Count days from today with a sign and up to four digits, "
            "as in -14d or +2d, or write YYYY-MM-DD."
        )
    return parse_date(text) if days is None else today + dt.timedelta(days=days)


def parse_date(text: str) -> dt.date:
    """Read `2027-03-01`, `1 March 2027`, or any order of numbers that can mean only one day."""
    dates = set()
    for year, month, day in date_readings(_tidy(text)):
        with suppress(ValueError):
            dates.add(dt.date(int(year), int(month), int(day)))
    if not dates:
        raise BadInput(f"{text!r} is not a date. Write a day that exists, as YYYY-MM-DD.")
    first, *others = sorted(dates)
    if others:
        both = " or ".join(f"{date} for {date.day} {date:%B}" for date in (first, *others))
        raise BadInput(f"{text!r} is ambiguous. Write {both}.")
    if first.year not in _YEARS:
        raise BadInput(f"{text!r} is out of range. Write a year from {_YEARS[0]} to {_YEARS[-1]}.")
    return first


def date_readings(text: str) -> list[tuple[str, str, str]]:
    """Each (year, month, day) that the text may mean. Of two, the one with the day first leads."""
    if found := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text) or re.fullmatch(
        r"(\d{4})(\d\d)(\d\d)", text
    ):
        return [(found[1], found[2], found[3])]
    if found := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", text):
        return [(found[3], found[2], found[1]), (found[3], found[1], found[2])]
    day, month, year = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", "(?P<month>[a-z]{3,})", r"(?P<year>\d{4})"
    for order in ((day, month, year), (month, day, year)):
        if found := re.fullmatch(r"[-/.,\s]+".join(order), text):
            months = enumerate(_MONTHS.split(), 1)
            return [
                (found["year"], str(n), found["day"]) for n, name in months if name.startswith(found["month"])
            ]
    return []


def parse_date_and_time(text: str) -> tuple[dt.date, dt.time | None]:
    """A date and its time, if it has one, as written: the time has a zone only if the text has an offset."""
    tidy = _tidy(text)
    if found := re.fullmatch(rf"(.+?)(?:t|[,\s]+)({_TIME})\s*({_OFFSET})?", tidy):
        day, time, offset = found.groups()
    elif found := re.fullmatch(rf"(\d{{8}})t(\d\d)(\d\d)(\d\d)?({_OFFSET})?", tidy):
        day, time, offset = found[1], f"{found[2]}:{found[3]}:{found[4] or '00'}", found[5]
    elif date_readings(tidy):
        return parse_date(text), None
    else:
        raise BadInput(f"{text!r} is not a date and time. Write it like 2027-03-01 02:00.")
    fixed = dt.time.fromisoformat("00:00" + offset.replace("utc", "z").upper()).tzinfo if offset else None
    return parse_date(day), parse_time_of_day(time).replace(tzinfo=fixed)


def parse_moment(text: str, zone: ZoneInfo, now: float | None = None, past: bool = False) -> float:
    """Read a date and time. Given `now`, also read `tomorrow 06:00`, `06:00`, `+15m` and their like.

    A time of day alone, or a duration without a sign, lies ahead of `now`, or behind it with `past`.
    """
    if now is not None and (instant := _relative(text, zone, now, past)) is not None:
        return instant
    day, time = parse_date_and_time(text)
    return to_instant(dt.datetime.combine(day, time or dt.time()), zone)


def _relative(text: str, zone: ZoneInfo, now: float, past: bool) -> float | None:
    tidy, wall = _tidy(text), wall_time(now, zone)

    def on_day(days: int, time: str) -> float:
        day = wall.date() + dt.timedelta(days=days)
        return to_instant(dt.datetime.combine(day, parse_time_of_day(time)), zone)

    word, _, rest = tidy.partition(" ")
    if tidy == "now":
        return now
    if word in _NAMED_DAYS:
        return on_day(_NAMED_DAYS[word], rest or "00:00")
    if re.fullmatch(_TIME, tidy):
        today = on_day(0, tidy)
        if past:
            return today if today <= now else on_day(-1, tidy)
        return today if today > now else on_day(1, tidy)
    found = re.fullmatch(r"([+-]?)((?:[0-9.]+\s*[A-Za-z]+\s*)+|[0-9]{1,7})", text.strip())
    if not found or re.fullmatch(r"\d{8}t\d+z", tidy):
        return None
    duration = parse_duration(found[2])
    sign = -1 if found[1] == "-" or (past and not found[1]) else 1
    if duration.days or duration.months:
        return to_instant(shift(wall, duration, sign), zone)
    return now + sign * duration.seconds
