"""Saved jobs: the definition in force, whether each is disabled, and its latest run."""

from collections.abc import Collection, Sequence

from msgspec import json

from nightrun.model.state import JobState, RunState
from nightrun.model.wildcards import covers
from nightrun.store import statements
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions

_COLUMNS = "name, definition, disabled, last_run, dropped"
_SELECT = f"SELECT {_COLUMNS} FROM jobs"
_BODY = "SELECT body FROM definitions WHERE id = jobs.definition"
_WITH_BODIES = f"SELECT {_COLUMNS}, ({_BODY}) FROM jobs WHERE name IN each(?)"
EVERY_JOB = f"{_SELECT} ORDER BY name"
_SAVE = statements.upsert("jobs", ("name", "definition", "disabled", "dropped"), ("name",))


def get(tx: Transaction, name: str) -> JobState | None:
    if tx.mode == "read":
        return named(tx, [name]).get(name)
    found = tx.rows(f"{_SELECT} WHERE name = ?", (name,))
    return JobState(*found[0]) if found else None


def named(tx: Transaction, names: Sequence[str]) -> dict[str, JobState]:
    """A reader gets their definitions in the same round trip. A writer is mostly an instance, which has them."""
    if tx.mode != "read":
        rows = tx.rows(f"{_SELECT} WHERE name IN each(?)", (tx.each(names),))
        return {row[0]: JobState(*row) for row in rows}
    found = {}
    for *row, body in tx.rows(_WITH_BODIES, (tx.each(names),)):
        job = found[row[0]] = JobState(*row)
        definitions.keep(tx, job.definition, body)
    return found


def seen(tx: Transaction) -> dict[str, JobState]:
    """Those within the job patterns of the transaction's user."""
    return {name: job for name, job in every(tx).items() if covers(tx.jobs, name)}


def every(tx: Transaction) -> dict[str, JobState]:
    return {row[0]: JobState(*row) for row in tx.rows(EVERY_JOB)}


def save(tx: Transaction, *jobs: JobState) -> None:
    tx.write_many(_SAVE, [(job.name, job.definition, bool(job.disabled), job.dropped) for job in jobs])


def remove(tx: Transaction, names: Sequence[str]) -> None:
    tx.write_many("DELETE FROM jobs WHERE name = ?", [(name,) for name in names])


def note_latest(tx: Transaction, run: RunState) -> None:
    tx.write("UPDATE jobs SET last_run = ? WHERE name = ?", (run.id, run.job))


def note_deletion(tx: Transaction, runs: Sequence[int]) -> None:
    """These runs are about to be deleted."""
    sql = "SELECT max(for_date), job FROM runs WHERE id IN each(?) AND for_date IS NOT NULL GROUP BY job"
    tx.write_many(
        "UPDATE jobs SET deleted_until = ? WHERE name = ? AND coalesce(deleted_until, '') < ?",
        [(date, job, date) for date, job in tx.rows(sql, (tx.each(runs),))],
    )


def deleted_until(tx: Transaction, name: str) -> str | None:
    """The latest date of which a run has been deleted."""
    return next((date for (date,) in tx.rows("SELECT deleted_until FROM jobs WHERE name = ?", (name,))), None)


def confined_contacts(tx: Transaction, names: Sequence[str]) -> set[str]:
    sql = "SELECT confined FROM jobs WHERE name IN each(?) AND confined IS NOT NULL"
    return {contact for (listed,) in tx.rows(sql, (tx.each(names),)) for contact in json.decode(listed)}


def confine_contacts(tx: Transaction, name: str, contacts: Collection[str]) -> None:
    listed = json.encode(sorted({*contacts, *confined_contacts(tx, [name])})).decode()
    tx.write("UPDATE jobs SET confined = ? WHERE name = ?", (listed, name))
