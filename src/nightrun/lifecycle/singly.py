"""Replay a batch that failed on its data one run at a time, so that a bad run stops only itself."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from nightrun.lifecycle import end
from nightrun.model.errors import UNFORESEEN
from nightrun.model.run import Reason
from nightrun.model.values import clean_text
from nightrun.store import runs
from nightrun.store.transaction import Transaction

log = logging.getLogger("nightrun")

T = TypeVar("T")


def one_by_one(tx: Transaction, numbers: Sequence[int], change: Callable[[int], Sequence[T]]) -> list[T]:
    """Make a change for each of these runs, and join what it gives. A run for which it fails is cancelled."""
    given: list[T] = []

    def change_one(number: int) -> None:
        given.extend(change(number))

    for number in numbers:
        before = len(given)
        if error := tx.attempt(partial(change_one, number)):
            del given[before:]
            _give_up(tx, number, error)
    return given


def _give_up(tx: Transaction, number: int, error: Exception) -> None:
    log.error("Run %d cannot be carried on. %s", number, UNFORESEEN, exc_info=error)
    message = clean_text(f"nightrun could not carry this run on: {type(error).__name__}: {error}", 2000)
    if tx.attempt(partial(end.cancel, tx, runs.load(tx, [number]), Reason.ERROR, message)):
        # What follows from its end fails too, so it ends without telling anything else.
        (run,) = runs.load(tx, [number])
        run.reason, run.message = Reason.ERROR, message
        end.store_end(tx, [run])
    tx.wake = True  # for the work process that it was to have
