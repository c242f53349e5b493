"""The files that runs have attached to their spool, in pieces."""

from nightrun.model import limits
from nightrun.store.transaction import Query, Transaction

_PIECE_BYTES = limits.MIB


def put(tx: Transaction, run: int, step: int, name: str, data: bytes) -> None:
    """It replaces the run's file of that name."""
    tx.write("DELETE FROM attachments WHERE run = ? AND name = ?", (run, name))
    starts = range(0, len(data) or 1, _PIECE_BYTES)
    pieces = [(run, name, start, step, data[start : start + _PIECE_BYTES]) for start in starts]
    tx.write_many("INSERT INTO attachments VALUES (?, ?, ?, ?, ?)", pieces)


def drop_step(tx: Transaction, run: int, step: int) -> None:
    tx.write("DELETE FROM attachments WHERE run = ? AND step = ?", (run, step))


def query_of_run(run: int) -> Query:
    sql = "SELECT name, max(position + length(data)), max(step) FROM attachments WHERE run = ? GROUP BY name"
    return sql, (run,)


def of_run(tx: Transaction, run: int) -> list[tuple[str, int, int]]:
    """Each file's name, size and step, by name."""
    return sorted(tx.rows(*query_of_run(run)))


def read(tx: Transaction, run: int, name: str, position: int, pieces: int) -> list[bytes]:
    sql = (
        "SELECT data FROM attachments WHERE run = ? AND name = ? AND position >= ? ORDER BY position LIMIT ?"
    )
    return [data for (data,) in tx.large_rows(sql, (run, name, position, pieces))]


def whole(tx: Transaction, run: int, name: str) -> bytes:
    return b"".join(read(tx, run, name, 0, limits.ATTACHED_BYTES // _PIECE_BYTES))
