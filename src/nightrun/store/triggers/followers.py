"""The systems that follow this one's events, and which raises were deleted that one may yet ask for."""

from collections.abc import Sequence

from msgspec import Struct, json

from nightrun.model.event import Event
from nightrun.model.follows.messages import EventWait, Position
from nightrun.store.transaction import Transaction


class FollowerRow(Struct):
    username: str
    name: str
    heard: float
    waits: list[EventWait]


def every(tx: Transaction) -> list[FollowerRow]:
    found = tx.rows("SELECT username, name, heard, waits FROM followers ORDER BY username, name")
    return [
        FollowerRow(user, name, at, json.decode(waits, type=list[EventWait]))
        for user, name, at, waits in found
    ]


def names_of(tx: Transaction, username: str) -> set[str]:
    return {name for (name,) in tx.rows("SELECT name FROM followers WHERE username = ?", (username,))}


def replace(tx: Transaction, username: str, name: str, waits: Sequence[EventWait]) -> None:
    tx.write("DELETE FROM followers WHERE username = ? AND name = ?", (username, name))
    if waits:
        values = (username, name, tx.now, json.encode(waits).decode())
        tx.write("INSERT INTO followers VALUES (?, ?, ?, ?)", values)


def forget(tx: Transaction, name: str) -> bool:
    return bool(tx.rows("DELETE FROM followers WHERE name = ? RETURNING 1", (name,)))


def own_name(tx: Transaction, proposal: str) -> str:
    """What this system calls itself to those that it follows. The first proposal stands."""
    tx.write("UPDATE system SET follower = ? WHERE follower IS NULL", (proposal,))
    return str(tx.rows("SELECT follower FROM system")[0][0])


def note_deleted(tx: Transaction, deleted: Sequence[Event]) -> None:
    """Keep the last of each name and parameter. Give them oldest first."""
    last = {(each.name, each.param or ""): (each.id, each.time) for each in deleted if not each.source}
    tx.write_many(
        "INSERT INTO events_deleted VALUES (?, ?, ?, ?) ON CONFLICT (name, param) "
        "DO UPDATE SET event = excluded.event, time = excluded.time WHERE excluded.event > events_deleted.event",
        [(*key, *position) for key, position in last.items()],
    )


def last_deleted(tx: Transaction, name: str, param: str | None) -> Position | None:
    test = "AND param = ?" if param else "ORDER BY event DESC LIMIT 1"
    sql = f"SELECT event, time FROM events_deleted WHERE name = ? {test}"
    found = tx.rows(sql, (name, param) if param else (name,))
    return Position(*found[0]) if found else None


def forget_deleted(tx: Transaction, before: float) -> None:
    tx.write("DELETE FROM events_deleted WHERE time < ?", (before,))
