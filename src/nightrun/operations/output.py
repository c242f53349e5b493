"""Read a run's log and spool: in parts, or as its last lines."""

from collections.abc import Iterator
from typing import Literal

from nightrun.model import limits
from nightrun.model.errors import BadInput, Refused
from nightrun.model.run import OutputLines, OutputPart
from nightrun.model.text import without_colours
from nightrun.operations import arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import operation
from nightrun.operations.polling import polls
from nightrun.store.results import output, output_notes

_PIECES = 8
_LINE_LENGTH = 2000
_MOST_LINES = 5000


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
    if not 0 <= position < arguments.PAST_NUMBERS:
        raise BadInput("The position is 0 or one that a read gave.")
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


@operation("viewer", route="GET /runs/{run}/lines", patterns="lookup")
def last_lines(
    call: Call, run: RunName, stream: Literal["log", "spool"], *, find: str | None = None, count: int = 500
) -> OutputLines:
    """The last lines of a log or spool. It looks at the last 64 MiB, and cuts lines at 2,000 characters.

    Colour codes are left out.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        stream: The log or the spool.
        find: Only lines that hold this text, in any case.
        count: At most this many.
    """
    if not 1 <= count <= _MOST_LINES:
        raise BadInput(f"The count is from 1 to {_MOST_LINES:,}.")
    with call.read() as tx:
        number = lookup.find(tx, run).id
        if deletion := output_notes.deletion(tx, number, stream):
            return OutputLines(lines=[f"nightrun: {deletion}"], size=0, whole=True)
        size = output.size(tx, number, stream)
    word, found, looked_at = (arguments.text(find) or "").lower(), list[str](), 0
    for block in _blocks(call, number, stream, size):
        if len(found) > count or looked_at >= limits.LOG_BYTES:
            return OutputLines(lines=found[:count][::-1], size=size, whole=False)
        looked_at += len(block)
        text = without_colours(block.decode(errors="replace"))
        if word in text.lower():
            fitting = [line for line in text.split("\n") if word in line.lower()]
            found += [_cut(line, word) for line in fitting[: -count - 2 : -1]]
    return OutputLines(lines=found[:count][::-1], size=size, whole=len(found) <= count)


def _blocks(call: Call, run: int, stream: Literal["log", "spool"], size: int) -> Iterator[bytes]:
    """Whole lines without the last one's newline, from the end backwards. An endless line comes in parts."""
    position, rest = size, b""
    while position:
        with call.read() as tx:
            pieces = output.read_back(tx, run, stream, position, _PIECES)
        if not pieces:
            break
        for begin, data in pieces:
            if begin + len(data) < position:  # a long log has lost its middle
                yield b"[...]\n" + rest
                rest = b""
            rest = data.removesuffix(b"\n") if position == size else data + rest
            first, newline, lines = rest.partition(b"\n")
            if newline or len(first) > limits.MIB:
                yield lines if newline else first
                rest = first if newline else b""
            position = begin
    if size:
        yield rest


def _cut(line: str, word: str) -> str:
    if len(line) <= _LINE_LENGTH:
        return line
    begin = max(0, line.lower().find(word) - _LINE_LENGTH // 4)
    end = begin + _LINE_LENGTH
    return "[...] " * (begin > 0) + line[begin:end] + " [...]" * (end < len(line))
