"""What every kind of series of due times answers, and series that leave out some times of another."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from nightrun.model.calendar import NotCovered
from nightrun.timing.wall_clock import local
from nightrun.timing.windows import window_at

COUNTED = 1000  # passed times beyond this many are not counted
_LOOKED_BACK = 16 * 366 * 86400


class Passed(NamedTuple):
    """The due times in a span. If not `exact`, there are more than `count`; the rest is always right."""

    count: int  # type: ignore[assignment]  # hides tuple.count
    latest: float
    before_latest: float | None
    exact: bool


def just_before(instant: float) -> float:
    """So that the first time after this is the first from the instant on. It survives a datetime."""
    return instant - 0.001


class Series(ABC):
    __slots__ = ()

    @abstractmethod
    def next_after(self, instant: float) -> float | None:
        """The first due time strictly after the instant."""

    def after(self, instant: float) -> Iterator[float]:
        while (due := self.next_after(instant)) is not None:
            yield (instant := due)

    def known(self, instant: float, limit: float = math.inf) -> Iterator[float]:
        """The due times after the instant, up to the limit or as far as the calendar can tell."""
        with suppress(NotCovered):
            for due in self.after(instant):
                if due > limit:
                    return
                yield due

    def passed(self, first_due: float, now: float) -> Passed:
        """The due times from `first_due`, which has passed and always counts, up to and including `now`."""
        times = [first_due, *islice(self.known(first_due, now), COUNTED)]
        if len(times) <= COUNTED:
            return Passed(len(times), times[-1], times[-2] if len(times) > 1 else None, exact=True)
        latest = self._latest(first_due, now)
        return Passed(COUNTED, latest, self._latest(first_due, latest - 0.5), exact=False)

    def last_between(self, first: float, limit: float) -> float | None:
        """The last due time from `first` up to and including `limit`."""
        span = 3600.0
        while first <= limit and span < _LOOKED_BACK:
            since = max(limit - span, first)
            if (due := next(self.known(just_before(since), limit), None)) is not None:
                return due if next(self.known(due, limit), None) is None else self._latest(due, limit)
            if since == first:
                break
            span *= 4
        return None

    def _latest(self, known: float, limit: float) -> float:
        """The last due time up to `limit`, by halving, so that clock changes need no rules in reverse."""
        while limit - known >= 0.5:
            middle = (known + limit) / 2
            if (due := next(self.known(middle, limit), None)) is None:
                limit = middle
            else:
                known = due
        return known


# Even a series that moves by a minute a day has been all round the clock by then.
_WINDOWS_TRIED = 1500


class InWindow(Series):
    def __init__(self, series: Series, window: str, zone: ZoneInfo) -> None:
        self._series, self._window, self._zone = series, window, zone

    def next_after(self, instant: float) -> float | None:
        for _ in range(_WINDOWS_TRIED):
            if (due := self._series.next_after(instant)) is None:
                break
            opens, _closes = window_at(self._window, self._zone, due)
            if opens <= due:
                return due
            instant = max(due, just_before(opens))
        return None


class Until(Series):
    """`end` is the first instant that is too late."""

    def __init__(self, series: Series, end: float, zone: ZoneInfo) -> None:
        self._series, self._end, self._zone = series, end, zone

    def next_after(self, instant: float) -> float | None:
        try:
            due = self._series.next_after(instant) if instant < self._end else None
        except NotCovered as error:
            if error.year > local(just_before(self._end), self._zone).year:
                return None
            raise
        return due if due is not None and due < self._end else None

    def passed(self, first_due: float, now: float) -> Passed:
        return self._series.passed(first_due, min(now, just_before(self._end)))
