"""Where a job's series goes on when its definition changes, so that no night is lost and none is doubled."""

import datetime as dt
import shlex
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from msgspec import structs

from nightrun.model.job import Definition
from nightrun.model.occurrence import Slot, after_all_at, before_all_at
from nightrun.model.start import Start
from nightrun.model.state import RunState
from nightrun.rules import series, zone_move
from nightrun.rules.occurrences import Schedule
from nightrun.timing import durations, periods, wall_clock
from nightrun.timing.periods import Days
from nightrun.timing.recurrence import Recurrence
from nightrun.timing.windows import series_end

_PAIRED = 1500  # a job with more starts on a day follows the clock

# For some dates, the due times at which a scheduled run has fallen due or was withdrawn.
Served = Callable[[Days], Collection[float]]


class Move(NamedTuple):
    after: Slot  # the next run is the first after this
    keeps_time: bool = False  # instead, it keeps a time that has come, though the new schedule lacks that
    note: str | None = None  # for whoever applies the change


def continuing(old: Definition, new: Definition, zone: str) -> Definition:
    """The new definition in a zone, with the instants from which the old one counts."""
    moved = zone_move.in_zone(old, zone)
    return structs.replace(new, zone=zone, anchor=old.anchor, phase=moved.phase, resumes=old.resumes)


def anchored(old: Definition | None, new: Definition, now: float) -> Definition:
    """Count from now for those parts of the start condition that are new. `new` is from `continuing`."""
    if old is None:
        return structs.replace(new, anchor=now)
    was, start = old.job.start or Start(), new.job.start or Start()
    if was == start:
        return new
    anchor = new.anchor if _trigger(was) == _trigger(start) else now
    phase = new.counts_from if _rhythm(was) == _rhythm(start) else now
    return structs.replace(new, anchor=anchor, phase=None if phase == anchor else phase, resumes=None)


def _trigger(start: Start) -> object:
    return (
        start.timed,
        series.awaits(start),
        series.takes_history(start),
        start.on_file and start.on_file.path,
    )


def _rhythm(start: Start) -> object:
    """By meaning, so that 60m is 1h."""
    return (
        start.every and durations.parse_duration(start.every),
        start.at and wall_clock.parse_date_and_time(start.at),
        start.time and wall_clock.parse_time_of_day(start.time),
    )


def move(
    run: RunState | None, old: Definition, new: Definition, served: Served, now: float, *, disabled: bool
) -> Move:
    """`run` is the job's next. If that has fallen due, it stays, and this is where the one after it goes."""
    was, start = old.job.start or Start(), new.job.start or Start()
    if not (was.timed and start.timed):
        return Move(after_all_at(now))
    if run and was == start:
        found = _moved_by_calendar(run, old, new, now)
        return Move(max(found.after, after_all_at(now))) if disabled else found
    return _Change(None if disabled else run, old, new, served, now).move()


class _Change:
    """Of the start condition. Each date's old and new times are paired, and a pair is one occurrence.

    For a job that is and stays weekly or monthly, the week or the month takes the place of the date.
    """

    def __init__(
        self, run: RunState | None, old: Definition, new: Definition, served: Served, now: float
    ) -> None:
        assert old.job.start
        assert new.job.start
        self._run, self._new, self._now, self._applied = run, new, now, old.anchor
        self._was, self._start = old.job.start, new.job.start
        self._before, self._times = series.recurrence(old), series.recurrence(new)
        self._served_on, self._pairs = served, cache(self._pair)
        self._period = self._shared_period()
        own = Slot(run.due, run.date) if run and run.due and run.date else None
        self._fallen = own if run and run.fell_due else None
        self._next = None if self._fallen else own
        # The last start of the old schedule that is not to come.
        self._behind = own and series.ahead_of(self._before, *own)
        if run and self._fallen:
            self._behind = series.used_up(run, old, now)

    def _shared_period(self) -> periods.Period:
        """A new `at` says on which day the series is to begin."""
        if self._start.at and self._start.at != self._was.at:
            return periods.day
        was, period = (
            periods.of_dates(slot.date for slot in series.known_slots(times, after_all_at(self._now)))
            for times in (self._before, self._times)
        )
        return period if period is was else periods.day

    def _served(self, date: str) -> Collection[float]:
        return self._served_on(self._period(date))

    def _on(self, times: Recurrence, date: str) -> list[float]:
        return [due for day in self._period(date).each() for due in zone_move.listed(times, day, _PAIRED + 1)]

    def move(self) -> Move:
        if self._next and (found := self._still_to_run(self._next)):
            return found
        after, note = after_all_at(self._now), None
        if (own := self._fallen) and self._behind and own.due <= self._now:
            # The times that have passed while it waits are still to follow `missed`.
            after = max(own, Slot(self._pairs(own.date).get(self._behind.due, 0), own.date))
            note = self._not_again(own.due, after) if after.due > self._now else None
        for slot in series.known_slots(self._times, after):
            if not (earlier := self._served_as(slot)):
                break
            after, note = slot, note or self._not_again(earlier, slot)
        return Move(after, note=note)

    def _still_to_run(self, own: Slot) -> Move | None:
        """If the next run's occurrence is due by now."""
        due = self._pairs(own.date).get(own.due)
        if due is None and Schedule(self._new).has(own):
            due = own.due
        if due is None and own.due > self._now and self._on(self._before, own.date) == [own.due]:
            due = max(self._on(self._times, own.date), default=None)
        if due is None:
            return Move(own, keeps_time=True) if own.due <= self._now and self._spans(own.due) else None
        if due > self._now:
            return None
        if self._period is not periods.day and due < min(self._applied, own.due):
            return None  # the job had not been applied by then
        note = _overtaken(self._run, self._new, due, self._now) if self._run and own.due > self._now else None
        return Move(series.ahead_of(self._times, due, own.date), note=note)

    def _spans(self, due: float) -> bool:
        start, zone = self._start, wall_clock.zone(self._new.zone)
        has_begun = not start.at or wall_clock.parse_moment(start.at, zone) <= due
        return _repeats(start) and has_begun and not (start.until and series_end(start.until, zone) <= due)

    def _served_as(self, slot: Slot) -> float | None:
        """The due time under which this start has been dealt with already."""
        if not _repeats(self._start) and self._start.at != self._was.at:
            return None
        served = set(self._served(slot.date))
        if self._fallen and self._period(self._fallen.date) == self._period(slot.date):
            served.add(self._fallen.due)
        if slot.due in served or not served:
            return slot.due if served else None
        pairs = self._pairs(slot.date)
        was = next((old for old, new in pairs.items() if new == slot.due), None)
        if was is None or was in served:
            return was
        # An earlier change on the same day may have moved it, after it had run at yet another time.
        is_behind = self._behind is None or Slot(was, slot.date) <= self._behind
        return max(served.difference(self._on(self._before, slot.date)), default=None) if is_behind else None

    def _pair(self, date: str) -> dict[float, float]:
        old, new = self._on(self._before, date) or sorted(self._served(date)), self._on(self._times, date)
        same = set(old) & set(new)
        if self._follows_clock() or max(len(old), len(new)) > _PAIRED:
            return {due: due for due in same}
        if len(old) == len(new):
            in_order = dict(zip(old, new, strict=True))
            if all(in_order[due] == due for due in same):
                return in_order
        return {old[-1]: new[0]} if old and len(new) == 1 and not same else {due: due for due in same}

    def _follows_clock(self) -> bool:
        """A new interval under a day begins a new series, and a window only leaves times out."""
        was, start = self._was, self._start
        every = start.every and durations.parse_duration(start.every)
        if every and 0 < every.seconds < durations.DAY:
            is_new = not was.every or durations.parse_duration(was.every) != every
            if is_new or not (start.at or start.time):
                return True
        return was.window != start.window and (_rhythm(was), was.cron) == (_rhythm(start), start.cron)

    def _not_again(self, was: float, slot: Slot) -> str | None:
        if was == slot.due:
            return None
        return (
            f"Its start for {slot.date} has been dealt with as that of {_spelled(was, self._new)}, "
            f"so it does not come again at {_spelled(slot.due, self._new)}. "
            f"To run it anyway: {_start_command(self._new, slot.date)}"
        )


def _moved_by_calendar(run: RunState, old: Definition, new: Definition, now: float) -> Move:
    """A new calendar or zone only moves starts: it drops none and repeats none."""
    assert new.job.start
    if not (run.due and run.date):
        return Move(after_all_at(now))
    before, times = series.recurrence(old), series.recurrence(new)
    if old.zone != new.zone:
        moved = zone_move.counterpart(new.job.start, run.due, run.date, before, times)
    else:
        moved = times.counterpart(dt.date.fromisoformat(run.date), run.due)
    if moved is not None and (moved <= now or old.zone != new.zone):
        note = _overtaken(run, new, moved, now) if not run.fell_due and moved <= now < run.due else None
        return Move(series.ahead_of(times, moved, run.date), note=note)
    if old.zone != new.zone:
        return Move(min(after_all_at(now), before_all_at(run.due)))
    after, passed = after_all_at(min(now, run.due)), series.ahead_of(before, run.due, run.date)
    for slot in series.known_slots(times, after):
        was = before.counterpart(dt.date.fromisoformat(slot.date), slot.due)
        if was is None or Slot(was, slot.date) > passed:
            break
        after = slot  # it has run, or was withdrawn
    return Move(after)


def _overtaken(run: RunState, new: Definition, due: float, now: float) -> str:
    """What becomes of the job's next run, whose time moves from the future into the past."""
    assert run.due
    assert run.date
    job, limit = new.job, new.job.start and new.job.start.start_within
    rule = "'in_order'" if job.in_order else f"'missed: {job.missed}'"
    dates = [day.isoformat() for day in series.recurrence(new).dates_of(due)]
    remedy = f"To run it: {_start_command(new, run.date if run.date in dates else dates[0])}"
    if run.held:
        outcome = "It stays held, and follows 'missed' once you release it."
    elif job.when_missed == "skip" and due < now - series.TOLERANCE:
        outcome = f"It counts as missed, as {rule} says. {remedy}"
    elif limit and due + durations.seconds(limit) <= now:
        outcome = f"It counts as missed, as 'start_within' says. {remedy}"
    else:
        outcome = f"It is due now and runs once, as {rule} says."
    was, now_at = (_spelled(each, new) for each in (run.due, due))
    return f"Its start for {run.date} moves from {was} back to {now_at}, which has passed. {outcome}"


def _repeats(start: Start) -> bool:
    return bool(start.time or start.every or start.cron or start.workday)


def _spelled(instant: float, definition: Definition) -> str:
    return f"{wall_clock.local(instant, wall_clock.zone(definition.zone)):%Y-%m-%d %H:%M}"


def _start_command(definition: Definition, date: str) -> str:
    return f"nightrun start {shlex.quote(definition.name)} --date {date}"
