"""The instances that have joined and not left."""

from operator import attrgetter

from msgspec.structs import astuple

from nightrun.model.state import REPLACED, InstanceRecord
from nightrun.store import statements
from nightrun.store.transaction import Query, Transaction

_FIELDS = InstanceRecord.__struct_fields__
_CHANGING = ("work_processes", "reserved_for_a", "scheduler_interval", "stopping", "drained", "mode")
EVERY: Query = f"SELECT {', '.join(_FIELDS)} FROM instances ORDER BY name", ()
changing = attrgetter(*_CHANGING)


def every(tx: Transaction) -> list[InstanceRecord]:
    return [InstanceRecord(*row) for row in tx.rows(*EVERY)]


def add(tx: Transaction, instance: InstanceRecord) -> None:
    tx.write(statements.insert("instances", _FIELDS), astuple(instance))


def update(tx: Transaction, instance: InstanceRecord) -> None:
    settings = ", ".join(f"{name} = ?" for name in _CHANGING)
    tx.write(f"UPDATE instances SET {settings} WHERE token = ?", (*changing(instance), instance.token))


def renew(tx: Transaction, instance: InstanceRecord) -> bool:
    """False if it is no longer listed."""
    sql = "UPDATE instances SET renewals = renewals + 1, renewed = ?, out_of_touch = FALSE WHERE token = ? RETURNING 1"
    return bool(tx.rows(sql, (tx.now, instance.token)))


def mark_out_of_touch(tx: Transaction, instance: InstanceRecord) -> bool:
    """False if it has renewed since the record was read, for which it needs no write lock."""
    sql = "UPDATE instances SET out_of_touch = TRUE WHERE token = ? AND renewals = ? RETURNING 1"
    return bool(tx.rows(sql, (instance.token, instance.renewals)))


def rename(tx: Transaction, instance: InstanceRecord, name: str) -> None:
    """It is stopping for as long as it has given up its own name."""
    sql = "UPDATE instances SET name = ?, stopping = ?, reload_asked = FALSE WHERE token = ?"
    tx.write(sql, (name, REPLACED in name, instance.token))


def ask_for_reload(tx: Transaction, instance: InstanceRecord) -> None:
    tx.write(
        "UPDATE instances SET reload_asked = TRUE, reload_failure = NULL WHERE token = ?", (instance.token,)
    )


def set_reload_failure(tx: Transaction, instance: InstanceRecord, cause: str) -> None:
    tx.write(
        "UPDATE instances SET reload_asked = FALSE, reload_failure = ? WHERE token = ?",
        (cause, instance.token),
    )


def remove(tx: Transaction, instance: InstanceRecord) -> None:
    tx.write("DELETE FROM instances WHERE token = ?", (instance.token,))
