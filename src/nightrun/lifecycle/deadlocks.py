"""Alert of each deadlock once. The audit trail remembers it across restarts and instances."""

from nightrun.lifecycle import outbox
from nightrun.readiness.deadlocks import Cycle, find_deadlocks, parents_in
from nightrun.store.administration import audit
from nightrun.store.transaction import Transaction

_ACTION = "deadlock"
_RECENT = 200
_NAMED = 100


def report(tx: Transaction) -> None:
    for cycle in unreported(tx):
        audit.add(tx, _ACTION, parents_in(cycle)[0], _summary(cycle))
        outbox.alert_deadlock(tx, [wait.run for wait in cycle])


def unreported(tx: Transaction) -> list[Cycle]:
    return [cycle for cycle in find_deadlocks(tx).cycles if not _is_reported(tx, cycle)]


def _is_reported(tx: Transaction, cycle: Cycle) -> bool:
    """It stays the same one while the same parents are at the same steps, whichever of their children join it."""
    parents = parents_in(cycle)
    began = max(run.step_started or 0 for run in parents)
    return any(
        (action, reason) == (_ACTION, _summary(cycle)) and time >= began
        for time, _, action, _, reason in audit.recent(tx, _RECENT, parents[0].id)
    )


def _summary(cycle: Cycle) -> str:
    return f"The parents in it: {', '.join(str(run.id) for run in parents_in(cycle)[:_NAMED])}"
