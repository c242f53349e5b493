"""The immutable copies of definitions that runs point to."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec import MsgspecError, Struct, structs
from msgspec.json import Decoder, decode, encode

from nightrun.model.job import Definition, Job
from nightrun.model.state import JobState
from nightrun.store.transaction import Transaction

_CACHE_SIZE = 50_000
_decode = Decoder(Definition).decode


class Copy(NamedTuple):
    id: int
    body: bytes
    definition: Definition


class _Outline(Struct):
    """What lists still show of a definition whose job cannot be read."""

    name: str = "unreadable"
    zone: str = "UTC"
    saved: bool = False


def copy_of(definition: Definition) -> Copy:
    from hashlib import blake2b  # it loads OpenSSL, which a command that only looks can do without

    body = encode(definition)
    return Copy(int.from_bytes(blake2b(body, digest_size=8).digest()) >> 1, body, definition)


def save(tx: Transaction, *copies: Copy) -> None:
    tx.write_many(
        "INSERT INTO definitions VALUES (?, ?) ON CONFLICT DO NOTHING", [copy[:2] for copy in copies]
    )
    for copy in copies:
        _remember(tx, copy)


def load(tx: Transaction, number: int) -> Copy:
    copy: Copy | None = tx.definitions.get(number)
    return copy or next(iter(_read(tx, [number])), None) or _decoded(number, b"")


def fetch(tx: Transaction, numbers: Iterable[int]) -> None:
    """Read those that are not at hand yet, all in one query."""
    if missing := sorted({number for number in numbers if number not in tx.definitions}):
        _read(tx, missing)


def of_jobs(tx: Transaction, jobs: Collection[JobState]) -> dict[str, Definition]:
    """The definitions in force, by name."""
    fetch(tx, [job.definition for job in jobs])
    found = {job.name: get(tx, job.definition) for job in jobs}
    # A damaged one may have lost its name.
    return {
        name: each if each.name == name else structs.replace(each, name=name, saved=True)
        for name, each in found.items()
    }


def keep(tx: Transaction, number: int, body: bytes | None) -> None:
    """One that came with the answer to another query."""
    if body is not None and number not in tx.definitions:
        _remember(tx, _decoded(number, body))


def _read(tx: Transaction, numbers: list[int]) -> list[Copy]:
    rows = tx.rows("SELECT id, body FROM definitions WHERE id IN each(?)", (tx.each(numbers),))
    return [_remember(tx, _decoded(number, body)) for number, body in rows]


def _decoded(number: int, body: bytes) -> Copy:
    """A damaged one stands for a job without work, so that its runs can be shown and cancelled.

    One that comes to start fails, because its work process cannot read the body either.
    """
    try:
        return Copy(number, body, _decode(body))
    except (MsgspecError, ValueError):
        outline = _Outline()
        with suppress(MsgspecError, ValueError):
            outline = decode(body, type=_Outline)
        return Copy(
            number,
            body,
            Definition(
                name=outline.name, job=Job(timezone=outline.zone), zone=outline.zone, saved=outline.saved
            ),
        )


def get(tx: Transaction, number: int) -> Definition:
    copy: Copy = tx.definitions.get(number) or load(tx, number)
    return copy.definition


def _remember(tx: Transaction, copy: Copy) -> Copy:
    """An id is a digest of the body, so an entry never goes stale."""
    if len(tx.definitions) >= _CACHE_SIZE:
        tx.definitions.clear()
    tx.definitions[copy.id] = copy
    return copy
