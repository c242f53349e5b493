"""What applying a definition means for a job's next starts."""

import datetime as dt
from itertools import islice

from nightrun.model.calendar import ClosedDays, NotCovered
from nightrun.model.job import Definition
from nightrun.model.occurrence import Slot
from nightrun.model.state import RunState
from nightrun.rules import series
from nightrun.rules.edits import Move
from nightrun.timing import wall_clock
from nightrun.timing.durations import DAY

_SHOWN = 3
_COMPARED = 400  # a daily job's year, so that a holiday months ahead shows
_NOTICE = 90 * DAY


def next_starts(
    old: Definition | None, new: Definition | None, next_run: RunState | None, move: Move | None
) -> tuple[list[dt.datetime], list[dt.datetime]]:
    """A few due times under each of the two definitions, from the first in which they differ."""
    if new and not move:
        return [], []
    count, before, after = _COMPARED if old and new else _SHOWN, [], []
    if old and next_run and next_run.due and next_run.date:
        times = series.recurrence(old)
        first = Slot(next_run.due, next_run.date)
        before = _coming(old, first if next_run.fell_due else series.ahead_of(times, *first), count)
    if new and move:
        after = _coming(new, move.after, count)
        if move.keeps_time:
            after.insert(0, wall_clock.local(move.after.due, wall_clock.zone(new.zone)))
    pairs = enumerate(zip(before, after, strict=False))
    same = next(
        (index for index, (one, other) in pairs if one.timestamp() != other.timestamp()),
        min(len(before), len(after)),
    )
    return before[same : same + _SHOWN], after[same : same + _SHOWN]


def _coming(job: Definition, after: Slot, count: int) -> list[dt.datetime]:
    zone, slots = wall_clock.zone(job.zone), series.known_slots(series.recurrence(job), after)
    return [wall_clock.local(slot.due, zone) for slot in islice(slots, count)]


def warning(job: Definition, now: float, *, anew: bool) -> str | None:
    """Why a job with times would not start by itself. `anew` says that its start condition has changed."""
    start = job.job.start
    if not (start and start.timed):
        return None
    try:
        if series.recurrence(job).next_after(now) is not None or not anew:
            return None
    except NotCovered as error:
        if error.year > dt.datetime.fromtimestamp(now, dt.UTC).year + 2:
            return "it is never due on a workday of its calendar. To start it anyway, set 'on_closed_day'."
        return f"its next time cannot be told, so it will not start. {error}"
    if start.window and start.every and not start.until:
        return "none of its times lies inside its window, so it will not start by itself."
    return "its time has passed, so it will not start by itself."


def calendar_warning(days: ClosedDays, now: float) -> str | None:
    if days.last_year >= dt.datetime.fromtimestamp(now + _NOTICE, dt.UTC).year:
        return None
    return f"it covers no year after {days.last_year}. Past that, no job starts by it."
