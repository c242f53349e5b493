"""Holds, cancels and bypasses that wait for their night."""

from collections.abc import Sequence

from nightrun.model.night_change import NightChange
from nightrun.store import statements
from nightrun.store.transaction import Transaction

_SELECT = f"SELECT {', '.join(NightChange._fields)} FROM night_changes"
_SAVE = statements.upsert("night_changes", NightChange._fields, ("job", "date", "member", "pending"))


def of(tx: Transaction, job: str, *, pending: bool = False) -> list[NightChange]:
    """With those of its members, by date."""
    rows = tx.rows(f"{_SELECT} WHERE job = ? AND pending = ? ORDER BY date", (job, pending))
    return [NightChange(*row)._replace(pending=pending) for row in rows]


def save(tx: Transaction, changes: Sequence[NightChange]) -> None:
    """Each replaces an earlier one for its night."""
    if changes:
        tx.write_many(_SAVE, changes)
        _list_jobs(tx)


def remove(tx: Transaction, changes: Sequence[NightChange]) -> None:
    if changes:
        sql = "DELETE FROM night_changes WHERE job = ? AND date = ? AND member = ? AND pending = ?"
        tx.write_many(sql, [(each.job, each.date, each.member, each.pending) for each in changes])
        _list_jobs(tx)


def remove_before(tx: Transaction, job: str, date: str) -> None:
    if tx.rows("DELETE FROM night_changes WHERE job = ? AND date < ? RETURNING date", (job, date)):
        _list_jobs(tx)


def remove_jobs(tx: Transaction, names: Sequence[str]) -> None:
    if names and tx.rows("DELETE FROM night_changes WHERE job IN each(?) RETURNING date", (tx.each(names),)):
        _list_jobs(tx)


def rename(tx: Transaction, old: str, new: str) -> None:
    if tx.rows("UPDATE night_changes SET job = ? WHERE job = ? RETURNING date", (new, old)):
        _list_jobs(tx)


def _list_jobs(tx: Transaction) -> None:
    names = sorted(job for (job,) in tx.rows("SELECT DISTINCT job FROM night_changes"))
    tx.write("UPDATE system SET changed_jobs = ?", (" ".join(names),))
