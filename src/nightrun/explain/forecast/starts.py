"""Coming starts."""

import datetime as dt
import heapq
import math
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from nightrun.explain.forecast.dependants import Dependants, series_end
from nightrun.model.calendar import UNKNOWN_TIME, NotCovered
from nightrun.model.errors import BadInput
from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.model.views.definitions import PlannedStart
from nightrun.model.wildcards import covers
from nightrun.readiness.plan import Plan
from nightrun.rules import series
from nightrun.rules.modes import ModePlan
from nightrun.store.applied import catalog, modes
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs
from nightrun.timing import wall_clock, windows

MOST_STARTS = 1_000_000
_FRUITLESS = 100_000


class _Time(NamedTuple):
    due: float
    job: str
    date: dt.date | None
    unknown: str | None = None  # why nothing can be told from here on
    extra: RunState | None = None


def planned_starts(
    tx: Transaction, name: str | None, after: float, until: float, count: int | None, zone: ZoneInfo
) -> list[PlannedStart]:
    """By due time, each followed by what it sets going. With a name, only that job's own."""
    nights = Plan(tx, releasing=True)
    in_force = _enabled(nights) if name is None else _leading_to(nights, name)
    # No later time can set the named job going.
    last = min([until, *(series_end(each) for each in in_force.values() if name and each.job.followed)])
    timed = [each for each in in_force.values() if each.job.start and each.job.start.timed]
    # Standard jobs would drown the users' own. One counts when it is named, or when a job follows it.
    unlisted = set() if name else catalog.standard_jobs(tx) - _followed(in_force)
    timed = [each for each in timed if each.name not in unlisted]
    dependants = Dependants(nights, in_force, members=name is None)
    standing, plan = dependants.standing, modes.plan(tx, zone)
    of_each = [_times(each, standing.get(each.name), after, last, tx.now) for each in timed]
    of_each += [_mode_times(each, plan, after, last) for each in in_force.values()]
    of_each.append(_extra_times(tx, in_force, after, until))
    # A whole period is quicker job by job, and sorted afterwards.
    times = heapq.merge(*of_each, key=itemgetter(0, 1)) if count else chain.from_iterable(of_each)

    def starts() -> Iterator[PlannedStart]:
        fruitless = 0
        for due, job, date, unknown, extra in times:
            if date is None:
                if covers(tx.jobs, name or job):
                    yield PlannedStart(job=name or job, due=None, note=unknown)
                continue
            rows = dependants.extra(extra) if extra else dependants.starts(job, due, date)
            following = [each for each in rows if name in (None, each.job)]
            if tx.jobs:
                following = [each for each in following if covers(tx.jobs, each.job)]
            yield from following
            # A job's window may keep it from following a series that itself has no end.
            fruitless = 0 if following else fruitless + 1
            if until == math.inf and fruitless > _FRUITLESS:
                return

    found = list(islice(starts(), count or MOST_STARTS + 1))
    if len(found) > MOST_STARTS:
        raise BadInput(
            f"That period has more than {MOST_STARTS:,} starts. Name a job, an earlier end or a count."
        )
    return found if count else sorted(found, key=lambda each: each.due.timestamp() if each.due else math.inf)


def _followed(in_force: dict[str, Definition]) -> set[str]:
    return {need.job for each in in_force.values() for need in each.job.predecessors}


def _enabled(plan: Plan) -> dict[str, Definition]:
    return definitions.of_jobs(plan.tx, [job for job in plan.load_jobs().values() if not job.disabled])


def _leading_to(plan: Plan, name: str) -> dict[str, Definition]:
    """The job and those that it follows, back to one that has times."""
    found = {}
    while name not in found and (job := plan.job(name)) and not job.disabled:
        found[name] = definitions.get(plan.tx, job.definition)
        if not (after := found[name].job.followed) or after.when == "failed":
            break
        name = after.job
    return found


def _extra_times(
    tx: Transaction, in_force: dict[str, Definition], after: float, until: float
) -> Iterator[_Time]:
    """Of the runs that were started by hand for a later time."""
    for run in runs.started_for_later(tx, max(after, tx.now)):
        if run.job in in_force and run.not_before and run.not_before <= until and run.due and run.date:
            yield _Time(run.not_before, run.job, dt.date.fromisoformat(run.date), extra=run)


def _mode_times(job: Definition, plan: ModePlan, after: float, until: float) -> Iterator[_Time]:
    """Of a job that starts with a mode and has no times of its own."""
    start = job.job.start
    if start and start.mode and not start.timed:
        zone = wall_clock.zone(job.zone)
        for due in plan.beginnings(start.mode, after):
            if due > until or (start.until and due >= windows.series_end(start.until, zone)):
                return
            yield _Time(due, job.name, wall_clock.local(due, zone).date())


def _times(
    job: Definition, next_run: RunState | None, after: float, until: float, now: float
) -> Iterator[_Time]:
    """Those between now and the job's next run were withdrawn, or ran early."""
    recurrence, zone = series.recurrence(job), wall_clock.zone(job.zone)
    goes_on_at = (next_run.due or UNKNOWN_TIME, next_run.date or "") if next_run else (math.inf, "")
    resumes = job.resumes if job.resumes and next_run and next_run.fell_due else goes_on_at
    reached = after
    try:
        for due in recurrence.after(after):
            if due > until or (due > now and next_run is None):
                return
            for date in recurrence.dates_of(due):
                if (
                    due <= now
                    or (slot := (due, date.isoformat())) == goes_on_at
                    or slot > max(goes_on_at, resumes)
                ):
                    yield _Time(due, job.name, date)
            reached = due
    except NotCovered as error:
        new_year = wall_clock.day_start(dt.date(error.year, 1, 1), zone)
        if new_year <= until:
            yield _Time(max(reached + 0.001, new_year), job.name, None, str(error))
