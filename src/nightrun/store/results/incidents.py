"""The trouble that contacts have been told about."""

from collections.abc import Sequence

from msgspec.structs import astuple

from nightrun.model.outbox import Incident
from nightrun.model.state import RunState
from nightrun.store import statements
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs

_FIELDS = Incident.__struct_fields__
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM incidents"
_SAVE = statements.upsert("incidents", _FIELDS, ("job", "topic", "address"))


def exist(tx: Transaction) -> bool:
    return bool(tx.rows("SELECT 1 FROM incidents LIMIT 1"))


def every(tx: Transaction) -> list[Incident]:
    return [Incident(*row) for row in tx.rows(_SELECT)]


def of_jobs(tx: Transaction, names: Sequence[str]) -> list[Incident]:
    return [Incident(*row) for row in tx.rows(f"{_SELECT} WHERE job IN each(?)", (tx.each(names),))]


def save(tx: Transaction, incidents: Sequence[Incident]) -> None:
    tx.write_many(_SAVE, [astuple(each) for each in incidents])


def remove(tx: Transaction, incidents: Sequence[Incident]) -> None:
    keys = [(each.job, each.topic, each.address) for each in incidents]
    tx.write_many("DELETE FROM incidents WHERE job = ? AND topic = ? AND address = ?", keys)


def mending_run(tx: Transaction, incident: Incident) -> RunState | None:
    """A run of its job that has finished since, and in time if lateness is the trouble."""
    wanted = "status || '' = 'finished' AND ended + 0 >= ? AND NOT no_deliver"
    wanted += " AND NOT late" * (incident.topic == "late")
    clauses = f"job = ? AND id > ? AND {wanted} ORDER BY id LIMIT 1"
    found = runs.select(tx, clauses, (incident.job, incident.last_run, incident.latest))
    # A job's next run has its number early, so it can be lower than that of a run started by hand.
    if not found and (job := jobs.get(tx, incident.job)) and job.last_run:
        found = runs.select(tx, f"id = ? AND {wanted}", (job.last_run, incident.latest))
    return found[0] if found else None
