"""Read what is applied, as a job file's content."""

from collections.abc import Sequence

from nightrun.formats import parts
from nightrun.model.job import JOBS, JobFile
from nightrun.store.applied import catalog
from nightrun.store.transaction import Transaction


def applied_definitions(tx: Transaction, kinds: Sequence[str]) -> JobFile:
    return parts.join(parts.decode(catalog.entries(tx, kinds)))


def shared_definitions(tx: Transaction) -> JobFile:
    """Everything in the catalog but jobs."""
    return applied_definitions(tx, [kind for kind in parts.KINDS if kind != JOBS])
