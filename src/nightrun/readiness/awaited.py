"""The raise that releases a waiting run, if it has come."""

from nightrun.model.event import Event, as_raised, awaited_job
from nightrun.model.job import Definition
from nightrun.model.occurrence import slot_of
from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.readiness.plan import Plan
from nightrun.rules import series
from nightrun.rules.occurrences import deciding
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.work import definitions, runs

_BATCH = 8


def find_event(tx: Transaction, run: RunState, definition: Definition) -> tuple[Event | None, int]:
    """With the number of the last event that is of no use to the run."""
    cursor = run.event_cursor
    while found := events.matching(tx, search(run, definition, cursor)):
        job = jobs.get(tx, run.job) if run.standing else None
        for event in found:
            if job and (end := job.dropped_until(event.id)):
                cursor = end
                break
            if _releases(tx, event, run, definition):
                return event, cursor
            cursor = event.id
    return None, cursor


def search(run: RunState, definition: Definition, cursor: int) -> events.Search:
    """For the next raises that may release it."""
    assert run.awaits
    return events.Search(
        as_raised(run.job, run.awaits),
        cursor,
        since=series.counts_from(definition, run.due),
        before=run.expires,
        # What was new when the job began to wait counts, so that one waiter's commit cannot starve another.
        new_at=definition.anchor if series.takes_history(definition.job.start) else 0,
        limit=_BATCH,
    )


def _releases(tx: Transaction, event: Event, run: RunState, definition: Definition) -> bool:
    if event.path:
        return event.run in (None, run.id)
    if event.no_deliver and run.due is not None and not run.no_deliver:
        return False  # only a run without a time of its own can join in a rehearsal
    after = definition.job.followed
    if event.outcome == "skipped" and not after:
        return False
    if after and after.when in ("finished", "not_failed") and _was_bypassed_meanwhile(tx, event, run):
        return False
    if after and after.when == "finished" and event.outcome == "failed":
        cause = runs.get(tx, event.run or 0)
        return not (cause and series.has_stand_in(cause, definitions.get(tx, cause.definition)))
    return not after or after.when != "failed" or event.outcome == "failed" or _leads_to_join(tx, run.job)


def _leads_to_join(tx: Transaction, handler: str) -> bool:
    """A handler that is not needed gets a skipped run only if a job further down falls due by that."""
    level, seen = {handler}, set[str]()
    while level:
        seen |= level
        ends = [awaited_job(job, when) for job in sorted(level) for when in ("started", "ended")]
        above, level = level, set()
        for run in runs.awaiting(tx, ends):
            after = definitions.get(tx, run.definition).job.followed
            if after and after.job in above and run.job not in seen:
                if after.when == "not_failed":
                    return True
                level.add(run.job)
    return False


def _was_bypassed_meanwhile(tx: Transaction, event: Event, run: RunState) -> bool:
    """Whether the follower's night was settled by hand while that of its predecessor was not done yet."""
    cause = runs.get(tx, event.run) if event.run else None
    if not (cause and (cause.by_hand or cause.repeats) and (slot := slot_of(cause))):
        return False
    plan = Plan(tx, releasing=True)
    own = [each for each in plan.runs_of(run.job, slot) if each.ended]
    if not (own and (last := deciding(own)).bypassed and last.status == Status.FINISHED):
        return False
    earlier = (each for each in plan.runs_of(cause.job, slot) if each.id < cause.id)
    return all(each.status != Status.FINISHED for each in earlier)
