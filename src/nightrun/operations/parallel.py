"""Parallel steps: one given from Python, and a change to one that is running."""

from collections.abc import Mapping
from typing import Any

import msgspec

from nightrun.lifecycle import sub_jobs
from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.parallel import Parallel
from nightrun.model.values import json_form, require_near_limit
from nightrun.operations import lookup
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Cli, Section, operation
from nightrun.programs.marker import program_name
from nightrun.store.administration import audit


@operation(
    "operator",
    route="POST /runs/{run}/resize",
    patterns="lookup",
    cli=Cli(
        "resize",
        Section.CONTROL,
        50,
        done="Run {run} goes on with {at_once} at once.",
        spellings={"at_once": "N"},
    ),
)
def resize(call: Call, run: RunName, at_once: int, *, reason: str | None = None) -> None:
    """Change how many sub-jobs of a running parallel step work at once. Active ones are left to finish.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        at_once: The new number.
        reason: Why, for the audit trail.

    Example:
        nightrun resize billing 16
    """
    if not 1 <= at_once <= limits.AT_ONCE:
        raise BadInput(f"'at_once' is a whole number from 1 to {limits.AT_ONCE:,}, not {at_once!r}.")
    with call.write(reason) as tx:
        found = lookup.find_started(tx, run)
        sub_jobs.resize(tx, found, at_once)
        audit.add(tx, f"resize to {at_once}", found)


def read_parallel(given: Parallel | Mapping[str, Any]) -> Parallel:
    """A Parallel is checked too, since making one checks no types."""
    require_near_limit(given, "'parallel'", limits.FILE_BYTES)
    try:
        return msgspec.convert(msgspec.to_builtins(given, enc_hook=_plain), Parallel)
    except (TypeError, msgspec.ValidationError) as error:
        place = str(error).replace("`$", "`parallel")
        raise BadInput(f"'parallel' takes the keys of a step's 'parallel': {place}.") from None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return program_name(value) if callable(value) else json_form(value)
