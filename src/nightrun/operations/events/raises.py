"""Raise, list, commit and reorganise events."""

from collections.abc import Iterable, Sequence

from msgspec import structs
from msgspec.json import decode

from nightrun.lifecycle import events as raising
from nightrun.model.errors import BadInput
from nightrun.model.event import (
    END_OF_JOB,
    START_OF_JOB,
    SYSTEM_EVENTS,
    DefinedEvent,
    Event,
    EventDefinition,
    EventMark,
    awaited,
    check_event,
    is_watched,
)
from nightrun.model.job import EVENTS
from nightrun.model.run import RaisedEvent
from nightrun.model.wildcards import finds, is_plain
from nightrun.operations import arguments, views
from nightrun.operations.arguments import Moment
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.operations.polling import polls
from nightrun.retention.needed_events import NeededEvents
from nightrun.rules.access_inputs import awaited_events
from nightrun.store.administration import audit, clock
from nightrun.store.applied import catalog, jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events as stored
from nightrun.store.triggers import followers
from nightrun.store.work import definitions, runs
from nightrun.timing import durations, wall_clock

_BATCH = 2000
_GAP_SECONDS = 400 * 86400  # beyond the retention, for which a follower can be told that it has lost raises


@operation(
    "operator",
    route="POST /events",
    patterns="arguments",
    check="check_raise",
    cli=Cli("event raise", Section.START, 50, done="Event {name} is raised."),
)
def raise_event(call: Call, name: str, param: str | None = None, *, reason: str | None = None) -> None:
    """Raise an event. It is kept, so it also counts if no instance is running.

    Parameters:
        name: The event's name, of up to 32 characters.
        param: Its parameter, of up to 64 characters.
        reason: Why, for the audit trail.

    Example:
        nightrun event raise STOCK_READY plant-1000
    """
    check_event(name, param)
    if name in SYSTEM_EVENTS:
        raise BadInput(f"Only nightrun raises {name}. To start a job that waits for it: nightrun start JOB")
    with call.write(reason) as tx:
        raising.raise_event(tx, name, param or None)
        audit.add(tx, "raise", f"event {name} {param or ''}".strip())


@operation("viewer", patterns="filter", cli=Cli("event list", Section.START, 60))
def events(
    call: Call, name: str | None = None, *, before: int | None = None, limit: int = 50
) -> list[RaisedEvent]:
    """List the event history, newest first. START_OF_JOB and END_OF_JOB show only when named.

    Parameters:
        name: Only this event; * and ? are wild.
        before: The id of the last raise of a page, for the next page.
        limit: At most this many.

    Example:
        nightrun event list STOCK_READY
    """
    zone = call.zone
    with call.read() as tx:
        name, limit = arguments.text(name), arguments.limit(limit)
        below = arguments.PAST_NUMBERS if before is None else arguments.after(before)
        if tx.jobs:
            own = _of_own_jobs(tx, name if name and is_plain(name) else None, None)
            found = _merged(
                stored.matching(
                    tx,
                    stored.Search(awaited(*each), listed=True, newest_first=True, below=below, limit=limit),
                )
                for each in own
                if not name or finds(each[0], name)
            )
            found = found[::-1][:limit]
        else:
            found = stored.recent(tx, name, below, limit)
        unawaited = _still_unawaited(tx, [event for event in found if event.unawaited])
    return [
        structs.replace(views.event_view(event, zone), unawaited=event.id in unawaited) for event in found
    ]


@operation("viewer", route="GET /events/next", patterns="filter")
def next_events(
    call: Call,
    name: str | None = None,
    param: str | None = None,
    *,
    after: int = 0,
    since: Moment | None = None,
    history: bool = False,
    limit: int = 50,
    timeout: float = 0,
) -> list[RaisedEvent]:
    """The events that follow one, oldest first. None are left out if `after` is the last id that was seen.

    Parameters:
        name: Only this event.
        param: Only raises of it with this parameter.
        after: Only events with a higher id.
        since: Only events raised from this time on.
        history: Earlier ones too, unless they had been committed by `since`.
        limit: At most this many.
        timeout: How many seconds to wait, if there is none yet.
    """
    if param and not name:
        raise BadInput("A parameter belongs to an event. Give its name too.")
    if history and since is None:
        raise BadInput("'history' needs 'since': the time at which the wait began.")
    if name and is_watched(name):
        return []
    zone, after, limit = call.zone, arguments.after(after), arguments.limit(limit)
    for _ in polls(timeout):
        with call.read() as tx:
            wanted = arguments.text(name), arguments.text(param)
            seen = _of_own_jobs(tx, *wanted) if tx.jobs else [wanted]
            began = 0 if since is None else arguments.instant(since, zone, tx.now, past=True)
            pages = (stored.following(tx, *each, after, limit, began, history) for each in seen)
            found = _merged(pages)[:limit]
        if found:
            break
    return [views.event_view(event, zone) for event in found]


@operation("viewer", route="GET /events/mark", patterns="no job")
def event_mark(call: Call) -> EventMark:
    """The id of the latest event, and the time here. Whoever is to wait for an event begins with this."""
    zone = call.zone
    with call.read() as tx:
        return EventMark(last=stored.last_number(tx), time=wall_clock.local(tx.now, zone))


@operation("viewer", cli=Cli("event definitions", Section.START, 70))
def event_definitions(call: Call) -> list[DefinedEvent]:
    """List the events that job files describe. An event needs no definition to be raised.

    Example:
        nightrun event definitions
    """
    zone, defined = call.zone, []
    with call.read() as tx:
        for entry in catalog.entries(tx, [EVENTS]):
            times = [each.time for each in stored.matching(tx, stored.Search(entry.name, newest_first=True))]
            defined.append(
                DefinedEvent(
                    name=entry.name,
                    description=decode(entry.body, type=EventDefinition).description,
                    last_raised=wall_clock.local(times[0], zone) if times else None,
                )
            )
    return defined


@operation(
    "operator",
    route="POST /events/commit",
    cli=Cli("event commit", Section.START, 80, layout="system:committed", spellings={"ids": "--id"}),
)
def commit_events(
    call: Call, name: str, param: str | None = None, *, ids: Sequence[int] = (), reason: str | None = None
) -> int:
    """Commit an event's raises, so that they count for nobody who begins to wait later. Gives how many were new.

    Parameters:
        name: The event's name.
        param: Only raises with this parameter. Without it, all of them.
        ids: Only the raises with these ids.
        reason: Why, for the audit trail.

    Example:
        nightrun event commit STOCK_READY plant-1000
    """
    check_event(name, param)
    if param == "":
        raise BadInput("The parameter is empty. Leave it out to commit the raises with any parameter.")
    if len(ids) > _BATCH or not all(0 < number < arguments.PAST_NUMBERS for number in ids):
        raise BadInput(f"Give at most {_BATCH:,} ids, as `nightrun event list` shows them.")
    with call.write(reason) as tx:
        count = stored.commit(tx, name, param, ids)
        if count:
            audit.add(tx, "commit", f"event {name} {param or ''}".strip())
    return count


@operation("admin", cli=Cli("event reorganise", Section.START, 90, layout="system:removed"))
def reorganise_events(call: Call, *, older_than: str = "30d", reason: str | None = None) -> int:
    """Delete old events, but none that a job, a waiting run, a member or a follower has yet to see. Gives how many.

    Parameters:
        older_than: Keep this much.
        reason: Why, for the audit trail.

    Example:
        nightrun event reorganise --older-than 90d
    """
    seconds = durations.seconds(older_than)
    with call.read() as tx:
        needed, newest = NeededEvents(tx), stored.last_number(tx)
        cutoff = clock.read(tx).ago(seconds, tx.now)
    after = removed = 0
    while after < newest:
        with call.read() as tx:
            page = stored.page(tx, after, _BATCH)
        old = [event for event in page if event.time < cutoff]
        if not old:
            break
        # The newest stays, or SQLite would use its number again.
        if going := [event for event in old if event.id < newest and event not in needed]:
            with call.write(reason) as tx:
                stored.remove(tx, [event.id for event in going])
                followers.note_deleted(tx, going)
        after, removed = page[-1].id, removed + len(going)
    if removed:
        with call.append(reason) as tx:
            followers.forget_deleted(tx, cutoff - _GAP_SECONDS)
            audit.add(tx, "reorganise", f"{removed:,} events older than {older_than}")
    return removed


def _of_own_jobs(tx: Transaction, name: str | None, param: str | None) -> set[tuple[str, str | None]]:
    """The names and parameters for a user with job patterns: what those jobs wait for, their starts and ends."""
    own = jobs.seen(tx)
    if name in (START_OF_JOB, END_OF_JOB):
        return {(name, job) for job in own if param in (None, job)}
    waits = (each for job in own.values() for each in awaited_events(definitions.get(tx, job.definition).job))
    return {
        (each.name, each.param or param)
        for each in waits
        if name in (None, each.name) and each.name not in (START_OF_JOB, END_OF_JOB)
        if param is None or each.param in (None, param)
    }


def _still_unawaited(tx: Transaction, found: Sequence[Event]) -> set[int]:
    """The numbers of those that no run, saved job or follower waits for now."""
    if not found:
        return set()
    keys = {event.id: {event.name, awaited(event.name, event.param)} for event in found}
    saved = definitions.of_jobs(tx, jobs.every(tx).values()).values()
    waited_for = {
        *(run.awaits for run in runs.awaiting(tx, sorted({key for own in keys.values() for key in own}))),
        *(awaited(each.name, each.param) for definition in saved for each in awaited_events(definition.job)),
        *(awaited(wait.name, wait.param) for follower in followers.every(tx) for wait in follower.waits),
    }
    return {number for number, own in keys.items() if own.isdisjoint(waited_for)}


def _merged(lists: Iterable[list[Event]]) -> list[Event]:
    """Each event once, oldest first."""
    by_number = {event.id: event for events in lists for event in events}
    return [by_number[number] for number in sorted(by_number)]
