"""The immutable copies of definitions that runs point to."""

from _blake2 import blake2b  # the one in `hashlib`, which would load OpenSSL beside it
from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec.json import Decoder, encode

from nightrun.model.job import Definition
from nightrun.model.state import JobState
from nightrun.store.transaction import Transaction

_CACHE_SIZE = 50_000
_decode = Decoder(Definition).decode


class Copy(NamedTuple):
    id: int
    body: bytes
    definition: Definition


# An id is a digest of the body, so an entry is right for every database and never goes stale.
_cache: dict[int, Copy] = {}


def copy_of(definition: Definition) -> Copy:
    body = encode(definition)
    return Copy(int.from_bytes(blake2b(body, digest_size=8).digest()) >> 1, body, definition)


def save(tx: Transaction, copy: Copy) -> None:
    tx.write("INSERT INTO definitions VALUES (?, ?) ON CONFLICT DO NOTHING", copy[:2])
    _remember(copy)


def load(tx: Transaction, number: int) -> Copy:
    return _cache.get(number) or _read(tx, [number])[0]


def fetch(tx: Transaction, numbers: Iterable[int]) -> None:
    """Read those that are not at hand yet, all in one query."""
    if missing := sorted({number for number in numbers if number not in _cache}):
        _read(tx, missing)


def of_jobs(tx: Transaction, jobs: Collection[JobState]) -> dict[str, Definition]:
    """The definitions in force, by name."""
    fetch(tx, [job.definition for job in jobs])
    return {job.name: get(tx, job.definition) for job in jobs}


def _read(tx: Transaction, numbers: list[int]) -> list[Copy]:
    rows = tx.rows("SELECT id, body FROM definitions WHERE id IN each(?)", (tx.each(numbers),))
    return [_remember(Copy(number, body, _decode(body))) for number, body in rows]


def get(tx: Transaction, number: int) -> Definition:
    return (_cache.get(number) or load(tx, number)).definition


def _remember(copy: Copy) -> Copy:
    if len(_cache) >= _CACHE_SIZE:
        _cache.clear()
    _cache[copy.id] = copy
    return copy
