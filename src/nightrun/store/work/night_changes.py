"""Holds, cancels and bypasses that wait for their night."""

from collections.abc import Mapping, Sequence

from nightrun.model.night_change import Action, NightChange
from nightrun.store import statements
from nightrun.store.transaction import Transaction

_SELECT = f"SELECT {', '.join(NightChange._fields)} FROM night_changes"
_SAVE = statements.upsert("night_changes", NightChange._fields, ("job", "date", "member", "pending"))


def of(tx: Transaction, job: str) -> list[NightChange]:
    """With those of its members and those that are pending, by date."""
    return [NightChange(*row) for row in tx.rows(f"{_SELECT} WHERE job = ? ORDER BY date", (job,))]


def in_force(tx: Transaction, job: str) -> dict[tuple[str, str], NightChange]:
    """By date and member."""
    return {(each.date, each.member): each for each in of(tx, job) if not each.pending}


def in_force_for(tx: Transaction, jobs: Sequence[str]) -> dict[str, dict[tuple[str, str], NightChange]]:
    """As `in_force`, for each of these jobs."""
    found: dict[str, dict[tuple[str, str], NightChange]] = {job: {} for job in jobs}
    for row in tx.rows(f"{_SELECT} WHERE job IN each(?) AND NOT pending ORDER BY date", (tx.each(jobs),)):
        each = NightChange(*row)
        found[each.job][each.date, each.member] = each
    return found


def actions(tx: Transaction, job: str) -> dict[str, Action]:
    """Those for the job as a whole, by date."""
    return {date: each.action for (date, member), each in in_force(tx, job).items() if not member}


def save(tx: Transaction, changes: Sequence[NightChange]) -> None:
    """Each replaces an earlier one for its night."""
    if changes:
        tx.write_many(_SAVE, changes)
        _list_jobs(tx)


def remove(tx: Transaction, changes: Sequence[NightChange]) -> None:
    if changes:
        sql = "DELETE FROM night_changes WHERE job = ? AND date = ? AND member = ? AND pending = ?"
        tx.write_many(sql, [(each.job, each.date, each.member, bool(each.pending)) for each in changes])
        _list_jobs(tx)


def remove_jobs(tx: Transaction, names: Sequence[str]) -> None:
    if names and tx.rows("DELETE FROM night_changes WHERE job IN each(?) RETURNING date", (tx.each(names),)):
        _list_jobs(tx)


def rename(tx: Transaction, names: Mapping[str, str]) -> None:
    sql = "UPDATE night_changes SET job = ? WHERE job = ? RETURNING date"
    if any(tx.ask([(sql, (new, old)) for old, new in names.items()])):
        _list_jobs(tx)


def _list_jobs(tx: Transaction) -> None:
    """In the system's row, which a turn reads anyway."""
    names = sorted(job for (job,) in tx.rows("SELECT DISTINCT job FROM night_changes"))
    tx.write("UPDATE system SET changed_jobs = ?", (" ".join(names),))
