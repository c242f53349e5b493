"""New runs: submitted, started by hand, or the next of a job."""

import datetime as dt
from collections.abc import Sequence

from nightrun.lifecycle import children, deadlines, edges, outbox
from nightrun.model.engine import queue_name
from nightrun.model.event import FILE
from nightrun.model.job import Definition
from nightrun.model.occurrence import Slot, after_all_at
from nightrun.model.run import Status
from nightrun.model.state import ANYWHERE, RunState
from nightrun.readiness import dates
from nightrun.readiness.plan import Plan
from nightrun.rules import blockers, file_starts, needed_event, series
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.work import definitions, runs
from nightrun.store.work.definitions import Copy


def blank(tx: Transaction, copy: Copy, user: str | None = None) -> RunState:
    """A run that is not stored yet and waits for nothing."""
    job = copy.definition.job
    owner = job.user or user or tx.user
    return RunState(
        0, copy.definition.name, copy.id, job.job_class or "C", owner, tx.now, target=job.target or ANYWHERE
    )


def child_of(tx: Transaction, parent: RunState, copy: Copy) -> RunState:
    run, job = blank(tx, copy, parent.username), copy.definition.job
    run.parent, run.due, run.date = parent.id, parent.due, parent.date
    run.no_deliver = parent.no_deliver
    run.job_class, run.target = job.job_class or parent.job_class, job.target or parent.target
    return run


def target_by_hand(tx: Transaction, parent: RunState) -> str | None:
    """`start --target` beats the target of a member or a sub-job, as it beats a job's."""
    top = [parent, *runs.ancestors(tx, parent)][-1]
    return None if top.target == (definitions.get(tx, top.definition).job.target or ANYWHERE) else top.target


def ready(
    tx: Transaction, like: RunState, copy: Copy, params: Sequence[str], *, last: bool = False
) -> list[int]:
    """Runs that have no condition and need no lock go straight to the queue. `last`: only the commit follows."""
    like.status = Status.READY
    like.queue = queue_name(like.target, copy.definition.job.named_engine(like.step))
    like.fell_due = like.queued = tx.now
    like.due, like.date = like.due or tx.now, like.date or series.day_of(tx.now, copy.definition)
    if last and len(params) == 1 and not like.parent:
        return [runs.insert_last(tx, like, params[0])]
    return _insert(tx, like, params)


def released(
    tx: Transaction, like: RunState, params: Sequence[str], needs: Sequence[edges.Need] = ()
) -> list[int]:
    """Runs that the rules have to look at."""
    prepare(tx, like, needs)
    numbers = _insert(tx, like, params)
    edges.link(tx, [(number, needs) for number in numbers])
    return numbers


def prepare(tx: Transaction, run: RunState, needs: Sequence[edges.Need]) -> None:
    """Have a released run that is not stored yet wait for its predecessors, and be woken when it should."""
    edges.count(run, needs)
    later = run.predecessors or (run.not_before or 0) > tx.now
    run.wake_at = blockers.next_look(run, tx.now) if later and not run.stop else tx.now


def by_hand(tx: Transaction, like: RunState, copy: Copy) -> int:
    """Start a saved job. If it has no condition, its scheduled run is the one that starts."""
    definition = copy.definition
    _set_by_hand(tx, like, definition)
    is_now = not (definition.job.has_condition or like.not_before)
    scheduled = runs.standing(tx, [like.job]).get(like.job) if is_now else None
    if scheduled is None or scheduled.held or scheduled.status != Status.SCHEDULED:
        return released(tx, like, [like.params])[0]
    scheduled.status, scheduled.standing, scheduled.wake_at = like.status, False, tx.now
    scheduled.username, scheduled.params, scheduled.target = like.username, like.params, like.target
    scheduled.due, scheduled.date, scheduled.by_hand = like.due, like.date, like.by_hand
    scheduled.alone, scheduled.no_deliver = like.alone, like.no_deliver
    scheduled.for_due, scheduled.for_date, scheduled.awaits = like.for_due, like.for_date, like.awaits
    scheduled.backfill_at_once, scheduled.stops_backfill = like.backfill_at_once, like.stops_backfill
    return scheduled.id


def await_needed_file(tx: Transaction, run: RunState, definition: Definition) -> None:
    """A run by hand that reads its file takes that of its date. Where no date tells which, it is refused."""
    if run.awaits != FILE and definition.is_job and needed_event.is_lacking(run, definition):
        if not file_starts.names_day(definition.job):
            raise needed_event.refusal(run, definition, tx.now)
        run.awaits, run.event_cursor = FILE, events.last_number(tx)


def backfill(tx: Transaction, new: Sequence[RunState], copy: Copy) -> list[RunState]:
    """As `by_hand` for each. Only the first can be the scheduled run, so the others are stored together."""
    first, *others = new
    made = runs.load(tx, [by_hand(tx, first, copy)])
    for run in others:
        _set_by_hand(tx, run, copy.definition)
        prepare(tx, run, ())
    return made + (runs.add(tx, *others) if others else [])


def _set_by_hand(tx: Transaction, run: RunState, definition: Definition) -> None:
    run.due = run.due or run.not_before or tx.now
    run.date = run.date or series.day_of(run.due, definition)
    await_needed_file(tx, run, definition)
    if not run.no_deliver:
        run.awaits = run.awaits or series.awaits_turn(definition)
    if run.for_due is None and run.not_before is None:
        count_as_extra(tx, run, definition)


def set_slot(plan: Plan, run: RunState, definition: Definition, slot: Slot) -> None:
    """Make a run that is started by hand one of that occurrence, with that day's file or event."""
    run.due, run.date = slot
    if not run.no_deliver:
        run.for_due, run.for_date = slot
    if not (definition.job.start and definition.job.start.has_event):
        return
    run.event = next((each.event for each in plan.runs_of(run.job, slot) if each.event), None)
    if file_starts.names_day(definition.job):
        # Of a day's several files, each occurrence has its own.
        if run.event and dates.slots_on(plan, definition, dt.date.fromisoformat(slot.date))[1:]:
            return
        run.event, run.awaits, run.event_cursor = None, FILE, events.last_number(plan.tx)


def count_as_extra(tx: Transaction, run: RunState, definition: Definition) -> None:
    """A start for no named day counts for the latest occurrence, or for a job without times is one of its own."""
    plan = Plan(tx)
    if not run.no_deliver and (run.for_due is None or plan.timed_head(run.job)):
        due = min(run.due or tx.now, tx.now)
        run.for_due, run.for_date = plan.slot_for_extra(
            run.job, due, run.date or series.day_of(due, definition)
        )


def set_disabled(run: RunState) -> None:
    """A disabled job's times are no occurrences."""
    run.status, run.wake_at, run.deadline = Status.SCHEDULED, None, None
    run.for_due = run.for_date = None


def standing(
    tx: Transaction, copy: Copy, user: str, *, after: Slot, cursor: int, disabled: bool, accepted: float = 0
) -> None:
    """A job's next run, if it has one. A due time up to `accepted` has passed, and is not to count as missed."""
    run = planned(tx, copy, user, after=after, cursor=cursor, disabled=disabled, accepted=accepted)
    deadlines.expect(tx, add_standing(tx, [run]))


def planned(
    tx: Transaction, copy: Copy, user: str, *, after: Slot, cursor: int, disabled: bool, accepted: float = 0
) -> RunState | None:
    """The same, but not stored yet."""
    run = blank(tx, copy, user)
    run.standing, run.event_cursor = True, cursor
    if not series.plan(run, copy.definition, after, tx.now):
        return None
    if disabled:
        set_disabled(run)
    elif run.due and run.due <= accepted:
        run.not_before = None
    return run


def add_standing(tx: Transaction, new: Sequence[RunState | None]) -> list[RunState]:
    """Store what `planned` gave. `deadlines.expect` is to follow."""
    added = runs.add(tx, *filter(None, new)) if any(new) else []
    for run in added:
        outbox.note_plan(tx, run)
    return added


def following(tx: Transaction, run: RunState, after: float | None = None, *, due: bool = False) -> None:
    """Carry a series on from a run that has stopped being its job's next."""
    job = jobs.get(tx, run.job)
    if job is None:
        return
    copy = definitions.load(tx, job.definition)
    if copy.definition.job.has_condition:
        slot = after_all_at(after) if after else series.used_up(run, copy.definition, tx.now)
        # A start that shares this run's due time was as much in time as this one.
        accepted = tx.now if due else min(run.due or 0, tx.now) if run.not_before is None else 0
        standing(
            tx,
            copy,
            run.username,
            after=slot,
            cursor=run.event_cursor,
            disabled=job.disabled,
            accepted=accepted,
        )
        deadlines.pass_on(tx, run)


def _insert(tx: Transaction, like: RunState, params: Sequence[str]) -> list[int]:
    numbers = runs.insert(tx, like, params)
    if like.parent:
        children.count_in(runs.load(tx, [like.parent])[0], numbers)
    return numbers
