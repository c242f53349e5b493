"""Move what is stored under a job's name, or under those of its members and sub-jobs, to another name."""

from collections.abc import Mapping, Sequence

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


def definitions_in_history(tx: Transaction, names: Sequence[str]) -> dict[str, list[int]]:
    """Those of each job's runs. Submitted work and trees may have its name too, but are not its own."""
    answers = tx.ask([(f"SELECT DISTINCT definition FROM runs WHERE {_OWN}", _own(name)) for name in names])
    definitions.fetch(tx, [number for rows in answers for (number,) in rows])
    return {
        name: [number for (number,) in rows if (each := definitions.get(tx, number)).saved and not each.tree]
        for name, rows in zip(names, answers, strict=True)
    }


def move(tx: Transaction, names: Mapping[str, str], histories: Mapping[str, Sequence[int]]) -> None:
    """`histories` is what `definitions_in_history` gave."""
    renamed = {old: (new, len(old) + 1, *_own(old)) for old, new in names.items()}
    tx.write_many(
        f"UPDATE runs {_RENAME} WHERE {_OWN} AND definition IN each(?)",
        [(*values, tx.each(histories[old])) for old, values in renamed.items()],
    )
    _move_figures(tx, names)
    night_changes.rename(tx, names)  # which also keeps the list of the jobs that have some
    for table in schema.tables(tx):
        if "job" in table.columns and table.name not in ("runs", "job_figures"):
            if "job" in table.key:  # a removed job of the new name may have left some
                taken = f"SELECT ? || substr(job, CAST(? AS INTEGER)) FROM {table.name} WHERE {_OWN}"
                tx.write_many(f"DELETE FROM {table.name} WHERE job IN ({taken})", list(renamed.values()))
            tx.write_many(f"UPDATE {table.name} {_RENAME} WHERE {_OWN}", list(renamed.values()))
    pairs = [(new, old) for old, new in names.items()]
    tx.write_many("UPDATE watches SET top = ? WHERE top = ?", pairs)
    tx.write_many("UPDATE jobs SET name = ? WHERE name = ?", pairs)
    known = {each.name: json.decode(each.body, type=str) for each in catalog.entries(tx, [_IDENTITIES])}
    identities = {new: known.get(old, old) for old, new in names.items()}
    # A later job of the old name is another one.
    identities |= {old: f"{old}\t{new}\t{tx.now}" for old, new in names.items()}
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


def _move_figures(tx: Transaction, names: Mapping[str, str]) -> None:
    """They are added to those that the new name has."""
    sql = f"DELETE FROM job_figures WHERE {_OWN} RETURNING day, job, body"
    moved = {
        (day, new + job.removeprefix(old)): figures.decode_day(body)
        for (old, new), rows in zip(names.items(), tx.ask([(sql, _own(old)) for old in names]), strict=True)
        for day, job, body in rows
    }
    figures.add(tx, Figures(moved))


def _own(name: str) -> tuple[str, str, str]:
    return name, f"{name}/", f"{name}0"  # the sign after the slash
