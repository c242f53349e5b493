"""A parallel step's stored split, and its sub-jobs."""

from collections.abc import Sequence
from typing import NamedTuple

from nightrun.model.state import RunState
from nightrun.store.transaction import Query, Transaction
from nightrun.store.work import runs


class Split(NamedTuple):
    """It is kept until its step has finished, so that a retry or a restart goes on with it."""

    origin: int  # the first of a run and its restarts
    step: int
    planner: int  # the run that preselected
    run: int  # the run and attempt that last started sub-jobs
    attempt: int
    at_once: int
    selecting: str  # the names of the parameters that the worklist depends on, with blanks between them


class Part(NamedTuple):
    """What the plan said of one sub-job."""

    run: int  # its first run; the later ones have this as their `origin`, or repeat it
    planner: int
    step: int
    variant: str
    workload: float
    documents: int


_RESTART = "(SELECT max(id) FROM runs WHERE origin = sub_jobs.run)"
_REPEAT = "(SELECT max(id) FROM runs WHERE repeats = sub_jobs.run AND coalesce(reason, '') <> 'withdrawn')"


def of(tx: Transaction, run: RunState) -> dict[int, Split]:
    """By step."""
    rows = tx.rows("SELECT * FROM splits WHERE origin = ?", (run.origin or run.id,))
    return {row[1]: Split(*row) for row in rows}


def save(tx: Transaction, split: Split) -> None:
    tx.write("DELETE FROM splits WHERE origin = ? AND step = ?", split[:2])
    tx.write("INSERT INTO splits VALUES (?, ?, ?, ?, ?, ?, ?)", split)


def drop(tx: Transaction, run: RunState, steps: Sequence[int]) -> None:
    tx.write_many(
        "DELETE FROM splits WHERE origin = ? AND step = ?", [(run.origin or run.id, step) for step in steps]
    )


def at_once(tx: Transaction, parent: int) -> int:
    found = tx.rows("SELECT at_once FROM splits WHERE run = ?", (parent,))
    return found[0][0] if found else 1


def add_parts(tx: Transaction, parts: Sequence[Part]) -> None:
    tx.write_many("INSERT INTO sub_jobs VALUES (?, ?, ?, ?, ?, ?)", parts)


def query_part(run: RunState) -> Query:
    return "SELECT * FROM sub_jobs WHERE run = ?", (runs.first_try(run),)


def part_of(tx: Transaction, run: RunState) -> Part | None:
    found = tx.rows(*query_part(run))
    return Part(*found[0]) if found else None


def planned_by(tx: Transaction, planners: Sequence[int]) -> list[Part]:
    rows = tx.rows("SELECT * FROM sub_jobs WHERE planner IN each(?)", (tx.each(planners),))
    return sorted(Part(*row) for row in rows)


def page(tx: Transaction, split: Split, after: int, limit: int) -> list[tuple[Part, RunState]]:
    """In the plan's order, each with its latest run."""
    rows = tx.rows(
        f"SELECT *, {_RESTART}, {_REPEAT} FROM sub_jobs WHERE planner = ? AND step = ? AND run > ? "
        "ORDER BY run LIMIT ?",
        (split.planner, split.step, after, limit),
    )
    found = [(Part(*part), max(part[0], restart or 0, repeat or 0)) for *part, restart, repeat in rows]
    latest = {run.id: run for run in runs.load(tx, [number for _, number in found])}
    return [(part, latest[number]) for part, number in found]


def open_repeat(tx: Transaction, split: Split) -> RunState | None:
    """A repeat of one of its sub-jobs that has not ended."""
    parts = [part.run for part in planned_by(tx, [split.planner]) if part.step == split.step]
    return next(iter(runs.select(tx, "repeats IN each(?) AND ended + 0 IS NULL", (tx.each(parts),))), None)


def with_status(tx: Transaction, parent: RunState, status: str) -> list[RunState]:
    """Of the children of its current step."""
    return runs.select(
        tx, "parent = ? AND id >= ? AND status || '' = ?", (parent.id, parent.first_child or 0, status)
    )


def tally(tx: Transaction, parent: RunState) -> dict[str, tuple[float, float, float]]:
    """By status, of the children of its current step: their shares' sum, the largest, and the seconds taken."""
    rows = tx.rows(
        "SELECT status, sum(share), max(share), sum(ended - started) FROM runs WHERE parent = ? AND id >= ? "
        "GROUP BY status",
        (parent.id, parent.first_child or 0),
    )
    return {status: (shares or 0, largest or 0, seconds or 0) for status, shares, largest, seconds in rows}
