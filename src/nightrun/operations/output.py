"""Read a run's log and spool."""

from typing import Literal

from nightrun.model import limits
from nightrun.model.errors import BadInput, Refused
from nightrun.model.run import OutputPart
from nightrun.operations import arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import operation
from nightrun.operations.polling import polls
from nightrun.store.results import output, output_notes

_PIECES = 8


@operation("viewer", route="GET /runs/{run}/output", patterns="lookup")
def read_output(
    call: Call, run: RunName, stream: Literal["log", "spool"], *, position: int = 0, timeout: float = 0
) -> OutputPart:
    """The next stretch of a log or spool.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        stream: The log or the spool.
        position: 0, or where the last stretch said to go on.
        timeout: How many seconds to wait for more, if there is none yet.
    """
    if stream not in ("log", "spool") or not 0 <= position < arguments.PAST_NUMBERS:
        raise BadInput("The stream is 'log' or 'spool', and the position is 0 or one that a read gave.")
    for _ in polls(timeout):
        with call.read() as tx:
            found = lookup.find(tx, run)
            pieces = output.read(tx, found.id, stream, position, _PIECES)
            is_short = found.ended is not None and len(pieces) < _PIECES
            deletion = output_notes.deletion(tx, found.id, stream) if is_short else None
        if deletion and stream == "spool":  # a sentence in its place could pass for the list
            raise Refused(deletion)
        if deletion:
            return OutputPart(data=f"nightrun: {deletion}\n".encode(), position=position, complete=True)
        if pieces or found.ended is not None:
            break
    parts = []
    for begin, data in pieces:
        if begin > position:
            parts.append(_left_out(begin - position))
        parts.append(data)
        position = begin + len(data)
    return OutputPart(data=b"".join(parts), position=position, complete=is_short)


def _left_out(size: int) -> bytes:
    limit = limits.LOG_BYTES // limits.MIB
    return f"\nnightrun: {size:,} bytes are left out here. A log past {limit} MiB keeps its head and tail.\n".encode()
