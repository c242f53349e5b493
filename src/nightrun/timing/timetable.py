"""When operation modes begin: by time of day and weekday, with exception dates."""

import datetime as dt
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import lru_cache
from operator import attrgetter
from zoneinfo import ZoneInfo

from nightrun.model.calendar import WEEKDAYS, Weekday
from nightrun.model.mode import Mode, Switch
from nightrun.timing.wall_clock import parse_date, parse_time_of_day, to_instant, wall_time

_AT = attrgetter("at")
_DAYS_KEPT = 16


def weekdays_of(mode: Mode) -> list[Weekday]:
    if not mode.times or (mode.dates and not mode.weekdays):
        return []
    return [day for day in WEEKDAYS if day in (mode.weekdays or WEEKDAYS)]


def dates_of(mode: Mode) -> list[dt.date]:
    return sorted({parse_date(text) for text in mode.dates or ()})


class Timetable:
    """Of two modes that begin at the same time, the one given later wins."""

    def __init__(self, modes: Mapping[str, Mode], zone: ZoneInfo) -> None:
        self._modes, self._zone = modes, zone
        # Each mode asks about the same few days.
        self._switches_on = lru_cache(_DAYS_KEPT)(self._work_out)
        self._weekly: dict[int, dict[dt.time, str]] = {}
        self._exceptions: dict[dt.date, dict[dt.time, str]] = {}
        for name, mode in modes.items():
            times = dict.fromkeys(map(parse_time_of_day, mode.times), name)
            for weekday in weekdays_of(mode):
                self._weekly.setdefault(WEEKDAYS.index(weekday), {}).update(times)
            for date in dates_of(mode):
                self._exceptions.setdefault(date, {}).update(times)

    def latest(self, instant: float) -> Switch | None:
        """The last switch at or before the instant."""
        for switches in map(self._switches_on, self._days(instant, -1)):
            if past := bisect_right(switches, instant, key=_AT):
                return switches[past - 1]
        return None

    def after(self, instant: float) -> Iterator[Switch]:
        for day in self._days(instant, 1):
            yield from (switch for switch in self._switches_on(day) if switch.at > instant)

    def beginnings(self, name: str, after: float) -> Iterator[Switch]:
        """One mode's switches. Other modes may go on for ever, but these end with its last date."""
        mode, today = self._modes[name], wall_time(after, self._zone).date()
        dates = (date for date in dates_of(mode) if (date - today).days >= -1)
        for day in self._days(after, 1) if weekdays_of(mode) else dates:
            yield from [each for each in self._switches_on(day) if each.mode == name and each.at > after]

    def on(self, day: dt.date, name: str) -> list[Switch]:
        return [each for each in self._switches_on(day) if each.mode == name]

    def _days(self, instant: float, direction: int) -> Iterator[dt.date]:
        # One day more on the other side, since a clock change at midnight moves a switch across it.
        day = wall_time(instant, self._zone).date() - dt.timedelta(days=direction)
        if not self._weekly:
            ahead = (date for date in self._exceptions if (date - day).days * direction >= 0)
            yield from sorted(ahead, reverse=direction < 0)
        while self._weekly and dt.MINYEAR < day.year < dt.MAXYEAR:
            yield day
            day += dt.timedelta(days=direction)

    def _work_out(self, day: dt.date) -> list[Switch]:
        """The day's switches, in order."""
        times = self._exceptions.get(day) or self._weekly.get(day.weekday(), {})
        # Times that the clock jumps over fall on one instant, where only the last of them counts.
        instants = {
            to_instant(dt.datetime.combine(day, time), self._zone): times[time] for time in sorted(times)
        }
        return [Switch(*each) for each in instants.items()]
