"""The runs of saved jobs, by the occurrence that each is for. These runs cannot be changed."""

from collections.abc import Sequence

from nightrun.model.occurrence import Slot
from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs

_SLOTS = "SELECT DISTINCT for_due, for_date FROM runs WHERE job = ? AND for_due > 0 AND (? OR NOT alone) AND"


def runs_between(tx: Transaction, jobs: Sequence[str], first: float, last: float) -> list[RunState]:
    return runs.select_listed(
        tx, "job IN each(?) AND for_due >= ? AND for_due <= ?", (tx.each(jobs), first, last)
    )


def latest_runs(tx: Transaction, job: str, first: float, last: float, limit: int) -> list[RunState]:
    """Those for the latest occurrences come first."""
    clauses = "job = ? AND for_due >= ? AND for_due <= ? ORDER BY for_due DESC, for_date DESC LIMIT ?"
    return runs.select_listed(tx, clauses, (job, first, last, limit))


def slot_before(tx: Transaction, job: str, slot: Slot, *, alone: bool) -> Slot | None:
    """`alone` says whether runs with `--alone` count."""
    sql = f"{_SLOTS} for_due <= ? AND (for_due < ? OR for_date < ?) ORDER BY for_due DESC, for_date DESC LIMIT 1"
    return next((Slot(*row) for row in tx.rows(sql, (job, alone, slot.due, *slot))), None)


def slots_after(tx: Transaction, job: str, slot: Slot, limit: int, *, alone: bool) -> list[Slot]:
    sql = f"{_SLOTS} for_due >= ? AND (for_due > ? OR for_date > ?) ORDER BY for_due, for_date LIMIT ?"
    return [Slot(*row) for row in tx.rows(sql, (job, alone, slot.due, *slot, limit))]


def served(tx: Transaction, job: str, date: str, first: float, last: float) -> list[float]:
    """The date's scheduled due times whose run has fallen due or was withdrawn, or was missed and made up for."""
    sql = (
        "SELECT for_due FROM runs WHERE job = ? AND for_due >= ? AND for_due <= ? AND for_date = ? AND NOT standing "
        "GROUP BY for_due HAVING count(CASE WHEN NOT by_hand THEN 1 END) > 0 AND count(CASE WHEN "
        "coalesce(reason, '') <> 'missed' AND NOT (by_hand AND coalesce(reason, '') = 'withdrawn') THEN 1 END) > 0"
    )
    return [due for (due,) in tx.rows(sql, (job, first, last, date))]


def passing_over(tx: Transaction, job: str, instant: float, limit: int) -> list[RunState]:
    """The first runs that stand for times that were passed over at this instant or later."""
    clauses = "job = ? AND passed_until >= ? ORDER BY passed_until LIMIT ?"
    return runs.select_listed(tx, clauses, (job, instant, limit))


def last_passed_over(tx: Transaction, job: str, instant: float) -> list[RunState]:
    """The last such run whose times all lie before the instant."""
    clauses = "job = ? AND passed_until < ? ORDER BY passed_until DESC LIMIT 1"
    return runs.select_listed(tx, clauses, (job, instant))


def backfill_before(tx: Transaction, job: str, due: float) -> RunState | None:
    """A run of a backfill that has not ended, for an earlier occurrence."""
    clauses = "backfill IS NOT NULL AND ended + 0 IS NULL AND job = ? AND for_due + 0 < ? LIMIT 1"
    return next(iter(runs.select_listed(tx, clauses, (job, due))), None)


def wake_waiting(tx: Transaction) -> None:
    """Wake the runs whose time has come and that wait for another job, whose schedule may have changed."""
    clauses = "awaits IS NOT NULL AND ended + 0 IS NULL AND for_due + 0 > 0 AND not_before IS NULL"
    runs.change_all(tx, {"wake_at": tx.now}, clauses, ())
