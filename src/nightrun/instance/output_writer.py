"""Compress and store long output in a thread, one batch at a time, so that no turn waits for it."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from nightrun.model.engine import EngineStep
from nightrun.model.errors import UNFORESEEN, Unavailable
from nightrun.model.values import clean_text
from nightrun.store.database import Database
from nightrun.store.results import output
from nightrun.store.results.output import Piece
from nightrun.store.transaction import Transaction
from nightrun.store.work import engine_steps

log = logging.getLogger("nightrun")

Refusals = dict[int, str]  # by run, why its output cannot be stored


class Batch(NamedTuple):
    pieces: list[Piece]
    engine_steps: list[EngineStep]  # as they stand after these pieces
    stored: Future[Refusals]


class OutputWriter:
    def __init__(self, database: Database) -> None:
        self.on_done: Callable[[], object] = lambda: None  # called from its thread, also after a failure
        self._database = database
        self._thread = ThreadPoolExecutor(1, "output")

    def start(self, pieces: list[Piece], steps: list[EngineStep]) -> Batch:
        stored = self._thread.submit(self._store, pieces, steps)
        stored.add_done_callback(lambda _: self.on_done())
        return Batch(pieces, steps, stored)

    def close(self) -> None:
        self._thread.shutdown()

    def _store(self, pieces: list[Piece], steps: list[EngineStep]) -> Refusals:
        return store(self._database, pieces, steps)


def store(database: Database, pieces: list[Piece], steps: list[EngineStep]) -> Refusals:
    """In a transaction of their own. If that fails on its data, it is repeated run by run."""
    try:
        compressed = [output.compress(piece) for piece in pieces]  # before it takes SQLite's write lock
        with database.transaction("append") as tx:
            write(tx, compressed, steps)
        return {}
    except Unavailable:
        raise
    except Exception:
        with database.transaction("append") as tx:
            return write_run_by_run(tx, pieces, steps)


def write(tx: Transaction, pieces: list[Piece], steps: list[EngineStep]) -> None:
    output.append(tx, pieces)
    engine_steps.note(tx, steps)


def write_run_by_run(tx: Transaction, pieces: list[Piece], steps: list[EngineStep]) -> Refusals:
    refusals = {}
    for run in {piece.run for piece in pieces} | {step.run for step in steps}:
        own = [piece for piece in pieces if piece.run == run], [step for step in steps if step.run == run]
        if error := tx.attempt(partial(write, tx, *own)):
            log.error("The output of run %d cannot be stored. %s", run, UNFORESEEN, exc_info=error)
            refusals[run] = clean_text(
                f"Its output could not be stored: {type(error).__name__}: {error}", 2000
            )
    return refusals
