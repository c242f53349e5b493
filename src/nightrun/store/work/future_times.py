"""Times that were stored under a clock that was ahead."""

from collections.abc import Sequence

from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs

# What has happened already, and so cannot lie in the future.
_PAST = {
    "system": ("running_since",),
    "events": ("time",),
    "watches": ("began",),
    "lock_requests": ("since",),
    "incidents": ("since", "latest", "told", "passed"),
}
_NEXT_TRIES = {"outbox": "next_try", "tasks": "not_before"}


def open_runs(tx: Transaction, after: float) -> list[RunState]:
    """Those to which something has happened after the instant."""
    stamps = "created > ? OR fell_due > ? OR queued > ? OR step_started > ?"
    return runs.select(tx, f"ended IS NULL AND ({stamps})", (after,) * 4)


def occurrence_runs(tx: Transaction, job: str, after: float) -> Sequence[RunState]:
    """Those of a job, but for its next, that stand for a time after the instant."""
    later = runs.select(tx, "job = ? AND for_due > ? AND NOT standing", (job, after))
    return later + runs.select(tx, "job = ? AND passed_until > ? AND for_due <= ?", (job, after, after))


def wake_waiting(tx: Transaction, after: float) -> None:
    runs.wake_all(tx, "wake_at > ?", (after,))


def bring_back(tx: Transaction, step: float) -> None:
    """In all tables but that of the runs."""
    for table, columns in _PAST.items():
        for column in columns:
            tx.write(f"UPDATE {table} SET {column} = ? WHERE {column} > ?", (tx.now, tx.now))
    for table, column in _NEXT_TRIES.items():
        tx.write(f"UPDATE {table} SET {column} = {column} - ? WHERE {column} > ?", (step, tx.now))
