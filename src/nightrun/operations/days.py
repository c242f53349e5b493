"""For each job and day, whether its work is done."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from nightrun.explain.days import job_day
from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.occurrence import State
from nightrun.model.views.days import DayCell, DayRow, DayTable, JobDay, gravest
from nightrun.model.wildcards import is_plain, matches
from nightrun.operations import arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.readiness.plan import Plan
from nightrun.store.applied import catalog, jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import occurrences
from nightrun.timing.workdays import days_from

_REST_OF_WEEK = dt.timedelta(days=6)


@operation("viewer", patterns="filter", cli=Cli("days", Section.LOOK, 15, layout="days:days"))
def days(
    call: Call, job: str | None = None, *, from_: str | dt.date | None = None, to: str | dt.date | None = None
) -> list[JobDay]:
    """Show for each job and date whether its work is planned, under way, done or failed.

    A standard job that was not changed is left out unless named.

    Parameters:
        job: Only jobs of this name; * and ? are wild.
        from_: The first date, such as 2027-03-01 or -14d. By default, six days before the last.
        to: The last date. By default tomorrow, or a week's end if the first date is later.

    Example:
        nightrun days
        nightrun days 'billing-*' --from -14d --to today
    """
    zone = call.zone.key
    with call.read() as tx:
        names = _names(tx, job)
        first, last = _span(from_, to, zone, tx.now)
        return _days(Plan(tx), names, first, last)


@operation("viewer", patterns="filter")
def day_table(
    call: Call,
    job: str | None = None,
    *,
    from_: str | dt.date | None = None,
    to: str | dt.date | None = None,
    failed: bool = False,
    after: str = "",
    limit: int = 50,
) -> DayTable:
    """One page of jobs, each with the gravest state and the number of its occurrences on each date.

    Parameters:
        job: Only jobs of this name; * and ? are wild.
        from_: The first date, as for `days`.
        to: The last date.
        failed: Only jobs with a failed or missed occurrence on these dates.
        after: Only jobs whose name comes after this one, for the next page.
        limit: At most this many jobs.
    """
    zone, limit = call.zone.key, arguments.limit(limit)
    with call.read() as tx:
        named, plan = _names(tx, job), Plan(tx)
        first, last = _span(from_, to, zone, tx.now)
        names, dates = [name for name in named if name > after], list(days_from(first, last))
        if failed:
            names = _may_have_failed(plan, names, first, last)
        rows = list(islice(_rows(plan, names, dates, limit + 1, failed=failed), limit + 1))
    return DayTable(dates=dates, rows=rows[:limit], jobs=len(named), more=len(rows) > limit)


def _may_have_failed(plan: Plan, names: list[str], first: dt.date, last: dt.date) -> list[str]:
    """So that the days of the many that went well need not be worked out."""
    every = list(plan.load_jobs())
    found = occurrences.jobs_with_failures(plan.tx, every, first.isoformat(), last.isoformat())
    return [name for name in names if any(each.name in found for each in plan.line(name))]


def _rows(
    plan: Plan, names: list[str], dates: list[dt.date], at_once: int, *, failed: bool
) -> Iterator[DayRow]:
    for start in range(0, len(names), at_once):
        part, found = names[start : start + at_once], defaultdict(list)
        for each in _days(plan, part, dates[0], dates[-1]):
            found[each.job, each.date].append(each)
        for name in part:
            own = (found.get((name, date)) for date in dates)
            cells = [DayCell(state=gravest(each).word, count=len(each)) if each else None for each in own]
            if not failed or any(cell and cell.state in (State.FAILED, State.MISSED) for cell in cells):
                job = plan.job(name)
                yield DayRow(job=name, disabled=bool(job and job.disabled), cells=cells)


def _names(tx: Transaction, job: str | None) -> list[str]:
    if job and is_plain(job):
        return [lookup.find_job(tx, job).name]
    unlisted = set() if job else catalog.standard_jobs(tx)
    return sorted(name for name in jobs.seen(tx) if matches(name, job or "*") and name not in unlisted)


def _span(
    from_: str | dt.date | None, to: str | dt.date | None, zone: str, now: float
) -> tuple[dt.date, dt.date]:
    last = arguments.day("tomorrow" if to is None else to, zone, now)
    first = last - _REST_OF_WEEK if from_ is None else arguments.day(from_, zone, now)
    if last < first and to is None:
        last = first + _REST_OF_WEEK
    if last < first:
        raise BadInput("The last day lies before the first. Swap --from and --to.")
    if (last - first).days >= limits.DAYS_SHOWN:
        raise BadInput(f"From {first} to {last} is more than {limits.DAYS_SHOWN} days. Name a shorter span.")
    return first, last


def _days(plan: Plan, names: Sequence[str], first: dt.date, last: dt.date) -> list[JobDay]:
    most = limits.DAYS_OCCURRENCES
    if plan.load_days(names, first, last, most):
        every = (job_day(plan, each) for name in names for each in plan.on_days(name, first, last))
        if len(found := list(islice(every, most + 1))) <= most:
            return found
    raise BadInput(
        f"From {first} to {last} there are more than {most:,} occurrences or runs. "
        "Name fewer jobs, or a shorter span with --from and --to."
    )
