"""Logs, spools and dumps, in pieces. Positions and sizes count the bytes as the run wrote them."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from nightrun.model import limits
from nightrun.model.errors import Refused
from nightrun.model.messages import Stream
from nightrun.store.transaction import Query, Row, Transaction

SIZE = "coalesce(full_size, length(data))"  # of a piece, in SQL
_COMPRESSED_FROM = 4 * limits.KIB
_COMPRESSION_LEVEL = 1
_TAIL_PIECES = 20
_TAIL_BYTES = 16384
_BACK = (
    "SELECT position, data, full_size FROM output WHERE run = ? AND stream = ? AND position < ? "
    "ORDER BY position DESC LIMIT ?"
)
_STREAMS = get_args(Stream)
_SIZES = "SELECT CAST(value AS BIGINT), {} FROM each(?)".format(
    ", ".join(
        f"coalesce((SELECT position + {SIZE} FROM output WHERE run = CAST(value AS BIGINT) "
        f"AND stream = '{stream}' ORDER BY position DESC LIMIT 1), 0)"
        for stream in _STREAMS
    )
)


class Piece(NamedTuple):
    run: int
    stream: Stream
    position: int
    data: bytes
    claim: int
    full_size: int | None = None  # set once `data` is compressed


def compress(piece: Piece) -> Piece:
    if piece.full_size or len(piece.data) < _COMPRESSED_FROM:
        return piece
    import zstandard

    return piece._replace(data=zstandard.compress(piece.data, _COMPRESSION_LEVEL), full_size=len(piece.data))


def _as_written(run: int, stream: Stream, data: bytes, full_size: int | None) -> bytes:
    if full_size is None:
        return data
    import zstandard

    try:
        return zstandard.decompress(data)
    except zstandard.ZstdError:
        raise Refused(f"The {stream} of run {run} is damaged in the database. Restore a backup.") from None


def append(tx: Transaction, pieces: Sequence[Piece]) -> None:
    """Store the pieces whose claim still stands. Storing one twice does no harm."""
    tx.write_many(
        "INSERT INTO output SELECT id, ?, ?, ?, ? FROM runs WHERE id = ? AND claim = ? AND ended + 0 IS NULL "
        "ON CONFLICT DO NOTHING",
        [
            (piece.stream, piece.position, piece.data, piece.full_size, piece.run, piece.claim)
            for piece in map(compress, pieces)
        ],
    )
    for piece in pieces:
        end = piece.position + (piece.full_size or len(piece.data))
        if piece.stream == "log" and end > limits.LOG_BYTES:
            half = limits.LOG_BYTES // 2
            tx.write(
                "DELETE FROM output WHERE run = ? AND stream = 'log' AND position >= ? AND position < ?",
                (piece.run, half, min(end - half, piece.position)),
            )


def size(tx: Transaction, run: int, stream: Stream) -> int:
    """How many bytes were written, counting those that a long log has dropped."""
    return sizes(tx, [run])[run][stream]


def sizes(tx: Transaction, runs: Sequence[int]) -> dict[int, dict[str, int]]:
    """By run and stream."""
    rows = tx.rows(_SIZES, (tx.each(runs),)) if runs else []
    return {run: dict(zip(_STREAMS, found, strict=True)) for run, *found in rows}


def read(tx: Transaction, run: int, stream: Stream, position: int, pieces: int) -> list[tuple[int, bytes]]:
    """The next pieces from a position on, each with its own."""
    rows = tx.large_rows(
        "SELECT position, data, full_size FROM output WHERE run = ? AND stream = ? AND position >= ? "
        "ORDER BY position LIMIT ?",
        (run, stream, position, pieces),
    )
    return [(begin, _as_written(run, stream, *stored)) for begin, *stored in rows]


def between(tx: Transaction, run: int, stream: Stream, stretch: range) -> bytes:
    """The pieces that begin in this stretch."""
    rows = tx.large_rows(
        "SELECT data, full_size FROM output WHERE run = ? AND stream = ? AND position >= ? AND position < ? "
        "ORDER BY position",
        (run, stream, stretch.start, stretch.stop),
    )
    return b"".join(_as_written(run, stream, *stored) for stored in rows)


def read_back(
    tx: Transaction, run: int, stream: Stream, position: int, pieces: int
) -> list[tuple[int, bytes]]:
    """The pieces before a position, the last first."""
    rows = tx.large_rows(_BACK, (run, stream, position, pieces))
    return [(begin, _as_written(run, stream, *stored)) for begin, *stored in rows]


def query_last(run: int, stream: Stream, pieces: int = 1) -> Query:
    return _BACK, (run, stream, 2**62, pieces)


def last(tx: Transaction, run: int, stream: Stream) -> bytes:
    """The last piece."""
    return _joined(run, stream, tx.rows(*query_last(run, stream)))


def last_lines(tx: Transaction, run: int, streams: Sequence[Stream], count: int) -> list[list[str]]:
    """Of each stream, those that are not blank."""
    answers = tx.ask([query_last(run, each, 1 if each == "dump" else _TAIL_PIECES) for each in streams])
    return [_lines(_joined(run, *each), count) for each in zip(streams, answers, strict=True)]


def _joined(run: int, stream: Stream, backwards: list[Row]) -> bytes:
    return b"".join(_as_written(run, stream, *stored) for _, *stored in reversed(backwards))


def _lines(data: bytes, count: int) -> list[str]:
    lines = data[-_TAIL_BYTES:].decode(errors="replace").splitlines()
    return [line for line in lines if line.strip()][-count:]
