"""A job's occurrences by their dates, and whether what was decided for a date still has work to do."""

import datetime as dt
from contextlib import suppress
from itertools import islice, takewhile

from nightrun.model import limits
from nightrun.model.calendar import NotCovered
from nightrun.model.errors import BadInput
from nightrun.model.night_change import NightChange
from nightrun.model.occurrence import OPEN, Occurrence, Slot, State
from nightrun.readiness.plan import Plan
from nightrun.rules.series import recurrence
from nightrun.timing.workdays import days_from


def on_dates(plan: Plan, job: str, first: dt.date, last: dt.date) -> list[Occurrence]:
    """All that have fallen due, and for each date the first that lies ahead."""
    most, now = limits.DATED_OCCURRENCES, plan.tx.now
    is_loaded = plan.load_days([job], first, last, most)
    every = plan.on_days(job, first, last) if is_loaded else iter(())
    found = list(islice(takewhile(lambda each: each.slot.due <= now, every), most + 1))
    if not is_loaded or len(found) > most:
        raise BadInput(
            f"Job '{job}' has fallen due more than {most:,} times from {first} to {last}. Name fewer days."
        )
    if head := plan.timed_head(job):
        times = recurrence(head)
        with suppress(NotCovered):
            for day in days_from(first, last):
                for due in (due for due in times.planned_for(day) if due > now):
                    if coming := plan.get(job, Slot(due, day.isoformat())):
                        found.append(coming)
                        if coming.lies_ahead(now):
                            break
    return found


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
