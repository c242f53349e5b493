"""Raise events, and let a waiting run take the one that releases it."""

from collections.abc import Sequence

from msgspec.json import decode, encode

from nightrun.lifecycle import deadlines
from nightrun.model.event import END_OF_JOB, START_OF_JOB, Event, EventProfile, as_raised, awaited
from nightrun.model.follows.sap_options import LOCAL, followed_by
from nightrun.model.job import EVENT_PROFILES, Definition
from nightrun.model.run import FAILURES, Reason
from nightrun.model.state import RunState
from nightrun.model.wildcards import matches
from nightrun.readiness.awaited import find_event
from nightrun.rules import series
from nightrun.store.applied import catalog
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events, watches
from nightrun.store.work import edges, queue, runs


def raise_event(tx: Transaction, name: str, param: str | None = None) -> None:
    event = Event(0, name, param, tx.now, tx.user)
    if not _history_keeps(tx, event):
        event.unlisted, event.committed = True, tx.now
    _raise(tx, [event])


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
    queue.wake(tx, [run for run in runs.awaiting(tx, [awaits]) if run.job == job])


def announce(tx: Transaction, changed: Sequence[RunState]) -> None:
    """Tell the successors of saved jobs that these runs have started or ended."""
    news = []
    for run in changed:
        event = Event(0, END_OF_JOB, run.job, tx.now, tx.user, run.id, "finished", run.due, run.date)
        event.no_deliver = run.no_deliver
        if run.ended is None:
            event.name, event.outcome = START_OF_JOB, "started"
        elif run.reason:
            event.outcome = "failed"
        if not run.alone and (run.reason is None or run.reason in FAILURES):
            news.append(event)
    _raise(tx, news)


def _raise(tx: Transaction, raised: Sequence[Event]) -> None:
    if raised:
        events.add(tx, raised)
        names = {awaited(event.name, param) for event in raised for param in (None, event.param)}
        queue.wake(tx, runs.awaiting(tx, sorted(names)))


def take(tx: Transaction, run: RunState, definition: Definition) -> None:
    """Consume the event that the run waits for, if it has come. A failed predecessor sets its `stop`."""
    start = definition.job.start
    after = start and start.predecessor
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
    timed = run.due is not None
    if not timed:
        run.due, run.no_deliver = event.due or event.time, run.no_deliver or event.no_deliver
        run.date = event.date or series.day_of(run.due, definition)
        deadlines.count_from_release(tx, run, definition, event.time)
    if after and after.when == "finished" and event.outcome == "failed":
        run.stop, run.message = Reason.PREDECESSOR, f"It needed run {event.run} ({after.job}) to finish."
        if timed and event.run:
            # The job's next run waits for its own time, so a restart has to take this one up.
            edges.add(tx, [edges.Edge(event.run, run.id, "finished")])
