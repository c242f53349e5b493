"""The line at each lock: its holders, then its waiters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from nightrun.model.state import RunState
from nightrun.rules.locks import AT_ONCE, BACKFILL, HOLDING, Request, is_private, is_shared
from nightrun.store.applied import catalog
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs, splits

_SELECT = "SELECT run, name, units, rank, since FROM lock_requests"


def capacity(tx: Transaction, name: str) -> int:
    if name.startswith(AT_ONCE):
        return splits.at_once(tx, int(name.removeprefix(AT_ONCE)))
    if name.startswith(BACKFILL):
        return int(name.rpartition(":")[2])
    return 1 if is_private(name) else int(catalog.body(tx, "locks", name) or 1)


def line(tx: Transaction, name: str, limit: int) -> list[Request]:
    return lines(tx, {name: limit})[name]


def lines(tx: Transaction, limits: Mapping[str, int]) -> dict[str, list[Request]]:
    sql = f"{_SELECT} WHERE name = ? ORDER BY rank, since, run LIMIT ?"
    answers = tx.ask([(sql, each) for each in limits.items()])
    return {name: [Request(*row) for row in rows] for name, rows in zip(limits, answers, strict=True)}


def first_waiters(tx: Transaction, name: str, capacity: int, most: int) -> tuple[list[Request], int]:
    """No more than could fit into the units that the holders leave free, and that number if there are any."""
    held = "locks_held WHERE" if is_shared(name) else f"lock_requests WHERE rank = '{HOLDING}' AND"
    rows = tx.rows(
        f"WITH unheld AS (SELECT ? - CAST(coalesce(sum(units), 0) AS BIGINT) AS free FROM {held} name = ?) "
        "SELECT run, name, units, rank, since, (SELECT free FROM unheld) FROM lock_requests "
        "WHERE name = ? AND rank > ? ORDER BY rank, since, run "
        "LIMIT (SELECT CASE WHEN free > ? THEN ? WHEN free > 0 THEN free ELSE 0 END FROM unheld)",
        (capacity, name, name, HOLDING, most, most),
    )
    return [Request(*row[:-1]) for row in rows], rows[0][-1] if rows else 0


def requests_of(tx: Transaction, runs: Sequence[int]) -> list[Request]:
    rows = tx.rows(f"{_SELECT} WHERE run IN each(?)", (tx.each(runs),)) if runs else []
    return [Request(*row) for row in rows]


def of_ancestors(tx: Transaction, run: RunState) -> set[str]:
    """The users' locks that the run shares, because its parent or one further up holds them."""
    numbers = [ancestor.id for ancestor in runs.ancestors(tx, run) if ancestor.locking]
    return {request.name for request in requests_of(tx, numbers) if not is_private(request.name)}


def join(tx: Transaction, requests: Sequence[Request]) -> None:
    """A run that is in the line already keeps its place."""
    tx.write_many("INSERT INTO lock_requests VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", requests)


def grant(tx: Transaction, run: int, names: Iterable[str]) -> None:
    """Make a waiter a holder. `names` are all the lines that it is in."""
    tx.write_many(
        "INSERT INTO locks_held SELECT name, units FROM lock_requests WHERE run = ? AND name = ? AND rank <> ? "
        "ON CONFLICT (name) DO UPDATE SET units = locks_held.units + excluded.units",
        [(run, name, HOLDING) for name in names if is_shared(name)],
    )
    tx.write("UPDATE lock_requests SET rank = ? WHERE run = ?", (HOLDING, run))


def leave(tx: Transaction, runs: Sequence[int]) -> set[str]:
    """Take the runs out of every line, and name those lines."""
    rows = tx.rows(
        "DELETE FROM lock_requests WHERE run IN each(?) RETURNING name, units, rank", (tx.each(runs),)
    )
    freed = Counter[str]()
    for name, units, rank in rows:
        if rank == HOLDING and is_shared(name):
            freed[name] += units
    for name, units in freed.items():
        tx.write("DELETE FROM locks_held WHERE name = ? AND units = ?", (name, units))
        tx.write("UPDATE locks_held SET units = units - ? WHERE name = ?", (units, name))
    return {row[0] for row in rows}


def requested(tx: Transaction, names: Sequence[str]) -> list[str]:
    """Those of the locks that a run holds or waits for."""
    sql = "SELECT value FROM each(?) WHERE EXISTS (SELECT 1 FROM lock_requests WHERE name = value)"
    return [name for (name,) in tx.rows(sql, (tx.each(names),))] if names else []
