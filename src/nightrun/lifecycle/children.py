"""What a parent does while it has children, and once they have ended."""

from collections import defaultdict
from collections.abc import Sequence

from nightrun.model.run import FAILURES, STOPS
from nightrun.model.state import RunState
from nightrun.store import children, system
from nightrun.store.transaction import Transaction

_NAMED = 3


def count_out(tx: Transaction, ended: Sequence[RunState]) -> None:
    by_parent = defaultdict(list)
    for run in ended:
        if run.parent:
            by_parent[run.parent].append(run)
    for parent, own in by_parent.items():
        shares = [run.share for run in own if run.share is not None and run.reason not in FAILURES]
        children.count_out(tx, parent, len(own), sum(shares) if shares else None)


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
