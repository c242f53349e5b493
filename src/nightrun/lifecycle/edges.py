"""Runs that wait for other runs."""

from collections.abc import Sequence

from nightrun.model.run import Reason
from nightrun.model.start import When
from nightrun.model.state import RunState
from nightrun.rules import outcome
from nightrun.store.transaction import Transaction
from nightrun.store.work import edges, runs
from nightrun.store.work.edges import Edge

Need = tuple[RunState, When]


def count(run: RunState, needs: Sequence[Need]) -> None:
    """Prepare a run, before it is stored, to wait for its predecessors."""
    run.predecessors = len(needs)
    for predecessor, when in sorted(needs, key=lambda need: need[0].due or 0):
        _inherit(run, predecessor)
        if outcome.is_settled(predecessor, when):
            _settle(run, predecessor, when)


def link(tx: Transaction, successors: Sequence[tuple[int, Sequence[Need]]]) -> None:
    edges.add(tx, [Edge(run.id, successor, when) for successor, needs in successors for run, when in needs])
    needed = [(run.id, when) for _, needs in successors for run, when in needs]
    for run in runs.load(tx, [number for number, _ in needed]):
        run.followed = True
    for run in runs.load(tx, [number for number, when in needed if when == "started"]):
        run.start_followed = True


def pass_on(tx: Transaction, changed: Sequence[RunState]) -> None:
    """Tell the successors of runs that have just started or ended."""
    followed = {run.id: run for run in changed if (run.followed if run.ended else run.start_followed)}
    for edge, run in edges.with_successors(tx, list(followed)) if followed else ():
        predecessor = followed[edge.predecessor]
        if edge.needs == edges.MATCHED:
            run.wake_at = run.wake_at if run.ended else tx.now
        elif _is_news(predecessor, edge.needs) and run.predecessors and run.ended is None:
            _inherit(run, predecessor)
            _settle(run, predecessor, edge.needs)
            if run.stop or not run.predecessors:
                run.wake_at = tx.now


def _is_news(predecessor: RunState, needs: When) -> bool:
    if needs == "started":
        return predecessor.ended is None or predecessor.started is None
    return predecessor.ended is not None


def _inherit(run: RunState, predecessor: RunState) -> None:
    if run.due is None:
        run.due, run.date = predecessor.due, predecessor.date


def _settle(run: RunState, predecessor: RunState, needs: When) -> None:
    reason = outcome.cancel_reason(predecessor, needs)
    if reason and not run.stop:
        run.message = outcome.needed(predecessor.id, predecessor.job, needs)
        # A skip by a condition waits for the rest, since a join further down must not go past their failure.
        run.unneeded = reason == Reason.SKIPPED and outcome.is_by_condition(predecessor)
        run.stop = None if run.unneeded else reason
    if not (reason and run.stop):
        run.predecessors -= 1
    if run.unneeded and not (run.predecessors or run.stop):
        run.stop = Reason.SKIPPED
