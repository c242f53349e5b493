"""The systems that follow this one: the raises that they have yet to see, which reorganising keeps for them."""

import math
import re
from collections.abc import Sequence
from functools import cache
from zoneinfo import ZoneInfo

from nightrun.model.errors import BadInput, NotFound, Refused
from nightrun.model.event import awaited, check_event
from nightrun.model.follows.messages import MOST_WAITS, EventWait, Followed, Follower, Position
from nightrun.operations import arguments, views
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.operations.polling import polls
from nightrun.store.administration import audit
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.triggers import followers as stored
from nightrun.timing import wall_clock

_PER_USER = 20
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")
_PER_WAIT, _PER_ANSWER = 500, 2000


@operation("viewer", route="POST /events/keep")
def keep_events(call: Call, follower: str, waits: Sequence[EventWait]) -> None:
    """Have reorganising keep the raises that these waits have yet to get, as a system that follows this one does.

    Parameters:
        follower: The name of the system that asks. Its earlier waits are replaced.
        waits: All that it has, each with its position. With none, it is forgotten.
    """
    _check_name(follower)
    check_waits(waits, fewest=0)
    with call.write() as tx:
        if waits and len(stored.names_of(tx, call.user) - {follower}) >= _PER_USER:
            raise Refused(
                f"The user {call.user!r} has {_PER_USER} followers already. "
                "Use another user, or have an admin drop one that is gone: nightrun event forget FOLLOWER"
            )
        stored.replace(tx, call.user, follower, waits)


@operation("viewer", cli=Cli("event followers", Section.START, 100))
def followers(call: Call) -> list[Follower]:
    """List the systems that follow this one's events.

    Example:
        nightrun event followers
    """
    zone = call.zone
    with call.read() as tx:
        return [
            Follower(
                name=each.name,
                user=each.username,
                last_heard=wall_clock.local(each.heard, zone),
                events=sorted({wait.name for wait in each.waits}),
            )
            for each in stored.every(tx)
        ]


@operation("admin", cli=Cli("event forget", Section.START, 110, done="Follower {follower} is forgotten."))
def forget_follower(call: Call, follower: str, *, reason: str | None = None) -> None:
    """Stop keeping events for a system that no longer follows this one.

    Parameters:
        follower: Its name, as `nightrun event followers` shows it.
        reason: Why, for the audit trail.

    Example:
        nightrun event forget app01-3fa2c1-SAPWS
    """
    _check_name(follower)
    with call.write(reason) as tx:
        if not stored.forget(tx, follower):
            raise NotFound(f"There is no follower {follower!r}. To list them: nightrun event followers")
        audit.add(tx, "forget", f"follower {follower}")


def _check_name(follower: str) -> None:
    if not _NAME.fullmatch(follower):
        raise BadInput("A follower's name has up to 200 letters, digits, '.', '-' and '_'.")


@operation("viewer", route="POST /events/followed")
def followed_events(call: Call, waits: Sequence[EventWait], *, timeout: float = 0) -> list[Followed]:
    """The news for many waits at once, as a system that follows this one asks for them.

    Parameters:
        waits: Each with the position that the last answer gave it. One without a position gets its first.
        timeout: How many seconds to wait, if there is no news yet.
    """
    check_waits(waits, fewest=1)
    zone = call.zone
    for _ in polls(timeout):
        with call.read() as tx:
            if news := _new_events(tx, waits, zone):
                break
    return news


def check_waits(waits: Sequence[EventWait], *, fewest: int) -> None:
    if not fewest <= len(waits) <= MOST_WAITS:
        raise BadInput(f"Give from {fewest} to {MOST_WAITS:,} waits, not {len(waits):,}.")
    for wait in waits:
        check_event(wait.name, wait.param)
        if wait.position and not 0 <= wait.position.id < arguments.PAST_NUMBERS:
            raise BadInput("A position's id is that of an event. Send it back as it came.")
        if not (math.isfinite(wait.since) and math.isfinite(wait.position.time if wait.position else 0)):
            raise BadInput("A wait's times are numbers of seconds from 1970.")


def _new_events(tx: Transaction, waits: Sequence[EventWait], zone: ZoneInfo) -> list[Followed]:
    last, newest = events.last_number(tx), cache(lambda: events.newest_own(tx))
    times = events.times(tx, sorted({wait.position.id for wait in waits if wait.position}))
    news, room = [], _PER_ANSWER
    for index, wait in enumerate(waits):
        after, since = 0, 0 if wait.history else wait.since
        position = wait.position
        # A number that is missing below the last was reorganised away, and still holds.
        holds = position and position.id <= last and times.get(position.id, position.time) == position.time
        if position and holds:
            after = position.id
        elif position:  # this system was restored or made anew, and gives its numbers a second time
            since = max(since, math.nextafter(position.time, math.inf))
        key, new_at = awaited(wait.name, wait.param), wait.since if wait.history else 0
        found = events.matching(tx, events.Search(key, after, since=since, new_at=new_at, limit=_PER_WAIT))
        deleted = stored.last_deleted(tx, wait.name, wait.param)
        lost = deleted if deleted and deleted.id > after and deleted.time >= max(since, wait.since) else None
        if holds and not (found or lost):
            continue
        is_all = len(found) < _PER_WAIT
        end = newest() if is_all else found[-1]
        reached = Position(end.id, end.time) if end else Position(0, 0)
        if lost and is_all and lost.id > reached.id:
            reached = lost
        news.append(
            Followed(
                wait=index,
                events=[views.event_view(event, zone) for event in found],
                position=reached,
                time=wall_clock.local(tx.now, zone),
                gap=bool(lost and lost.id <= reached.id),  # told once, by the answer that passes it
            )
        )
        if (room := room - len(found)) <= 0:
            break
    return news
