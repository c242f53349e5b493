"""A run's spool or log as one piece of text, and as a PDF."""

from collections.abc import Container
from typing import Literal

from nightrun.model import limits
from nightrun.model.errors import Refused
from nightrun.model.sizes import spell_size
from nightrun.model.state import RunState
from nightrun.store.results import output, output_notes
from nightrun.store.transaction import Transaction


def read(
    tx: Transaction, run: RunState, stream: Literal["log", "spool"], steps: Container[int] | None = None
) -> bytes:
    """Of a spool, only what the last attempt at each step wrote, or at each of `steps`."""
    if cause := output_notes.deletion(tx, run.id, stream):
        raise Refused(cause)
    if stream == "spool":
        written = output_notes.last_attempts(tx, run)
        stretches = [each for step, each in written.items() if steps is None or step in steps]
    else:
        stretches = [range(output.size(tx, run.id, stream))]
    size = sum(map(len, stretches))
    if size > limits.MAIL_BYTES:
        raise Refused(
            f"The {stream} of run {run.id} has {spell_size(size)}, and at most {spell_size(limits.MAIL_BYTES)} "
            f"is mailed, printed or made a PDF. To save it: nightrun {stream} {run.id} > FILE"
        )
    return b"".join(output.between(tx, run.id, stream, each) for each in stretches)


def as_pdf(run: RunState, data: bytes) -> bytes:
    from nightrun.formats.pdf import write_pdf

    return write_pdf(data, f"{run.job}, {run.date or 'no date'}, run {run.id}")
