"""The day, week or month for which one start of a series stands."""

import calendar
import datetime as dt
from collections.abc import Callable, Iterable
from itertools import islice, pairwise
from typing import NamedTuple

_SAMPLE = 13  # enough starts to get round a year of months


class Days(NamedTuple):
    first: dt.date
    last: dt.date

    def each(self) -> list[str]:
        return [str(self.first + dt.timedelta(days)) for days in range((self.last - self.first).days + 1)]


Period = Callable[[str], Days]


def day(date: str) -> Days:
    found = dt.date.fromisoformat(date)
    return Days(found, found)


def week(date: str) -> Days:
    found = dt.date.fromisoformat(date)
    monday = found - dt.timedelta(found.weekday())
    return Days(monday, monday + dt.timedelta(6))


def month(date: str) -> Days:
    found = dt.date.fromisoformat(date)
    return Days(found.replace(day=1), found.replace(day=calendar.monthrange(found.year, found.month)[1]))


def of_dates(coming: Iterable[str]) -> Period:
    """A series is weekly or monthly if no two starts share that period, and some are that far apart."""
    dates = list(islice(coming, _SAMPLE))
    gaps = {(later - earlier).days for earlier, later in pairwise(map(dt.date.fromisoformat, dates))}
    for period, lengths in ((week, [7]), (month, range(28, 36))):
        if gaps.intersection(lengths) and len(set(map(period, dates))) == len(dates):
            return period
    return day
