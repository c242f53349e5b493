"""How a job's series goes on in another time zone."""

import datetime as dt
from contextlib import suppress
from itertools import islice

from msgspec import structs

from nightrun.model.calendar import NotCovered
from nightrun.model.job import Definition
from nightrun.model.start import Start
from nightrun.timing import cron, durations, wall_clock
from nightrun.timing.recurrence import Recurrence
from nightrun.timing.series import just_before


def in_zone(old: Definition, zone: str) -> Definition:
    """A series that counts from the day on which it was applied keeps that day, and so its weekday or month."""
    start, phase = old.job.start, old.phase
    if zone != old.zone and start and start.every and start.time and not start.at:
        day, new = wall_clock.local(old.counts_from, wall_clock.zone(old.zone)).date(), wall_clock.zone(zone)
        begins, ends = (wall_clock.day_start(day + dt.timedelta(days), new) for days in (0, 1))
        phase = min(max(old.counts_from, begins), just_before(ends))
    return structs.replace(old, zone=zone, phase=phase)


def counterpart(start: Start, due: float, date: str, old: Recurrence, new: Recurrence) -> float | None:
    """Where a start lies in the new zone. None if the job simply follows the clock."""
    if _counts_from_instant(start):
        # Its days may have other names now, and the two zones may change their clocks on different days.
        return next(new.known(due - min(durations.seconds(start.every or ""), 7 * durations.DAY) / 2), None)
    if start.cron and not cron.follows_clock(start.cron):
        before, after = (listed(each, date, None) for each in (old, new))
        if due in before and len(before) == len(after):
            return after[before.index(due)]
    return only_start(start, date, new) if only_start(start, date, old) else None


def only_start(start: Start, date: str, times: Recurrence) -> float | None:
    """Of a job that starts once on that day by the wall clock."""
    found = [] if _counts_from_instant(start) else listed(times, date, 2)
    return found[0] if len(found) == 1 else None


def listed(times: Recurrence, date: str, most: int | None) -> list[float]:
    with suppress(NotCovered):
        return list(islice(times.planned_for(dt.date.fromisoformat(date)), most))
    return []


def _counts_from_instant(start: Start) -> bool:
    if not start.every or start.workday:
        return False
    own_time = wall_clock.parse_date_and_time(start.at)[1] if start.at else None
    return bool(own_time and own_time.tzinfo) or not (start.at or start.time)
