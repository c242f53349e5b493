"""Who may take a lock.

Every line is in the same order: holders, then waiters by class and age, and in each class a backfill's last.
A run takes its locks once it stands at the front of all its lines. While it waits for one, it keeps its place
at the others, so later runs cannot starve it, and since all lines agree on the order, no two runs wait for
each other.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from nightrun.model.job import Definition
from nightrun.model.state import RunState

HOLDING = ""
AT_ONCE = "at_once:"
BACKFILL = "backfill:"


class Request(NamedTuple):
    run: int
    name: str
    units: int
    rank: str  # HOLDING, or what `rank` gives a waiter
    since: float


def overlap_lock(job: str) -> str:
    return f"job:{job}"


def at_once_lock(parent: int) -> str:
    """Each sub-job takes one unit of it."""
    return f"{AT_ONCE}{parent}"


def backfill_lock(run: RunState) -> str:
    """Each run of a backfill takes one unit of it. The name ends in its capacity."""
    return f"{BACKFILL}{run.backfill}:{run.backfill_at_once or 1}"


def is_private(name: str) -> bool:
    """Whether nightrun made this lock. Users' names have no colon."""
    return ":" in name


def is_shared(name: str) -> bool:
    """Whether it can have several holders, as all but a job's own lock can."""
    return not name.startswith(overlap_lock(""))


def rank(run: RunState, has_inherited: bool) -> str:
    """A holder's children go first: the others may be waiting for that holder, which waits for them."""
    return f"0{run.job_class}" if has_inherited else f"{run.job_class}b" if run.backfill else run.job_class


def stages(
    definition: Definition, inherited: Collection[str] = (), run: RunState | None = None
) -> list[dict[str, int]]:
    """The units that a run needs. It joins a stage's lines only once it is at the front of the last one's.

    That way a run that waits for its own job's last run keeps no other job from a shared lock.
    """
    if run and run.parent and definition.sub_job_of:
        return [{at_once_lock(run.parent): 1}]
    paced = {backfill_lock(run): 1} if run and run.backfill else {}
    exclusive = definition.is_job and definition.job.overlap != "allow"
    own = {overlap_lock(definition.name): 1} if exclusive else {}
    shared = {name: units for name, units in definition.job.lock_units.items() if name not in inherited}
    return [stage for stage in (paced, own, shared) if stage]


def front(line: Sequence[Request], capacity: int, free: int | None = None) -> list[Request]:
    """Those who fit, without anyone passing a request that does not. By default all of the capacity is free."""
    free = capacity if free is None else free
    for place, request in enumerate(line):
        # A capacity may have been lowered since the run asked. It then needs the lock to itself.
        free -= min(request.units, capacity)
        if free < 0:
            return list(line[:place])
    return list(line)
