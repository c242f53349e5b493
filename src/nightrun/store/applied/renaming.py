"""Move what is stored under a job's name, or under those of its members and sub-jobs, to another name."""

from collections.abc import Sequence

from msgspec import json

from nightrun.model.figures import Figures
from nightrun.store.applied import catalog
from nightrun.store.maintenance import schema
from nightrun.store.reports import figures
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, night_changes

# In the catalog, for each name that a rename has touched: what stands for it in digests.
_IDENTITIES = "identities"
_OWN = "(job = ? OR (job >= ? AND job < ?))"
_RENAME = "SET job = ? || substr(job, CAST(? AS INTEGER))"


def identity(tx: Transaction, name: str) -> str:
    """What stands for a job or member in the digests of its files and documents. A rename does not change it."""
    top, slash, rest = name.partition("/")
    known = catalog.body(tx, _IDENTITIES, top)
    return json.decode(known, type=str) + slash + rest if known else name


def definitions_in_history(tx: Transaction, name: str) -> list[int]:
    """Those of the job's runs. Submitted work and trees may have its name too, but are not its own."""
    found = [
        number for (number,) in tx.rows(f"SELECT DISTINCT definition FROM runs WHERE {_OWN}", _own(name))
    ]
    definitions.fetch(tx, found)
    return [number for number in found if (each := definitions.get(tx, number)).saved and not each.tree]


def move(tx: Transaction, old: str, new: str, history: Sequence[int]) -> None:
    """`history` is what `definitions_in_history` gave."""
    renamed = (new, len(old) + 1, *_own(old))
    tx.write(f"UPDATE runs {_RENAME} WHERE {_OWN} AND definition IN each(?)", (*renamed, tx.each(history)))
    _move_figures(tx, old, new)
    night_changes.rename(tx, old, new)  # which also keeps the list of the jobs that have some
    for table in schema.tables(tx):
        if "job" in table.columns and table.name not in ("runs", "job_figures"):
            if "job" in table.key:  # a removed job of the new name may have left some
                taken = f"SELECT ? || substr(job, CAST(? AS INTEGER)) FROM {table.name} WHERE {_OWN}"
                tx.write(f"DELETE FROM {table.name} WHERE job IN ({taken})", renamed)
            tx.write(f"UPDATE {table.name} {_RENAME} WHERE {_OWN}", renamed)
    tx.write("UPDATE watches SET top = ? WHERE top = ?", (new, old))
    tx.write("UPDATE jobs SET name = ? WHERE name = ?", (new, old))
    # A later job of the old name is another one.
    identities = {new: identity(tx, old), old: f"{old}\t{new}\t{tx.now}"}
    catalog.save(
        tx,
        [catalog.Entry(_IDENTITIES, name, json.encode(each).decode()) for name, each in identities.items()],
    )


def move_lock(tx: Transaction, old: str, new: str) -> None:
    tx.write("UPDATE lock_requests SET name = ? WHERE name = ?", (new, old))


def move_events(tx: Transaction, old: str, new: str) -> None:
    tx.write("UPDATE events SET name = ? WHERE name = ?", (new, old))


def move_event_params(tx: Transaction, name: str, old: str, new: str) -> None:
    tx.write("UPDATE events SET param = ? WHERE name = ? AND param = ?", (new, name, old))


def _move_figures(tx: Transaction, old: str, new: str) -> None:
    """They are added to those that the new name has."""
    rows = tx.rows(f"DELETE FROM job_figures WHERE {_OWN} RETURNING day, job, body", _own(old))
    moved = {(day, new + job.removeprefix(old)): figures.decode_day(body) for day, job, body in rows}
    figures.add(tx, Figures(moved))


def _own(name: str) -> tuple[str, str, str]:
    return name, f"{name}/", f"{name}0"  # the sign after the slash
