"""A job's occurrences by their dates, and whether what was decided for a date still has work to do."""

import datetime as dt
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile

from nightrun.model import limits
from nightrun.model.calendar import NotCovered
from nightrun.model.errors import BadInput
from nightrun.model.night_change import NightChange
from nightrun.model.occurrence import OPEN, Occurrence, Slot, State, before_all_at
from nightrun.readiness.plan import Plan
from nightrun.rules.series import recurrence
from nightrun.timing import wall_clock
from nightrun.timing.workdays import days_from


def on_dates(plan: Plan, job: str, first: dt.date, last: dt.date) -> list[Occurrence]:
    """All that have fallen due, and for each date the first that lies ahead."""
    slots = list(islice(_due_slots(plan, job, first, last), limits.DATED_OCCURRENCES + 1))
    if len(slots) > limits.DATED_OCCURRENCES:
        raise BadInput(
            f"Job '{job}' has fallen due more than {limits.DATED_OCCURRENCES:,} times from {first} to {last}. "
            "Name fewer days."
        )
    if slots:
        plan.load([each.name for each in plan.line(job)], slots[0].due, slots[-1].due)
    found = [each for slot in slots if (each := plan.get(job, slot))]
    if head := plan.timed_head(job):
        times, now = recurrence(head), plan.tx.now
        with suppress(NotCovered):
            for day in days_from(first, last):
                for due in (due for due in times.planned_for(day) if due > now):
                    if coming := plan.get(job, Slot(due, day.isoformat())):
                        found.append(coming)
                        if coming.lies_ahead(now):
                            break
    return found


def _due_slots(plan: Plan, job: str, first: dt.date, last: dt.date) -> Iterator[Slot]:
    head = plan.line(job)[-1]
    begin = wall_clock.day_start(first, wall_clock.zone(head.zone))
    if plan.timed_head(job):
        with suppress(NotCovered):  # a closed day's start may have moved to an earlier day
            begin = min(begin, next(recurrence(head).planned_for(first), begin))
    slots = plan.after(job, before_all_at(begin))
    within = takewhile(lambda slot: slot.due <= plan.tx.now and slot.date <= last.isoformat(), slots)
    return (slot for slot in within if slot.date >= first.isoformat())


def of_change(plan: Plan, change: NightChange) -> list[Occurrence]:
    """Those of its date: the job's own, and those of the jobs that it only follows."""
    day = dt.date.fromisoformat(change.date)
    return [each for job in plan.line(change.job) for each in on_dates(plan, job.name, day, day)]


def may_still_apply(change: NightChange, found: list[Occurrence]) -> bool:
    """A follower is set going again when a failure is mended, and a restart starts a chain's members."""
    return any(
        each.state in OPEN or (each.state == State.FAILED and bool(change.member or each.job != change.job))
        for each in found
    )
