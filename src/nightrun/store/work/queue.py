"""What the dispatcher takes up next: runs to wake, and runs that wait for a work process.

A run that the transaction has loaded is judged in memory. The database is asked only if another could come first.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import inf
from operator import attrgetter

from nightrun.model.state import RunState, System
from nightrun.store.administration import system
from nightrun.store.loaded_runs import Place
from nightrun.store.transaction import Query, Transaction
from nightrun.store.work import runs

_place: Callable[[RunState], Place] = attrgetter("job_class", "queued", "id")

_NEXT_WAKE = "SELECT min(wake_at) FROM runs WHERE wake_at > ?"
_SYSTEM_AND_NEXT_WAKE = (
    f"SELECT {system.COLUMNS}, (SELECT min(wake_at) FROM runs WHERE wake_at IS NOT NULL) FROM system"
)


class Opening:
    """What every turn needs, so it is asked together with the transaction's beginning."""

    def __init__(self, numbers: Sequence[int], targets: Sequence[str], limit: int) -> None:
        """These runs, the system, and so many from the head of each target's queue."""
        self._numbers, self._targets, self._limit = numbers, targets, limit

    def queries(self, tx: Transaction) -> list[Query]:
        wanted = _heads(tx, self._numbers, self._targets, inf, -inf, self._limit)
        return [(_SYSTEM_AND_NEXT_WAKE, ()), wanted]

    def load(self, tx: Transaction) -> System:
        ((*state, next_wake),), rows = tx.first_answers
        tx.runs.next_wake = inf if next_wake is None else next_wake
        loaded = tx.runs.adopt(rows)
        for target in self._targets if self._limit else ():
            head = sorted([_place(run) for run in loaded if run.queue == target])
            tx.runs.queues[target] = head[self._limit - 1] if len(head) >= self._limit else None
        return system.from_row(state)


def revision_and_next_wake(tx: Transaction) -> tuple[int, float]:
    ((revision, *_, wake_at),) = tx.rows(_SYSTEM_AND_NEXT_WAKE)
    return revision, inf if wake_at is None else wake_at


def next_wake(tx: Transaction) -> float:
    """No run is to be woken before this."""
    soonest = tx.runs.next_wake
    for run in tx.runs.by_number.values():
        if run.wake_at is not None and run.wake_at < soonest:
            soonest = run.wake_at
    return soonest


def woken(tx: Transaction, limit: int) -> list[RunState]:
    loaded, now = tx.runs, tx.now
    if loaded.next_wake <= now:
        due = runs.query("wake_at <= ? ORDER BY wake_at, job_class, id LIMIT ?", (now, limit))
        rows, ((later,),) = tx.ask([due, (_NEXT_WAKE, (now,))])
        loaded.next_wake = now if len(rows) == limit else inf if later is None else later
        return loaded.adopt(rows)
    if next_wake(tx) > now:
        return []
    found: list[RunState] = [
        run for run in loaded.by_number.values() if run.wake_at is not None and run.wake_at <= now
    ]
    return sorted(found, key=lambda run: (run.wake_at, run.job_class, run.id))[:limit]


def wake(tx: Transaction, chosen: Sequence[RunState]) -> None:
    for run in chosen:
        run.wake_at = tx.now


def wake_released(tx: Transaction) -> None:
    """Wake the released runs that do not simply wait for a later time."""
    clauses = "ended IS NULL AND queue IS NULL AND status = 'released' AND coalesce(not_before, 0) <= ?"
    runs.wake_all(tx, clauses, (tx.now,))


def first(tx: Transaction, targets: Sequence[str], queued_by: float, limit: int) -> list[RunState]:
    """At least the head of each target's queue. A run that the rules have yet to look at again is passed over."""
    found: list[RunState] = [
        run
        for run in tx.runs.by_number.values()
        if run.queue in targets
        and (run.queued or 0) <= queued_by
        and not (run.wake_at and run.wake_at <= tx.now)
    ]
    for target in targets:
        if not _has_head(tx, target, found, limit):
            return runs.from_rows(tx, tx.rows(*_heads(tx, (), targets, queued_by, tx.now, limit)))
    return found


def _has_head(tx: Transaction, target: str, found: Sequence[RunState], limit: int) -> bool:
    if target not in tx.runs.queues:
        return False
    last = tx.runs.queues[target]
    return last is None or len([run for run in found if run.queue == target and _place(run) <= last]) >= limit


def _heads(
    tx: Transaction, also: Sequence[int], targets: Sequence[str], queued_by: float, now: float, limit: int
) -> Query:
    values = [value for target in targets for value in (target, queued_by, now, limit)]
    return runs.query(_heads_clause(len(targets)), [tx.each(also), *values])


@cache
def _heads_clause(queues: int) -> str:
    """The numbers come first, because a database spends more on setting up a run's many columns than on a row."""
    head = (
        " UNION ALL SELECT id FROM (SELECT id FROM runs WHERE ended IS NULL AND queue = ? AND queued <= ? "
        "AND (wake_at IS NULL OR wake_at > ?) ORDER BY job_class, queued, id LIMIT ?) AS head"
    )
    return f"id IN listed(SELECT CAST(value AS BIGINT) FROM each(?){head * queues})"
