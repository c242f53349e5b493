"""The trouble that contacts have been told about."""

from collections.abc import Sequence

from msgspec.structs import astuple

from nightrun.model.outbox import Incident
from nightrun.model.state import RunState
from nightrun.store import statements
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


def finished_since(tx: Transaction, incident: Incident, due: float, limit: int) -> list[RunState]:
    """The job's first runs after the trouble that have finished, for this due time or a later one."""
    clauses = (
        "job = ? AND id > ? AND status || '' = 'finished' AND ended + 0 >= ? AND NOT no_deliver "
        f"AND coalesce(nullif(for_due, 0), due) >= ? {'AND NOT late' * (incident.topic == 'late')} ORDER BY id LIMIT ?"
    )
    return runs.select_listed(tx, clauses, (incident.job, incident.last_run, incident.latest, due, limit))
