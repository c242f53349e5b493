"""Parents and their children."""

from collections.abc import Sequence

from nightrun.model.run import FAILURES, Reason
from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs


def of(tx: Transaction, parents: Sequence[int]) -> list[RunState]:
    """Oldest first."""
    return sorted(runs.select(tx, "parent IN each(?)", (tx.each(parents),)), key=lambda run: run.id)


def parents_among(tx: Transaction, numbers: Sequence[int]) -> set[int]:
    first = "SELECT id FROM runs WHERE parent = CAST(value AS BIGINT) LIMIT 1"
    sql = f"SELECT CAST(value AS BIGINT) FROM each(?) WHERE ({first}) IS NOT NULL"
    return {number for (number,) in tx.rows(sql, (tx.each(numbers),))} if numbers else set()


def awaited_parents(tx: Transaction, limit: int) -> list[RunState]:
    """The runs that wait for children while they hold a lock or have a successor."""
    clauses = "children > 0 AND (locking OR followed) AND ended + 0 IS NULL ORDER BY children LIMIT ?"
    return runs.select_listed(tx, clauses, (limit,))


def tries(tx: Transaction, parent: RunState) -> list[int]:
    """A run's number and those of the runs that it restarts."""
    lineage = runs.lineage(tx, parent) if parent.origin else [parent]
    return [run.id for run in lineage if run.id <= parent.id]


def latest_members(tx: Transaction, chain: RunState) -> dict[str, RunState]:
    """By name, each member's last run in this run of a chain or in those that it restarts, or its repeat."""
    return {run.job.rpartition("/")[2]: run for run in with_repeats(tx, of(tx, tries(tx, chain)))}


def with_repeats(tx: Transaction, own: Sequence[RunState]) -> list[RunState]:
    """Children, and the repeats of them that ran without a parent, but none that was withdrawn. Oldest first."""
    firsts = tx.each(sorted({runs.first_try(run) for run in own}))
    outside = runs.select(tx, "repeats IN each(?) AND parent + 0 IS NULL", (firsts,)) if own else []
    return sorted(
        (run for run in (*own, *outside) if not runs.is_withdrawn_repeat(run)), key=lambda run: run.id
    )


def failed(tx: Transaction, parent: int, first: int = 0) -> list[RunState]:
    """From a child on, those that failed and were not run again, but not merely for another's failure."""
    clauses = (
        "parent = ? AND id >= ? AND (reason || '' <> '' OR origin + 0 > 0 OR repeats + 0 > 0) ORDER BY id"
    )
    counting = (run for run in runs.select(tx, clauses, (parent, first)) if not runs.is_withdrawn_repeat(run))
    latest = {runs.first_try(run): run for run in counting}
    found = [run for run in latest.values() if run.reason in FAILURES]
    return [run for run in found if run.reason != Reason.PREDECESSOR] or found


def first_open(tx: Transaction, parent: RunState, limit: int) -> list[RunState]:
    """Oldest first. Members are numbered after those that they wait for, so the first waits for none."""
    clauses = "parent = ? AND id >= ? AND ended + 0 IS NULL ORDER BY id LIMIT ?"
    return runs.select(tx, clauses, (parent.id, parent.first_child or 0, limit))


def latest_member(tx: Transaction, chain: RunState, name: str) -> RunState | None:
    """As `latest_members`, for one name."""
    parents, job = tries(tx, chain), f"{chain.job}/{name}"
    clauses = "job = ? AND id > ? AND parent + 0 IN each(?) ORDER BY id DESC LIMIT 1"
    found = runs.select(tx, clauses, (job, min(parents), tx.each(parents)))
    if found and runs.is_withdrawn_repeat(found[0]):
        return latest_members(tx, chain).get(name) or found[0]
    return with_repeats(tx, found)[-1] if found else None


def stop(tx: Transaction, parent: int, message: str) -> None:
    clauses = "parent = ? AND ended + 0 IS NULL AND coalesce(stop, '') <> ?"
    runs.stop_all(tx, Reason.KILLED, message, clauses, (parent, Reason.KILLED))
