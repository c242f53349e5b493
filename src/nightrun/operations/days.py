"""For each job and day, whether its work is done."""

import datetime as dt
from collections.abc import Iterator, Sequence
from itertools import islice

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.occurrence import State
from nightrun.model.views.days import JobDay
from nightrun.model.wildcards import matches
from nightrun.operations import arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.readiness.plan import Plan
from nightrun.store.applied import catalog, jobs
from nightrun.store.reports.history import is_plain
from nightrun.store.transaction import Transaction
from nightrun.timing import wall_clock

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
        plan = Plan(tx)
        is_loaded = plan.load_days(names, first, last, limits.DAYS_OCCURRENCES)
        found = (
            list(islice(_days(plan, names, first, last), limits.DAYS_OCCURRENCES + 1)) if is_loaded else []
        )
    if not is_loaded or len(found) > limits.DAYS_OCCURRENCES:
        raise BadInput(
            f"From {first} to {last} there are more than {limits.DAYS_OCCURRENCES:,} occurrences or runs. "
            "Name fewer jobs, or a shorter span with --from and --to."
        )
    return found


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


def _days(plan: Plan, names: Sequence[str], first: dt.date, last: dt.date) -> Iterator[JobDay]:
    for name in names:
        zone = wall_clock.zone(plan.line(name)[0].zone)
        for each in plan.on_days(name, first, last):
            run, state, date = each.own_run, each.state, each.slot.date
            bypassed = bool(run and run.bypassed and not run.reason)
            if state == State.PLANNED and (change := plan.changes(name).get((date, ""))):
                bypassed = change.action == "bypass" or bypassed
            bypassed = bypassed and state != State.SKIPPED
            yield JobDay(
                job=name,
                date=dt.date.fromisoformat(date),
                due=wall_clock.local(each.slot.due, zone),
                state=state,
                run=run.id if run else None,
                bypassed=bypassed,
            )
