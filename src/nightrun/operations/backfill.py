"""Start a job for a span of days, see what that would do, and cancel what is left of it."""

import datetime as dt
from collections.abc import Mapping
from typing import Any, Literal

from nightrun.lifecycle import control, create
from nightrun.lifecycle.advance import advance
from nightrun.model import limits
from nightrun.model.errors import BadInput, Refused
from nightrun.model.job import Definition
from nightrun.model.occurrence import Slot, State
from nightrun.model.run import Run
from nightrun.model.settings import Settings
from nightrun.model.views.days import BackfillStart
from nightrun.operations import arguments, lookup, views
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.new_runs import params_checker
from nightrun.operations.operation import Cli, Section, operation
from nightrun.operations.start import refuse_overlap
from nightrun.readiness import dates
from nightrun.readiness.plan import Plan
from nightrun.rules import past_times
from nightrun.store.administration import audit, instances
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import backfills, definitions
from nightrun.timing import wall_clock
from nightrun.timing.workdays import days_from

Only = Literal["missing", "failed"]


@operation("operator", route="POST /jobs/{job}/backfill", patterns="lookup")
def backfill(
    call: Call,
    job: str,
    params: Mapping[str, Any] | None = None,
    *,
    from_: str | dt.date,
    to: str | dt.date,
    only: Only | None = None,
    at_once: int | None = None,
    stop_on_failure: bool = False,
    alone: bool = False,
    no_deliver: bool = False,
    target: str | None = None,
    reason: str | None = None,
) -> list[int]:
    """Start a job once for each of its due times in a span of days, in order. Give the runs' numbers.

    Parameters:
        job: The job's name.
        params: Parameters, on top of the job's.
        from_: The first day, such as 2027-01-01 or -14d.
        to: The last day.
        only: Only the times that were missed or never ran, or only those that are failed.
        at_once: How many of the runs may be under way together. More than 1 needs 'overlap: allow'.
        stop_on_failure: Once a run has failed, withdraw those that have not started.
        alone: Do not start the jobs that come after it.
        no_deliver: Rehearse: mail and print nothing, and alert nobody.
        target: The instance, or group:NAME, to run on.
        reason: Why, for the audit trail.

    Example:
        nightrun start billing --from -14d --to yesterday --only missing
    """
    given, where = arguments.params(params), arguments.target(target)
    with call.read() as tx:
        copy = definitions.load(tx, lookup.find_job(tx, job).definition)
    params_checker(call, copy.definition)(given)
    with call.write(reason) as tx:
        copy, plan = definitions.load(tx, lookup.find_job(tx, job).definition), Plan(tx)
        audit.require_days_seen(tx, copy.definition.name)
        most, new = _at_once(call, tx, copy.definition, at_once), []
        for slot in _chosen(plan, copy.definition, from_, to, only):
            run = create.blank(tx, copy)
            run.params, run.alone, run.target = arguments.params_json(given), alone, where or run.target
            run.by_hand, run.no_deliver = True, no_deliver
            run.backfill_at_once, run.stops_backfill = most, stop_on_failure
            create.set_slot(plan, run, copy.definition, slot)
            new.append(run)
        if not new:
            return []
        refuse_overlap(tx, copy)
        made = create.backfill(tx, new, copy)
        for run in made:
            run.backfill = made[0].id
        for run in made:
            audit.add(tx, "backfill", run)
        advance(tx, made)
        return [run.id for run in made]


@operation("viewer", route="GET /jobs/{job}/backfill", patterns="lookup")
def preview_backfill(
    call: Call,
    job: str,
    *,
    from_: str | dt.date,
    to: str | dt.date,
    only: Only | None = None,
    at_once: int | None = None,
) -> list[BackfillStart]:
    """List the runs that a backfill would make, each with the state of its occurrence. Nothing is started.

    Parameters:
        job: The job's name.
        from_: The first day, such as 2027-01-01 or -14d.
        to: The last day.
        only: Only the times that were missed or never ran, or only those that are failed.
        at_once: It is checked as for a backfill.

    Example:
        nightrun start billing --from -14d --to yesterday --only missing --dry-run
    """
    zone = call.zone
    with call.read() as tx:
        definition, plan = definitions.get(tx, lookup.find_job(tx, job).definition), Plan(tx)
        _at_once(call, tx, definition, at_once)
        chosen = [(slot, plan.get(job, slot)) for slot in _chosen(plan, definition, from_, to, only)]
        return [
            BackfillStart(
                job=job,
                date=dt.date.fromisoformat(slot.date),
                due=wall_clock.local(slot.due, zone),
                state=found.state if found else None,
                run=found.own_run.id if found and found.own_run else None,
            )
            for slot, found in chosen
        ]


@operation(
    "operator",
    route="POST /runs/{run}/cancel-backfill",
    patterns="lookup",
    cli=Cli("cancel-backfill", Section.CONTROL, 35, layout="days:withdrawn"),
)
def cancel_backfill(call: Call, run: RunName, *, reason: str | None = None) -> list[Run]:
    """Withdraw the runs of a backfill that have not started. Their dates are left as they were before it.

    Parameters:
        run: The number of any of its runs, or a job's name for all of that job's backfills.
        reason: Why, for the audit trail.

    Example:
        nightrun cancel-backfill 812
    """
    zone = call.zone
    with call.write(reason) as tx:
        named = lookup.find(tx, run)
        left = backfills.waiting(tx, named.job)
        if run != named.job:
            if named.backfill is None:
                raise Refused(
                    f"Run {named.id} ({named.job}) is not part of a backfill. "
                    f"To withdraw it alone: nightrun cancel {named.id}"
                )
            left = [each for each in left if each.backfill == named.backfill]
        control.withdraw(tx, left)
        for each in left:
            audit.add(tx, "cancel", each)
        return views.listed_views(tx, left, zone)


def _chosen(
    plan: Plan, definition: Definition, from_: str | dt.date, to: str | dt.date, only: Only | None
) -> list[Slot]:
    job, chosen, has_times = definition.name, list[Slot](), False
    first, last = (arguments.day(each, definition.zone, plan.tx.now) for each in (from_, to))
    past_times.require_span(first, last)
    if only:
        _require_history(plan.tx, job, first)
    for day in days_from(first, last):
        if plan.timed_head(job):
            slots = dates.slots_on(plan, definition, day)
        else:
            recorded = dates.slots_on(plan, definition, day) if only else []
            slots = recorded or [dates.slot_on(plan, definition, day)]
        has_times = has_times or bool(slots)
        chosen += [slot for slot in slots if not only or _is(only, plan, job, slot)]
        if max(len(slots), len(chosen)) > limits.BACKFILL_RUNS:
            raise BadInput(f"That would be more than {limits.BACKFILL_RUNS:,} runs. Name a shorter span.")
    if not has_times:
        raise BadInput(
            f"Job '{job}' has no due time from {first} to {last}. To start it for any day, use --date."
        )
    return chosen


def _is(wanted: Only, plan: Plan, job: str, slot: Slot) -> bool:
    found = plan.get(job, slot)
    if wanted == "failed":
        return bool(found and found.state == State.FAILED)
    return found.state == State.MISSED if found else slot.due <= plan.tx.now + 1  # a due time is rounded


def _require_history(tx: Transaction, job: str, first: dt.date) -> None:
    """Or a day that was done long ago would pass for missing, and be done twice."""
    if (deleted := jobs.deleted_until(tx, job)) and first.isoformat() <= deleted:
        kept = dt.date.fromisoformat(deleted) + dt.timedelta(days=1)
        raise Refused(
            f"Housekeeping has deleted runs of job '{job}' up to {deleted}, so --only cannot tell which "
            f"of those days are done. Begin with --from {kept}, or leave --only out to run every day."
        )


def _at_once(call: Call, tx: Transaction, definition: Definition, given: int | None) -> int:
    """By default no more than can work, so that the job's next run finds none of them ahead of it in the queue."""
    job = definition.job
    one_by_one = (
        "in_order: true" if job.in_order else None if job.overlap == "allow" else f"overlap: {job.overlap}"
    )
    if given is None:
        usual = (call.home.settings if call.home else Settings()).work_processes
        return 1 if one_by_one else sum(each.work_processes for each in instances.every(tx)) or usual
    if not 1 <= given <= limits.BACKFILL_RUNS:
        raise BadInput(f"--at-once is a whole number from 1 to {limits.BACKFILL_RUNS:,}, not {given}.")
    if given > 1 and one_by_one:
        raise Refused(
            f"Job '{definition.name}' has '{one_by_one}', so its runs go one at a time. "
            "Leave --at-once out, or give the job 'overlap: allow' without 'in_order'."
        )
    return given
