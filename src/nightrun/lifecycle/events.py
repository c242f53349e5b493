"""Raise events, and let a waiting run take the one that releases it."""

from collections.abc import Sequence

from msgspec import structs
from msgspec.json import decode, encode

from nightrun.lifecycle import deadlines
from nightrun.model.event import (
    END_OF_JOB,
    START_OF_JOB,
    SYSTEM_EVENTS,
    Event,
    EventProfile,
    as_raised,
    awaited,
    awaited_job,
)
from nightrun.model.follows.sap_options import LOCAL, followed_by
from nightrun.model.job import EVENT_PROFILES, Definition
from nightrun.model.occurrence import slot_of
from nightrun.model.run import FAILURES, Reason
from nightrun.model.state import RunState
from nightrun.model.wildcards import matches
from nightrun.readiness.awaited import find_event
from nightrun.readiness.plan import Plan
from nightrun.rules import outcome, series
from nightrun.store.applied import catalog
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events, watches
from nightrun.store.work import definitions, occurrences, queue, runs


def raise_event(tx: Transaction, name: str, param: str | None = None) -> None:
    event = Event(0, name, param, tx.now, tx.user)
    if not _history_keeps(tx, event):
        event.unlisted, event.committed = True, tx.now
    waiting = runs.awaiting(tx, sorted(_names([event])))
    event.unawaited = not waiting and name not in SYSTEM_EVENTS
    events.add(tx, [event])
    queue.wake(tx, waiting)


def _history_keeps(tx: Transaction, event: Event) -> bool:
    profiles = (decode(entry.body, type=EventProfile) for entry in catalog.entries(tx, [EVENT_PROFILES]))
    criteria = [each for profile in profiles if profile.active for each in profile.criteria]
    return not criteria or any(
        matches(event.name, each.name) and matches(event.param or "", each.param) for each in criteria
    )


def bring(tx: Transaction, job: str, awaits: str, found: Sequence[Event]) -> None:
    """Raise for one job alone what a watcher has found: files, or another system's events."""
    if not found:
        return
    for event in found:
        event.source, event.name, event.unlisted = event.name, as_raised(job, awaits), True
    events.add(tx, found)
    takers = [event.run for event in found if event.path and event.run]  # a file is found for one run
    waiting = runs.load(tx, takers) if takers else runs.awaiting(tx, [awaits])
    queue.wake(tx, [run for run in waiting if run.job == job])


def announce(tx: Transaction, changed: Sequence[RunState]) -> None:
    """Tell the successors of saved jobs that these runs have started or ended."""
    if not changed:
        return
    news = [
        news_of(tx, run)
        for run in changed
        if not run.alone and (run.reason is None or run.reason in FAILURES or _is_news_of_skip(tx, run))
    ]
    news += [
        structs.replace(event, name=START_OF_JOB)  # those that follow its start are skipped with it
        for event in news
        if event.outcome == "skipped" and not any(run.id == event.run and run.started for run in changed)
    ]
    events.add(tx, news)
    raised = _names(news)
    # A run that waits for an occurrence cares for every change, also one that raises no event.
    either = {awaited_job(run.job, when) for run in changed for when in ("started", "ended")}
    waiting = runs.awaiting(tx, sorted(raised | either))
    queue.wake(
        tx, [run for run in waiting if (run.not_before or 0) <= tx.now and (run.due or run.awaits in raised)]
    )


def announce_start(tx: Transaction, without_work: Sequence[RunState]) -> None:
    """Of runs that finish without starting, unless a try that failed has set their followers going."""
    for run in without_work:
        is_first = not (run.origin and any(each.started for each in runs.lineage(tx, run)))
        if is_first and definitions.get(tx, run.definition).is_job:
            announce(tx, [run])


def _is_news_of_skip(tx: Transaction, run: RunState) -> bool:
    """A further run that is skipped says nothing where the occurrence stays finished, or failed."""
    if not (run.unneeded and (run.by_hand or run.repeats)):
        return bool(run.unneeded)
    found = Plan(tx).of(run)
    return not (found and found.own_run and found.own_run.ended and not found.own_run.unneeded)


def news_of(tx: Transaction, run: RunState) -> Event:
    time = run.ended or run.started or tx.now
    event = Event(0, END_OF_JOB, run.job, time, tx.user, run.id, "finished", run.due, run.date)
    event.no_deliver = bool(run.no_deliver)
    if run.ended is None:
        event.name, event.outcome = START_OF_JOB, "started"
    elif run.reason:
        event.outcome = "skipped" if run.unneeded else "failed"
    return event


def _names(raised: Sequence[Event]) -> set[str]:
    return {awaited(event.name, param) for event in raised for param in (None, event.param)}


def take(tx: Transaction, run: RunState, definition: Definition) -> None:
    """Consume the event that the run waits for, if it has come. A failed or skipped predecessor sets its `stop`."""
    start = definition.job.start
    after = definition.job.followed
    event, run.event_cursor = find_event(tx, run, definition)
    if event is None:
        return
    event.name = event.source or event.name
    if event.to_commit and run.awaits:
        if (workstation := followed_by(run.awaits).workstation) == LOCAL:
            events.commit(tx, event.name, numbers=[event.to_commit])
        else:
            watches.owe_commit(tx, workstation, event.name, event.to_commit)
    elif start and start.on_event and start.on_event.commit:
        events.commit(tx, event.name, numbers=[event.id])
        event.committed = event.committed or tx.now
    run.awaits, run.expires, run.event_cursor, run.event = None, None, event.id, encode(event).decode()
    if run.due is None:
        run.due, run.no_deliver = event.due or event.time, run.no_deliver or event.no_deliver
        run.date = event.date or series.day_of(run.due, definition)
        if definition.is_job and not run.no_deliver:
            _join_occurrence(tx, run, runs.get(tx, event.run) if after and event.run else None)
        deadlines.count_from_release(tx, run, definition, event.time)
    ending = after and outcome.follower_ending(event, after.when)
    if after and definition.job.matched and not (ending and ending[0] == Reason.PREDECESSOR):
        run.awaits = awaited_job(definition.job.matched[0].job)  # also if it is to be skipped: they may fail
    elif ending:
        run.stop, run.message = ending
        run.unneeded = run.stop == Reason.SKIPPED
    elif definition.is_job:
        run.awaits = series.awaits_turn(definition)


def _join_occurrence(tx: Transaction, run: RunState, followed: RunState | None) -> None:
    """A follower's run is for the occurrence of the run that it follows. Any other is one of its own."""
    if followed is None or followed.for_due is None:
        assert run.due
        assert run.date
        run.for_due, run.for_date = Plan(tx).new_slot(run.job, run.due, run.date)
        return
    if (followed.by_hand or followed.repeats) and (slot := slot_of(followed)):
        earlier = occurrences.runs_between(tx, [run.job], slot.due, slot.due)
        run.repeats = min((runs.first_try(each) for each in earlier if slot_of(each) == slot), default=None)
    run.for_due, run.for_date = followed.for_due, followed.for_date
