"""Hold a run whose start condition is met, if a rule says so."""

from collections.abc import Sequence

from nightrun.model.intercept import Intercept
from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.store.administration import audit, system
from nightrun.store.transaction import Transaction


def rules_for(tx: Transaction, woken: Sequence[RunState]) -> Sequence[Intercept]:
    """They are read only if one of these runs could be held."""
    return system.intercepts(tx) if any(map(_can_be_held, woken)) else ()


def catch(tx: Transaction, run: RunState, rules: Sequence[Intercept], due_since: float | None) -> bool:
    """`due_since` is None for a run that falls due just now."""
    if not _can_be_held(run):
        return False
    for rule in rules:
        was_in_force = due_since is None or rule.added.timestamp() <= due_since
        # A member or child is part of a run that has been let through, unless the rule names members.
        if was_in_force and (not run.parent or "/" in rule.job) and rule.covers(run.job, run.username):
            run.status, run.queue, run.held, run.intercept = Status.SCHEDULED, None, True, str(rule)
            audit.add(tx, "intercept", run, f"by the rule for {rule}")
            return True
    return False


def _can_be_held(run: RunState) -> bool:
    # One that has a place at a lock was let through before, or is a sub-job.
    return run.intercept is None and not (run.started or run.locking or run.stop)
