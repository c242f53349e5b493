"""The one row that holds the state of the whole system."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec.json import Decoder, decode, encode

from nightrun.model.intercept import Intercept
from nightrun.model.state import System
from nightrun.store.transaction import Query, Transaction

COLUMNS = "revision, running_since, paused, settings, timezone, octet_length(intercepts) > 2, changed_jobs"
STATE: Query = f"SELECT {COLUMNS} FROM system", ()
_decode_intercepts = lru_cache(maxsize=1)(Decoder(tuple[Intercept, ...]).decode)


def read(tx: Transaction) -> System:
    return from_row(tx.rows(*STATE)[0])


def from_row(row: Sequence[Any]) -> System:
    revision, since, paused, settings, timezone, has_intercepts, changed_jobs = row
    return System(
        revision, since, bool(paused), decode(settings), timezone, bool(has_intercepts), changed_jobs.split()
    )


def intercepts(tx: Transaction) -> Sequence[Intercept]:
    return _decode_intercepts(tx.rows("SELECT intercepts FROM system")[0][0])


def first_release_until(tx: Transaction) -> float:
    """The last change under release 0.1.0, or 0."""
    instant: float = tx.rows("SELECT first_release_until FROM system")[0][0]
    return instant


def save(tx: Transaction, system: System) -> None:
    tx.write(
        "UPDATE system SET running_since = ?, paused = ?, settings = ?, timezone = ?",
        (system.running_since, system.paused, encode(system.settings).decode(), system.timezone),
    )
    revise(tx)


def set_intercepts(tx: Transaction, rules: list[Intercept]) -> None:
    tx.write("UPDATE system SET intercepts = ?", (encode(rules).decode(),))


def revise(tx: Transaction) -> None:
    """Make every instance reread the settings, its peers and the runs it works on."""
    tx.write("UPDATE system SET revision = revision + 1")
    tx.revisions += 1
