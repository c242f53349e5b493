"""The keys of an external step's sub-job, as a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import mkstemp

from nightrun.selections.selection import Selection
from nightrun.worker.environment import Account
from nightrun.worker.step import PreparedStep

VARIABLE = "NIGHTRUN_KEYS"


def keys_text(step: PreparedStep) -> str:
    assert step.definition.sub_job_of
    selection = Selection[str](step.values.params[step.definition.sub_job_of.split])
    return "".join(f"{entry.low}\n" for entry in selection.entries)


@contextmanager
def keys_file(step: PreparedStep, account: Account | None) -> Iterator[dict[str, str]]:
    """Gives the variable that names it."""
    descriptor, path = mkstemp(prefix="nightrun-keys-")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(keys_text(step))
            if account:
                os.fchown(descriptor, account.user, account.group)
        yield {VARIABLE: path}
    finally:
        with suppress(OSError):  # the step may have moved it
            os.unlink(path)
