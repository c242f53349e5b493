"""What passes between a system and one whose events it follows. Times are by the clock of the one followed."""

import datetime as dt

from msgspec import Struct

from nightrun.model.run import RaisedEvent

MOST_WAITS = 5000


class Position(Struct, frozen=True, forbid_unknown_fields=True):
    """The last event that a wait has dealt with. Its time tells whether the number still means that event."""

    id: int
    time: float


class EventWait(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    param: str | None = None
    since: float  # when the wait began, in seconds from 1970
    history: bool = False  # earlier raises count too, unless they had been committed by then
    position: Position | None = None


class Followed(Struct, kw_only=True):
    wait: int  # its index in the request
    events: list[RaisedEvent]  # oldest first
    position: Position
    time: dt.datetime  # of the answer
    gap: bool = False  # raises that the wait had yet to get have been deleted


class Follower(Struct, kw_only=True):
    name: str
    user: str
    last_heard: dt.datetime
    events: list[str]
