"""The changing requests that came with an Idempotency-Key, and what they were answered."""

from typing import NamedTuple

from nightrun.model import limits
from nightrun.store.transaction import Transaction


class Earlier(NamedTuple):
    digest: str
    answer: bytes | None


def claim(tx: Transaction, key: str, digest: str) -> None:
    """If the key is taken, this or the next call that reaches the database fails, as `was_taken` tells.

    If another transaction is taking it, that one is waited for.
    """
    tx.write("INSERT INTO requests VALUES (?, ?, ?, NULL)", (key, digest, tx.now))


def was_taken(tx: Transaction, error: BaseException) -> bool:
    return tx.is_duplicate(error, "requests")


def set_answer(tx: Transaction, key: str, answer: bytes) -> None:
    tx.write("UPDATE requests SET answer = ? WHERE key = ?", (answer, key))


def get(tx: Transaction, key: str) -> Earlier | None:
    found = tx.rows("SELECT digest, answer FROM requests WHERE key = ?", (key,))
    return Earlier(*found[0]) if found else None


def forget_old(tx: Transaction, most: int) -> None:
    tx.write(
        "DELETE FROM requests WHERE key IN (SELECT key FROM requests WHERE time < ? ORDER BY time LIMIT ?)",
        (tx.now - limits.REQUEST_KEY_SECONDS, most),
    )
