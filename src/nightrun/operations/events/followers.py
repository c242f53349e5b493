"""The systems that follow this one, for which reorganising keeps what they have yet to fetch."""

import re
from collections.abc import Sequence

from nightrun.model.errors import BadInput, NotFound, Refused
from nightrun.model.follows.messages import EventWait, Follower
from nightrun.operations.call import Call
from nightrun.operations.events.followed import check_waits
from nightrun.operations.operation import Cli, Section, operation
from nightrun.store.administration import audit
from nightrun.store.triggers import followers as stored
from nightrun.timing import wall_clock

_PER_USER = 20
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")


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
