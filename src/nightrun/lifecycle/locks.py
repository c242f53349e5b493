"""Take locks and give them back."""

from collections.abc import Iterable, Sequence

from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.rules.locks import HOLDING, Request, front, rank, stages
from nightrun.store.transaction import Transaction
from nightrun.store.work import locks, queue, runs

_HEAD = 8


def take(tx: Transaction, run: RunState, definition: Definition) -> str | None:
    """Take all of a run's locks, or leave it in line and name one that is in the way."""
    earlier = locks.requests_of(tx, [run.id]) if run.locking else []
    if any(request.rank == HOLDING for request in earlier):
        return None  # it has kept them, as between attempts, whatever has become of their capacities
    since = run.fell_due or tx.now
    inherited = locks.of_ancestors(tx, run) if run.parent and definition.job.locks else ()
    place = rank(run, bool(inherited))
    names = {request.name for request in earlier}
    for stage in stages(definition, inherited, run):
        run.locking = True
        names.update(stage)
        locks.join(tx, [Request(run.id, name, units, place, since) for name, units in stage.items()])
        for name in stage:
            if (run.backfill and _is_behind_its_backfill(tx, run)) or not _has_turn(tx, run.id, name):
                return name
    if run.locking:
        locks.grant(tx, run.id, names)
    return None


def is_held_by_backfill(tx: Transaction, name: str) -> bool:
    return any(run.backfill for run in runs.load(tx, [request.run for request in locks.line(tx, name, 1)]))


def give_back(tx: Transaction, leaving: Sequence[RunState]) -> None:
    """Give up locks and places in line."""
    if numbers := [run.id for run in leaving if run.locking]:
        wake_front(tx, locks.leave(tx, numbers))
        for run in leaving:
            run.locking = False


def wake_front(tx: Transaction, names: Iterable[str]) -> None:
    """Wake the waiters who may now have their turn."""
    queue.wake(tx, runs.load(tx, [request.run for name in names for request in _front(tx, name)]))


def _is_behind_its_backfill(tx: Transaction, run: RunState) -> bool:
    """Runs that fall due together stand in line by their numbers, so the loaded ones can show that it is full."""
    before = (tx.runs.by_number.get(run.id - step) for step in range(1, (run.backfill_at_once or 1) + 1))
    return run.fell_due == tx.now and all(
        each and each.locking and (each.backfill, each.fell_due) == (run.backfill, tx.now) for each in before
    )


def _has_turn(tx: Transaction, run: int, name: str) -> bool:
    """Thousands may have their turn at once. They come in about the line's order, so its head mostly tells."""
    most = _HEAD
    while True:
        first = [request.run for request in _front(tx, name, most)]
        if run in first or len(first) < most:
            return run in first
        most *= _HEAD


def _front(tx: Transaction, name: str, most: int | None = None) -> list[Request]:
    """The waiters whose turn it is."""
    capacity = locks.capacity(tx, name)
    waiters, free = locks.first_waiters(tx, name, capacity, most or capacity)
    return front(waiters, capacity, free)
