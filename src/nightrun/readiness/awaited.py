"""The raise that releases a waiting run, if it has come."""

from msgspec.json import decode

from nightrun.model.event import Event, as_raised
from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.rules import series
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.work import definitions, runs
from nightrun.timing.series import just_before

_BATCH = 8
_EARLIER_RUNS = 20


def find_event(tx: Transaction, run: RunState, definition: Definition) -> tuple[Event | None, int]:
    """With the number of the last event that is of no use to the run."""
    assert run.awaits
    start, cursor = definition.job.start, run.event_cursor
    after = start.predecessor if start else None
    since = series.counts_from(definition, run.due)
    # With a time, what counts is how the predecessor stands by then, not each of its ends.
    latest = bool(start and start.timed and after)
    below, passed_over = 2**62, 0
    while found := events.matching(
        tx,
        as_raised(run.job, run.awaits),
        cursor,
        since=since,
        before=run.expires,
        # What was new when the job began to wait counts, so that one waiter's commit cannot starve another.
        new_at=definition.anchor if series.takes_history(start) else 0,
        newest_first=latest,
        below=below,
        limit=1 if latest else _BATCH,
    ):
        job = jobs.get(tx, run.job) if run.standing else None
        for event in found:
            if job and (end := job.dropped_until(event.id)):
                cursor = end
                break
            if latest and is_for_another_day(tx, event, run, definition):
                below, passed_over = event.id, passed_over or event.id
                break
            is_anothers = event.path and event.run not in (None, run.id)
            if not is_anothers and (not after or after.when != "failed" or event.outcome == "failed"):
                return event, cursor
            cursor = event.id
    return None, max(cursor, passed_over)


def is_for_another_day(tx: Transaction, event: Event, run: RunState, definition: Definition) -> bool:
    """Whether the event tells of work that someone has run again, or ahead, for a time other than this run's.

    A predecessor that merely took long or started late always counts.
    """
    start = definition.job.start
    if not (start and start.timed and run.due and run.date and event.due and event.date):
        return False
    is_old = event.due < series.since_before(start, run.due)
    if not (is_old or (event.date > run.date and event.due > event.time)):
        return False
    first, restarted = _first_cause(tx, event)
    dated = bool(first and first.by_hand and first.due != first.fell_due)
    if not (first and (dated or restarted)):
        return False
    cause = definitions.get(tx, first.definition)
    has_times = bool(cause.job.start and cause.job.start.timed)
    # Without times or an event of its own, nothing says that the day that someone named is the latest.
    if not is_old or (dated and not (event.due >= definition.anchor and (has_times or first.event))):
        return dated
    # Work that is done again serves the time that it would have served at first, and no later one.
    return bool(
        next(series.recurrence(definition).known(just_before(event.due)), run.due) < run.due
        or (has_times and any(series.recurrence(cause).known(event.due, just_before(run.due))))
        or (event.date != run.date and _was_followed(tx, event, run))
    )


def _was_followed(tx: Transaction, event: Event, run: RunState) -> bool:
    """Whether an earlier due time of the run's job has taken an end for the same due time as this event's."""
    taken = (decode(each.event, type=Event) for each in runs.before(tx, run, _EARLIER_RUNS) if each.event)
    return any((each.param, each.due) == (event.param, event.due) for each in taken)


def _first_cause(tx: Transaction, event: Event) -> tuple[RunState | None, bool]:
    """The run from which the event's due time was handed down, and whether a restart lay on the way."""
    run, restarted = runs.get(tx, event.run or 0), False
    while run:
        if run.origin:
            run, restarted = runs.get(tx, run.origin), True
            continue
        trigger = decode(run.event, type=Event) if run.event and not run.by_hand else None
        if not (trigger and trigger.outcome and trigger.due == run.due):
            break
        run = runs.get(tx, trigger.run or 0)
    return run, restarted
