"""Let work count as finished without doing it."""

from collections.abc import Sequence

from nightrun.lifecycle import control, create, events
from nightrun.lifecycle.children import count_in
from nightrun.lifecycle.end import end
from nightrun.lifecycle.restart import current_copy
from nightrun.model.errors import Refused
from nightrun.model.occurrence import Slot
from nightrun.model.run import FAILURES, WAITING, Status
from nightrun.model.state import RunState
from nightrun.readiness.failures import done_again
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs
from nightrun.store.work.definitions import Copy


def bypass(tx: Transaction, run: RunState, result: str | None) -> RunState:
    """Give the run that finishes in place of the work: a waiting one itself, or a new one for a cancelled one."""
    require_bypassable(tx, run)
    if run.ended:
        return _replace(tx, run, result)
    run.bypassed, run.result, run.message = True, result, control.by_user(tx, "Bypassed")
    run.held, run.intercept = False, None
    control.set_aside(tx, [run], Status.RELEASED)
    return run


def require_bypassable(tx: Transaction, run: RunState) -> None:
    if definitions.get(tx, run.definition).tree:
        raise Refused(f"Run {run.id} is a job of a tree. To go past its tasks: nightrun tree skip")
    control.require_status([run], *WAITING, Status.CANCELLED, action="bypass")
    if not run.ended:
        require_unstarted(tx, run)
        return
    old = runs.lineage(tx, run)[-1]
    if again := done_again(tx, old) if old.reason else old:
        deed = "bypassed" if again.bypassed else "run again"
        advice = "" if again.ended else f" To see how that stands: nightrun why {again.id}"
        raise Refused(
            f"Run {run.id} ({run.job}) has been {deed} already, as run {again.id}, "
            f"which is {again.status}.{advice}"
        )


def require_unstarted(tx: Transaction, run: RunState) -> None:
    """A waiting run must have all its work before it, and a start to come."""
    if run.started:
        raise Refused(
            f"Run {run.id} ({run.job}) has failed and waits for its next attempt. "
            f"To end it first: nightrun cancel {run.id}"
        )
    control.require_enabled(tx, run)
    if run.standing and not definitions.get(tx, run.definition).job.has_condition:
        raise Refused(f"Job '{run.job}' starts only by hand, so run {run.id} has no start to go past.")


def bypass_occurrence(tx: Transaction, copy: Copy, slot: Slot, result: str | None) -> RunState:
    """One that was passed over, and has no run of its own."""
    run = create.blank(tx, copy)
    run.due, run.date = run.for_due, run.for_date = slot
    return _finish_new(tx, run, result)


def finish(tx: Transaction, bypassed: Sequence[RunState]) -> None:
    for run in bypassed:
        run.message = run.message or "Bypassed."
    events.announce_start(tx, bypassed)
    end(tx, bypassed)


def _replace(tx: Transaction, named: RunState, result: str | None) -> RunState:
    """As a restart that finishes at once, so the failure stays in the history."""
    old = runs.lineage(tx, named)[-1]
    copy = current_copy(tx, old)
    definitions.save(tx, copy)
    run = create.blank(tx, copy, old.username)
    run.job, run.job_class, run.params, run.event = old.job, old.job_class, old.params, old.event
    run.due, run.date, run.for_due, run.for_date = old.due, old.date, old.for_due, old.for_date
    run.origin, run.repeats = old.origin or old.id, old.repeats
    run.alone, run.no_deliver, run.parent = old.alone, old.no_deliver, old.parent
    if old.key and not runs.with_key(tx, run.username, old.key):
        run.key = old.key  # or the next submit with this key would do the work after all
    parent = runs.get(tx, old.parent) if old.parent else None
    if parent and not parent.ended and old.reason in FAILURES:
        run.share = old.share
    run = _finish_new(tx, run, result)
    if (job := jobs.get(tx, run.job)) and job.last_run in [each.id for each in runs.lineage(tx, run)]:
        jobs.note_latest(tx, run)
    return run


def _finish_new(tx: Transaction, run: RunState, result: str | None) -> RunState:
    run.bypassed, run.result, run.message = True, result, control.by_user(tx, "Bypassed")
    run.by_hand, run.fell_due = True, tx.now
    (run,) = runs.add(tx, run)
    if run.parent and (parent := runs.get(tx, run.parent)):
        first_child = parent.first_child
        count_in(parent, [run.id])
        parent.first_child = first_child  # it may have gone on to another step, or have ended
    finish(tx, [run])
    return run
