"""The runs of backfills that have not ended."""

from nightrun.model.run import Reason
from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs

_OPEN = "backfill IS NOT NULL AND ended + 0 IS NULL"  # as in the index


def waiting(tx: Transaction, job: str) -> list[RunState]:
    """Those that have not started, oldest first."""
    found = runs.select(tx, f"{_OPEN} AND job = ?", (job,))
    return sorted((run for run in found if run.started is None), key=lambda run: run.id)


def one_before(tx: Transaction, job: str, due: float) -> RunState | None:
    """For an earlier occurrence."""
    clauses = f"{_OPEN} AND job = ? AND for_due + 0 < ? LIMIT 1"
    return next(iter(runs.select_listed(tx, clauses, (job, due))), None)


def stop(tx: Transaction, run: RunState, message: str) -> None:
    """Have the runs withdrawn that have not started, of this one's backfill."""
    clauses = f"{_OPEN} AND job = ? AND backfill = ? AND started IS NULL"
    runs.stop_all(tx, Reason.WITHDRAWN, message, clauses, (run.job, run.backfill))


def dates(tx: Transaction) -> set[tuple[str, str]]:
    """Each job with each date that a backfill has yet to do, rehearsals aside."""
    return {
        (job, date) for job, date in tx.rows(f"SELECT job, date FROM runs WHERE {_OPEN} AND NOT no_deliver")
    }
