"""Series that follow a calendar: the nth workday of a month, and starts that closed days drop or move."""

import datetime as dt
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Literal
from zoneinfo import ZoneInfo

from nightrun.model.calendar import NotCovered
from nightrun.timing.series import Series, just_before
from nightrun.timing.wall_clock import day_start, local, to_instant, wall_time
from nightrun.timing.workdays import ONE_DAY, Workdays

UTC = ZoneInfo("UTC")


def times_on(series: Series, day: dt.date, zone: ZoneInfo) -> Iterator[float]:
    return series.known(just_before(day_start(day, zone)), just_before(day_start(day + ONE_DAY, zone)))


class NthWorkday(Series):
    """Every so many months before and after the origin's. A month with too few workdays takes the nearest."""

    def __init__(
        self, number: int, origin: dt.datetime, months: int, zone: ZoneInfo, workdays: Workdays, first: float
    ) -> None:
        self._number, self._origin, self._months = number, origin, months
        self._zone, self._workdays, self._first = zone, workdays, first

    def next_after(self, instant: float) -> float:
        instant = max(instant, just_before(self._first))
        month = _month_number(local(instant, self._zone))
        month += (_month_number(self._origin) - month) % self._months
        # The end of the calendar's years ends the search.
        dues = (self._due(each) for each in count(month, self._months))
        return next(due for due in dues if due is not None and due > instant)

    def _due(self, month: int) -> float | None:
        days = self._workdays.of_month(month // 12, month % 12 + 1)
        if not days:
            return None
        day = days[: self._number][-1] if self._number > 0 else days[self._number :][0]
        return to_instant(dt.datetime.combine(day, self._origin.timetz()), self._zone)


def _month_number(day: dt.date) -> int:
    return day.year * 12 + day.month - 1


class OnWorkdays(Series):
    """A workday has its own starts, or else those of all the closed days that move on to it.

    `written` is the planned series on a clock that never changes. It tells what time a start that fell
    into a clock change was meant to have.
    """

    def __init__(
        self,
        planned: Series,
        written: Series | None,
        rule: Literal["skip", "previous", "next"],
        zone: ZoneInfo,
        workdays: Workdays,
    ) -> None:
        self._planned, self._written, self._rule = planned, written, rule
        self._zone, self._workdays = zone, workdays

    def next_after(self, instant: float) -> float | None:
        today = self._day(instant)
        look_from = instant
        if self._rule == "next":
            look_from = just_before(day_start([today, *self._closed_beside(today, -ONE_DAY)][-1], self._zone))
        while (planned := self._planned.next_after(look_from)) is not None:
            day = self._day(planned)
            if self._workdays.is_open(day):
                if planned > instant:
                    return planned
                look_from = instant
                continue
            target = self._target(day, today)
            if later := [due for due, _ in (self._arriving(target) if target else ()) if due > instant]:
                return later[0]
            look_from = just_before(
                day_start([day, *self._closed_beside(day, ONE_DAY)][-1] + ONE_DAY, self._zone)
            )
        return None

    def planned_days(self, due: float) -> list[dt.date]:
        day = self._day(due)
        return [planned for moved, planned in self._arriving(day) if moved == due] or [day]

    def planned_for(self, day: dt.date) -> Iterator[float]:
        if not self._has_starts(day):
            return iter(())
        if self._workdays.is_open(day):
            return times_on(self._planned, day, self._zone)
        target = self._target(day, self._workdays.first_day)
        return iter(self._moved(day, target) if target and not self._has_starts(target) else ())

    def _day(self, instant: float) -> dt.date:
        return local(instant, self._zone).date()

    def _has_starts(self, day: dt.date) -> bool:
        return next(times_on(self._planned, day, self._zone), None) is not None

    def _closed_beside(self, day: dt.date, step: dt.timedelta) -> list[dt.date]:
        """The closed days just before or after this one, nearest first."""
        closed = []
        with suppress(NotCovered):  # the days ahead will tell whether that matters
            while not self._workdays.is_open(day := day + step):
                closed.append(day)
        return closed

    def _target(self, day: dt.date, earliest: dt.date) -> dt.date | None:
        """The workday that a closed day's starts would move to."""
        if self._rule == "skip":
            return None
        while not self._workdays.is_open(day):
            day += ONE_DAY if self._rule == "next" else -ONE_DAY
            if self._rule == "previous" and day < earliest:
                return None
        return day

    def _arriving(self, target: dt.date) -> list[tuple[float, dt.date]]:
        """The starts that move on to a workday, in order, each with the day that it was planned for."""
        if self._rule == "skip" or self._has_starts(target):
            return []
        closed = self._closed_beside(target, ONE_DAY if self._rule == "previous" else -ONE_DAY)
        return sorted((due, day) for day in closed for due in self._moved(day, target))

    def _moved(self, day: dt.date, target: dt.date) -> list[float]:
        series, zone = (self._written, UTC) if self._written else (self._planned, self._zone)
        times = (wall_time(due, zone).time() for due in times_on(series, day, zone))
        return sorted({to_instant(dt.datetime.combine(target, time), self._zone) for time in times})
