"""Which runs wait for which."""

from collections.abc import Sequence
from typing import Final, Literal, NamedTuple

from nightrun.model.start import When
from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs

_LEAVING = "SELECT predecessor, successor, needs FROM edges WHERE predecessor IN each(?)"


# Between the runs of jobs. What such an edge means is decided anew each time, from the plan.
MATCHED: Final = "matched"


class Edge(NamedTuple):
    predecessor: int
    successor: int
    needs: When | Literal["matched"]


def add(tx: Transaction, edges: Sequence[Edge]) -> None:
    tx.write_many("INSERT INTO edges VALUES (?, ?, ?) ON CONFLICT DO NOTHING", edges)


def leaving(tx: Transaction, predecessors: Sequence[int]) -> list[Edge]:
    return [Edge(*row) for row in tx.rows(_LEAVING, (tx.each(predecessors),))]


def with_successors(tx: Transaction, predecessors: Sequence[int]) -> list[tuple[Edge, RunState]]:
    """The edges that leave these runs, each with the run that it leads to."""
    numbers = (tx.each(predecessors),)
    clauses = "id IN listed(SELECT successor FROM edges WHERE predecessor IN each(?))"
    edges, rows = tx.ask([(_LEAVING, numbers), runs.query(clauses, numbers)])
    successors = {run.id: run for run in runs.from_rows(tx, rows)}
    return [(Edge(*row), successors[row[1]]) for row in edges if row[1] in successors]


def arriving(tx: Transaction, successor: int) -> list[Edge]:
    sql = "SELECT predecessor, successor, needs FROM edges WHERE successor = ? ORDER BY predecessor"
    return [Edge(*row) for row in tx.rows(sql, (successor,))]


def cancelled_before(tx: Transaction, successor: int, trigger: int | None) -> list[RunState]:
    """A run's cancelled predecessors and, last, the run whose end set it going, if that was cancelled."""
    before = "SELECT predecessor FROM edges WHERE successor = ? UNION ALL SELECT ?"
    found = runs.select(tx, f"id IN listed({before}) AND reason || '' IS NOT NULL", (successor, trigger or 0))
    return sorted(found, key=lambda run: (run.id == trigger, run.id))


def open_predecessors(tx: Transaction, successor: int, limit: int) -> list[int]:
    """Some of the runs that a run still waits for."""
    rows = tx.rows(
        "SELECT predecessor FROM edges WHERE successor = ? AND (SELECT ended IS NULL AND "
        "(needs <> 'started' OR started IS NULL) FROM runs WHERE id = predecessor) LIMIT ?",
        (successor, limit),
    )
    return [number for (number,) in rows]
