"""The keys of a sub-job that was planned without a program's type hints."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import mkstemp

from nightrun.model.errors import BadInput
from nightrun.model.signature import Signature
from nightrun.rules.engines import engine_for
from nightrun.selections.selection import Selection
from nightrun.worker.environment import Account
from nightrun.worker.step import PreparedStep

VARIABLE = "NIGHTRUN_KEYS"


def require_known_selection(step: PreparedStep, signature: Signature) -> None:
    """The keys replace the default of `split`, which the plan of a step on an engine could not keep to."""
    assert step.definition.sub_job_of
    name, values = step.definition.sub_job_of.split, step.values
    if (
        engine_for(step.definition.job, step.written)
        and name not in values.variant | values.job_params | values.step_params
        and any(each.name == name and each.default for each in signature.parameters)
    ):
        raise BadInput(
            f"The program has a default for {name!r}, but a step on an engine is split without its program. "
            f"Give {name!r} in the job's params or its variant, and start the job anew."
        )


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
