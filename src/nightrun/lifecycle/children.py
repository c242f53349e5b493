"""What a parent does while it has children, and once they have ended."""

from collections.abc import Sequence

from nightrun.model.run import FAILURES, STOPS
from nightrun.model.state import RunState
from nightrun.store.administration import system
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, runs

_NAMED = 3


def count_in(parent: RunState, numbers: Sequence[int]) -> None:
    if numbers:
        parent.children += len(numbers)
        parent.first_child = parent.first_child or min(numbers)


def count_out(tx: Transaction, ended: Sequence[RunState]) -> None:
    """Wake each parent whose last children these were, if it is waiting for them."""
    for run in ended:
        if run.parent and (parent := runs.get(tx, run.parent)):
            parent.children -= 1
            if run.share is not None and run.reason not in FAILURES:
                parent.progress = (parent.progress or 0) + run.share
            if not parent.children and parent.queue is None:
                parent.wake_at = tx.now


def pass_stop_down(tx: Transaction, parent: RunState) -> None:
    """A kill or a timeout ends the children too. After its own error, a parent lets them finish."""
    if parent.children and parent.stop in STOPS:
        children.stop(tx, parent.id, killed_with(parent))
        system.revise(tx)


def killed_with(parent: RunState) -> str:
    return f"Killed with its parent, run {parent.id} ({parent.job})."


def failure(tx: Transaction, parent: RunState) -> str | None:
    """Why the children of its current step make the parent fail."""
    assert parent.first_child
    causes = children.failed(tx, parent.id, parent.first_child)
    if not causes:
        return None
    named = ", ".join(f"{run.id} ({run.job}, {run.reason})" for run in causes[:_NAMED])
    more = f" and {len(causes) - _NAMED:,} more" if len(causes) > _NAMED else ""
    return f"{'Run' if len(causes) == 1 else 'Runs'} {named}{more} failed."
