"""What is known about a run's output: where its steps' spools end, and what has been deleted.

The notes are further streams in `output`, so they come and go with their run.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import json

from nightrun.model.state import RunState
from nightrun.store.results import output
from nightrun.store.transaction import Transaction

_NOTE = "INSERT INTO output (run, stream, position, data) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
_READ = "SELECT data FROM output WHERE run = ? AND stream = ? ORDER BY position"
_DELETIONS = "SELECT stream, data FROM output WHERE run = ? AND stream IN ('deleted log', 'deleted spool')"


class Attempt(NamedTuple):
    run: int
    claim: int
    step: int


def end_attempts(tx: Transaction, over: Sequence[Attempt]) -> None:
    """All their output is stored. The last step's only attempt needs no note."""
    sizes = output.sizes(tx, [each.run for each in over])
    tx.write_many(
        _NOTE, [(run, "steps", claim, json.encode([step, sizes[run]["spool"]])) for run, claim, step in over]
    )


def last_attempts(tx: Transaction, run: RunState) -> dict[int, range]:
    """By step, the stretch of the spool that its last attempt wrote."""
    stretches, begin = {}, 0
    for (note,) in tx.rows(_READ, (run.id, "steps")):
        step, end = json.decode(note, type=tuple[int, int])
        stretches[step], begin = range(begin, end), end
    if (size := output.size(tx, run.id, "spool")) > begin:
        stretches[run.step] = range(begin, size)
    return stretches


def note_deleted(tx: Transaction, runs: Iterable[int], stream: str, by: str = "") -> None:
    """Without a user, it was for its age."""
    tx.write_many(_NOTE, [(run, f"deleted {stream}", 0, by.encode()) for run in runs])


def deletion(tx: Transaction, run: int, stream: str) -> str | None:
    """If the stream was deleted before its run, a sentence that says so."""
    notes: dict[str, bytes] = dict(tx.rows(_DELETIONS, (run,)))
    if (user := notes.get(f"deleted {stream}")) is not None:
        if user:
            return f"The {stream} of run {run} has been deleted by {user.decode()}."
        return f"The {stream} of run {run} was past its retention, and has been deleted."
    return None
