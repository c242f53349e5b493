"""Which jobs an alert may speak of.

A scheduler with job patterns can put any address on their jobs, so such a job's own contacts learn no more than
that user could ask for. The default contacts are an admin's choice, and learn everything.

The addresses outlast the user's right to the job. Those that it had then are confined: they learn of no other job.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nightrun.model.state import RunState
from nightrun.model.wildcards import covers
from nightrun.store.administration import users
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs


def of_own_contacts(tx: Transaction, run: RunState) -> tuple[str, ...]:
    """The jobs that all who may edit this run's job know. None are named if none of them is limited."""
    own = {each.job.partition("/")[0] for each in (run, *runs.ancestors(tx, run))}
    if definitions.get(tx, run.definition).job.contacts & jobs.confined_contacts(tx, sorted(own)):
        return tuple(sorted(own))
    limits = [user.jobs for user in users.every(tx) if user.is_limited_scheduler]
    if not (limits := [each for each in limits if any(covers(each, name) for name in own)]):
        return ()
    return tuple(
        sorted(own | {name for name in jobs.every(tx) if all(covers(each, name) for each in limits)})
    )


@contextmanager
def limited(tx: Transaction, names: Sequence[str]) -> Iterator[None]:
    before, tx.jobs = tx.jobs, names
    try:
        yield
    finally:
        tx.jobs = before
