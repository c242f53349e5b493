"""The mail, prints and alerts that have yet to leave, and those that have left."""

import os
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from nightrun.model.outbox import UNDELIVERED, Envelope, Kind, Lane, OutboxRow, Stage
from nightrun.store import statements
from nightrun.store.transaction import Query, Transaction

_FIELDS = OutboxRow.__struct_fields__
_COLUMNS = ", ".join(_FIELDS)
_INSERT = statements.insert("outbox", [*_FIELDS[1:], "document"])
_values = attrgetter(*_FIELDS[1:])
_SAVED = ("status", "envelope", "token", "next_try", "failures", "ended", "error")
_SAVE = f"UPDATE outbox SET {', '.join(f'{name} = ?' for name in _SAVED)} WHERE id = ? AND attempts = ?"
_saved_values = attrgetter(*_SAVED, "id", "attempts")
_OF_RUN = (
    "run IN (WITH RECURSIVE family (id) AS (SELECT CAST(? AS BIGINT) UNION ALL "
    "SELECT runs.id FROM family JOIN runs ON runs.parent = family.id) SELECT id FROM family)"
)


def new_token() -> str:
    return os.urandom(16).hex()


def waiting(tx: Transaction, kind: Kind, run: int | None, job: str, envelope: Envelope) -> OutboxRow:
    """A row that is not stored yet, and is due at once."""
    lane: Lane = "print" if envelope.printer else "url" if envelope.contact else "mail"
    lane = "alert-mail" if (lane, kind) == ("mail", "alert") else lane
    row = OutboxRow(0, kind, lane, Stage.WAITING, run, job, "", tx.now, new_token(), next_try=tx.now)
    row.seal(envelope)
    return row


def add(tx: Transaction, rows: Sequence[OutboxRow], document: bytes | None = None) -> None:
    if rows:
        tx.write_many(_INSERT, [(*_values(row), document) for row in rows])


def save(tx: Transaction, rows: Sequence[OutboxRow]) -> None:
    """A row that another sender has claimed since stays as it is."""
    tx.write_many(_SAVE, [_saved_values(row) for row in rows])


def remove(tx: Transaction, numbers: Sequence[int]) -> None:
    tx.write("DELETE FROM outbox WHERE id IN each(?)", (tx.each(numbers),))


def _select(tx: Transaction, clauses: str, *values: Any) -> list[OutboxRow]:
    return [OutboxRow(*row) for row in tx.rows(f"SELECT {_COLUMNS} FROM outbox WHERE {clauses}", values)]


def load(tx: Transaction, numbers: Sequence[int]) -> list[OutboxRow]:
    return sorted(_select(tx, "id IN each(?)", tx.each(numbers)), key=attrgetter("id"))


def with_key(tx: Transaction, key: str) -> OutboxRow | None:
    return next(iter(_select(tx, "key = ?", key)), None)


def document(tx: Transaction, number: int) -> bytes:
    ((data,),) = tx.rows("SELECT document FROM outbox WHERE id = ?", (number,))
    return bytes(data)


def document_bytes(tx: Transaction, run: int) -> int:
    sql = "SELECT coalesce(sum(length(document)), 0) FROM outbox WHERE run = ?"
    return int(tx.rows(sql, (run,))[0][0])


def query_page(
    limit: int,
    *,
    run: int | None = None,
    status: Stage | None = None,
    job: str | None = None,
    before: int | None = None,
) -> Query:
    """Newest first. A run's deliveries include those of its members, sub-jobs and other children."""
    tests = {
        _OF_RUN: run,
        # A concatenation keeps the planner off an index that holds all history.
        ("status || '' = ?" if run else "status = ?"): status,
        ("job || '' = ?" if status in UNDELIVERED else "job = ?"): job,
        "id < ?": before,
    }
    clauses, values = statements.where(tests)
    order = f"ORDER BY id{' + 0' if run else ''} DESC"
    return f"SELECT {_COLUMNS} FROM outbox WHERE lane <> 'new' AND {clauses} {order} LIMIT ?", (
        *values,
        limit,
    )


def pages(tx: Transaction, queries: Sequence[Query]) -> list[OutboxRow]:
    """The rows of all these, which come from `query_page`."""
    return [OutboxRow(*row) for rows in tx.ask(queries) for row in rows] if queries else []


def query_count(run: int) -> Query:
    return f"SELECT status || '', count(*) FROM outbox WHERE {_OF_RUN} AND lane <> 'new' GROUP BY 1", (run,)


def count_of_run(tx: Transaction, run: int) -> dict[str, int]:
    return dict(tx.rows(*query_count(run)))


def due_lanes(tx: Transaction, lanes: Sequence[Lane]) -> list[Lane]:
    first = (
        "SELECT next_try FROM outbox WHERE lane = value AND next_try IS NOT NULL ORDER BY next_try LIMIT 1"
    )
    sql = f"SELECT value FROM each(?) WHERE ({first}) <= ?"
    return [lane for (lane,) in tx.rows(sql, (tx.each(lanes), tx.now))]


def front(tx: Transaction, lane: Lane, limit: int) -> list[OutboxRow]:
    """The lane's first rows, due or not."""
    return _select(tx, "lane = ? AND next_try IS NOT NULL ORDER BY next_try, id LIMIT ?", lane, limit)


def claim(tx: Transaction, lane: Lane, until: float) -> OutboxRow | None:
    """Take the lane's first due row. Nobody else takes it before `until`."""
    found = tx.rows(
        "UPDATE outbox SET attempts = attempts + 1, next_try = ? WHERE next_try + 0 <= ? AND id = "
        "(SELECT id FROM outbox WHERE lane = ? AND next_try <= ? ORDER BY next_try, id LIMIT 1) "
        f"RETURNING {_COLUMNS}",
        (until, tx.now, lane, tx.now),
    )
    return OutboxRow(*found[0]) if found else None


def queued(tx: Transaction, lane: Lane) -> list[OutboxRow]:
    """What the lane has yet to send, due or not."""
    found = tx.rows(f"SELECT {_COLUMNS} FROM outbox WHERE lane = ? AND next_try >= 0", (lane,))
    return [OutboxRow(*row) for row in found]


def extend(tx: Transaction, row: OutboxRow, until: float) -> None:
    sql = "UPDATE outbox SET next_try = ? WHERE id = ? AND attempts = ? AND status = 'waiting'"
    tx.write(sql, (until, row.id, row.attempts))


_STAGED = "run IN each(?) AND status || '' = 'staged'"


def doubt(tx: Transaction, run: int, step: int, cause: str) -> None:
    """Note on a step's documents that the step failed."""
    tx.write(f"UPDATE outbox SET error = ? WHERE {_STAGED} AND step = ?", (cause, tx.each([run]), step))


def supersede(tx: Transaction, number: int, cause: str) -> None:
    """Put a staged document in doubt, and free its key."""
    tx.write("UPDATE outbox SET key = NULL, error = ? WHERE id = ?", (cause, number))


def release(tx: Transaction, runs: Sequence[int]) -> list[int]:
    """Let the runs' documents go. Those in doubt are held; give their numbers."""
    sql = f"UPDATE outbox SET status = 'waiting', next_try = ? WHERE {_STAGED} AND error IS NULL"
    tx.write(sql, (tx.now, tx.each(runs)))
    held = tx.rows(f"UPDATE outbox SET status = 'held' WHERE {_STAGED} RETURNING id", (tx.each(runs),))
    return [number for (number,) in held]


def hold_all(tx: Transaction, cause: str) -> int:
    """Hold what is waiting and give how much that is. Alerts that have no contact yet are forgotten."""
    tx.write("DELETE FROM outbox WHERE status = 'new'")
    sql = (
        "UPDATE outbox SET status = 'held', next_try = NULL, error = ? WHERE status = 'waiting' RETURNING id"
    )
    return len(tx.rows(sql, (cause,)))
