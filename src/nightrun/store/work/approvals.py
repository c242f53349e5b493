"""Requests to end a protected run that wait for a second user."""

from collections.abc import Collection
from typing import NamedTuple

from nightrun.store.transaction import Query, Transaction

_COLUMNS = "run, action, username, time, reason, result"
EVERY: Query = f"SELECT {_COLUMNS} FROM approvals", ()


class Request(NamedTuple):
    run: int
    action: str  # kill, cancel or bypass
    user: str
    time: float
    reason: str
    result: str | None = None  # of a bypass, as JSON


def get(tx: Transaction, run: int) -> Request | None:
    return next(iter(of_runs(tx, [run])), None)


def of_runs(tx: Transaction, runs: Collection[int]) -> list[Request]:
    """The table is small, since `add` clears it out."""
    rows = tx.rows(*EVERY) if runs else []
    return [Request(*row) for row in rows if row[0] in runs]


def add(tx: Transaction, request: Request) -> None:
    """It replaces the run's earlier one, and clears out those of runs that ended by themselves."""
    is_open = "SELECT 1 FROM runs WHERE runs.id = approvals.run AND ended IS NULL"
    tx.write(f"DELETE FROM approvals WHERE run = ? OR NOT EXISTS ({is_open})", (request.run,))
    tx.write(f"INSERT INTO approvals ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", request)


def remove(tx: Transaction, run: int) -> None:
    tx.write("DELETE FROM approvals WHERE run = ?", (run,))
