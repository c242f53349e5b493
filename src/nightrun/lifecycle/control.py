"""What an operator does to runs, and to the whole system."""

from collections.abc import Sequence

from nightrun.lifecycle import end, locks
from nightrun.model.errors import Refused
from nightrun.model.event import FILE
from nightrun.model.intercept import PASSED
from nightrun.model.run import FAILURES, WAITING, Reason, Status
from nightrun.model.state import RunState
from nightrun.model.values import clean_text
from nightrun.rules import blockers, needed_event
from nightrun.store.administration import system
from nightrun.store.applied import jobs
from nightrun.store.reports import tonight
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, queue

_INSTEAD = {
    Status.ACTIVE: "To end it: nightrun kill {}",
    Status.FINISHED: "To run it again: nightrun repeat {}",
    Status.CANCELLED: "To take it up again: nightrun restart {}",
}


def require_status(chosen: Sequence[RunState], *allowed: Status, action: str) -> None:
    for run in chosen:
        if run.status not in allowed:
            instead = _INSTEAD.get(run.status, "To withdraw it: nightrun cancel {}").format(run.id)
            raise Refused(f"Cannot {action} run {run.id} ({run.job}): it is {run.status}. {instead}")


def hold(tx: Transaction, chosen: Sequence[RunState]) -> None:
    """Take waiting runs back to scheduled; they keep their start conditions."""
    require_status(chosen, *WAITING, action="hold")
    set_aside(tx, chosen)
    for run in chosen:
        run.held = True


def set_aside(tx: Transaction, chosen: Sequence[RunState], status: Status = Status.SCHEDULED) -> None:
    """Take waiting runs out of the queue and of every line at a lock."""
    locks.give_back(tx, chosen)
    for run in chosen:
        run.status, run.queue = status, None
        run.wake_at = tx.now if run.stop or status == Status.RELEASED else blockers.next_look(run, tx.now)


def release(tx: Transaction, chosen: Sequence[RunState], *, now: bool) -> None:
    """Lift a hold or take a bypass back; with `now`, also waive the start condition. Locks still count."""
    for run in chosen:
        require_releasable(tx, run, now=now)
        disabled = _is_disabled(tx, run)
        unconditional = run.standing and not definitions.get(tx, run.definition).job.has_condition
        if not (now or run.held):
            run.bypassed, run.result, run.message = False, None, None
        run.held, run.intercept = False, run.intercept and PASSED
        if now:
            if not _keeps_waiting(tx, run):
                run.awaits, run.expires = None, None
            if run.unneeded and not run.stop:  # it only waited to be skipped
                run.unneeded, run.message = False, None
            run.not_before, run.predecessors = None, 0
            run.start_by, run.any_time = None, True
        if run.status != Status.READY and not disabled and (now or not unconditional):
            run.status, run.wake_at = Status.RELEASED, tx.now


def require_releasable(tx: Transaction, run: RunState, *, now: bool, held: bool = False) -> None:
    """With `held`, it counts as held."""
    require_status([run], *WAITING, action="release")
    held = held or run.held
    if now or not held:
        require_enabled(tx, run)
    is_next = (run.not_before or 0) <= tx.now and not (held or run.predecessors)
    if now and is_next and _keeps_waiting(tx, run):
        raise needed_event.refusal(run, definitions.get(tx, run.definition), tx.now)
    if not (now or held or run.bypassed):
        raise Refused(
            f"Run {run.id} ({run.job}) is not held. To start it at once: nightrun release --now {run.id}"
        )


def _keeps_waiting(tx: Transaction, run: RunState) -> bool:
    """For a file or an event that it reads. `nightrun run` has nobody to raise a member's event."""
    definition = definitions.get(tx, run.definition)
    can_come = run.awaits == FILE or bool(run.awaits and run.standing)
    return can_come and needed_event.is_lacking(run, definition)


def require_enabled(tx: Transaction, run: RunState) -> None:
    if _is_disabled(tx, run):
        raise Refused(f"Job '{run.job}' is disabled. To go on with its times: nightrun enable {run.job}")


def _is_disabled(tx: Transaction, run: RunState) -> bool:
    job = jobs.get(tx, run.job) if run.standing else None
    return bool(job and job.disabled)


def withdraw(tx: Transaction, chosen: Sequence[RunState]) -> None:
    require_status(chosen, *WAITING, action="cancel")
    # One that waits for a retry has run and failed; to call it withdrawn would hide that.
    for run in chosen:
        if run.started:  # without a retry it is a tree job between two spells of work
            deed = "Its retry was cancelled" if run.attempt > 1 else "Killed"
            end.cancel(tx, [run], Reason.KILLED, by_user(tx, deed))
    end.cancel(tx, [run for run in chosen if not run.started], Reason.WITHDRAWN, by_user(tx, "Withdrawn"))


def kill(tx: Transaction, chosen: Sequence[RunState]) -> None:
    """Have active runs stopped. Each ends, and frees its locks, once its processes are gone."""
    between_attempts = [run for run in chosen if run.started and run.status in WAITING]
    active = [run for run in chosen if run not in between_attempts]
    require_status(active, Status.ACTIVE, action="kill")
    withdraw(tx, between_attempts)
    for run in active:
        run.stop, run.message, run.wake_at = Reason.KILLED, by_user(tx, "Killed"), tx.now
    system.revise(tx)


def dismiss(tx: Transaction, chosen: Sequence[RunState]) -> None:
    for run in chosen:
        require_failure(run)
        run.dismissed = True


def dismiss_jobs(tx: Transaction, chosen: Sequence[RunState]) -> None:
    """These failures, and all others of their jobs."""
    dismiss(tx, chosen)
    for run in chosen:
        tonight.dismiss_all(tx, run.job)


def require_failure(run: RunState) -> None:
    if run.reason not in FAILURES:
        state = f"{run.status}/{run.reason}" if run.reason else run.status
        raise Refused(f"Cannot dismiss run {run.id} ({run.job}): it is {state}, which is no failure.")


def set_paused(tx: Transaction, paused: bool) -> bool:
    """False if nothing changed."""
    state = system.read(tx)
    if state.paused == paused:
        return False
    state.paused = paused
    if not paused:
        state.running_since = tx.now
        queue.wake_released(tx)
    system.save(tx, state)
    return True


def by_user(tx: Transaction, deed: str) -> str:
    return clean_text(f"{deed} by {tx.user}" + (f": {tx.reason}" if tx.reason else "."), 2000)
