"""Make a change for many runs: together, or after that has failed one by one, so that a bad run stops only itself."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, TypeVar

from nightrun.lifecycle import end
from nightrun.model.errors import UNFORESEEN
from nightrun.model.messages import Report
from nightrun.model.run import Reason
from nightrun.model.state import RunState
from nightrun.model.values import clean_text
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs

log = logging.getLogger("nightrun")

Item = TypeVar("Item", RunState, Report)
Result = TypeVar("Result")
Change = Callable[[Transaction, Sequence[Item]], list[Result] | None]


class Batching(Protocol):
    def __call__(
        self, tx: Transaction, change: Change[Item, Result], items: Sequence[Item]
    ) -> list[Result]: ...


def together(tx: Transaction, change: Change[Item, Result], items: Sequence[Item]) -> list[Result]:
    return (change(tx, items) or []) if items else []


def one_by_one(tx: Transaction, change: Change[Item, Result], items: Sequence[Item]) -> list[Result]:
    """A run for which the change fails is cancelled."""
    results: list[Result] = []

    def change_one(item: Item) -> None:
        results.extend(together(tx, change, [item]))

    for item in items:
        before = len(results)
        if error := tx.attempt(partial(change_one, item)):
            del results[before:]
            _give_up(tx, item.run if isinstance(item, Report) else item.id, error)
    return results


def _give_up(tx: Transaction, number: int, error: Exception) -> None:
    log.error("Run %d cannot be carried on. %s", number, UNFORESEEN, exc_info=error)
    message = clean_text(f"nightrun could not carry this run on: {type(error).__name__}: {error}", 2000)
    (run,) = runs.load(tx, [number])
    if tx.attempt(partial(end.cancel, tx, [run], Reason.ERROR, message)):
        # What follows from its end fails too, so it ends without telling anything else.
        run.reason, run.message = Reason.ERROR, message
        end.mark_ended(tx, [run])
