"""Whether the work of a run that failed has been done since."""

from nightrun.model.occurrence import slot_of
from nightrun.model.state import RunState
from nightrun.readiness.plan import Plan
from nightrun.rules.occurrences import deciding
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs


def done_again(tx: Transaction, old: RunState) -> RunState | None:
    """A later run that has done the same work, or is doing it, and is no restart of this one."""
    later = [run for run in runs.tries_since(tx, old) if (run.origin or run.id) != (old.origin or old.id)]
    if slot := slot_of(old):
        same = runs.load(tx, [run.id for run in Plan(tx).runs_of(old.job, slot) if run.id != old.id])
        later += [run for run in same if run.params == old.params and not run.standing]
    last = deciding([old, *later])
    return last if last.id != old.id and last.reason is None else None
