"""The one way a run ends. It wakes whatever it touches, and never recurses."""

from collections.abc import Sequence

from nightrun.lifecycle import children, create, deadlines, edges, events, locks, outbox, restart
from nightrun.model.run import FAILURES, Reason, Status
from nightrun.model.state import RunState
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import watches
from nightrun.store.work import backfills, definitions


def end(tx: Transaction, ending: Sequence[RunState]) -> None:
    """End runs as finished, or as cancelled where they have a `reason`."""
    if not ending:
        return
    carried_on = [run for run in ending if run.standing]
    mark_ended(tx, ending)
    outbox.note_ends(tx, [run for run in ending if run.reason or not run.bypassed])
    if saved := [run for run in ending if definitions.get(tx, run.definition).is_job]:
        _tell_jobs(tx, saved)
    edges.pass_on(tx, ending)
    children.count_out(tx, ending)
    for run in carried_on:
        create.following(tx, run)
    for run in ending:
        if (not run.reason or run.unneeded) and (run.origin or run.repeats or (run.by_hand and run.for_due)):
            restart.revive_successors(tx, run)


def _tell_jobs(tx: Transaction, ended: Sequence[RunState]) -> None:
    for run in ended:
        if run.fell_due is None and run.reason in FAILURES:
            jobs.note_latest(tx, run)
    _tell_backfills(tx, [run for run in ended if run.backfill])
    events.announce(tx, ended)
    deadlines.take_back(tx, [run for run in ended if run.reason and run.reason not in FAILURES])


def _tell_backfills(tx: Transaction, ended: Sequence[RunState]) -> None:
    """What the end of a backfill's run means for its date, and for the rest of the backfill."""
    withdrawn = [run for run in ended if run.reason == Reason.WITHDRAWN]
    for run in withdrawn:
        run.for_due = run.for_date = None  # so its date is as it was before, not skipped
    if released := [run.id for run in withdrawn if run.event]:
        watches.give_back_files(tx, released)
    for run in ended:
        if run.stops_backfill and run.reason in FAILURES:
            backfills.stop(tx, run, f"Run {run.id} of its backfill failed, which has --stop-on-failure.")


def cancel(tx: Transaction, ending: Sequence[RunState], reason: Reason, message: str) -> None:
    for run in ending:
        run.reason, run.message = reason, message
    end(tx, ending)


def mark_ended(tx: Transaction, ending: Sequence[RunState]) -> None:
    locks.give_back(tx, ending)
    for run in ending:
        if run.unneeded and run.reason != Reason.SKIPPED:  # it was withdrawn or killed first
            run.unneeded = False
    if overdue := [run for run in ending if run.deadline and run.deadline < tx.now and not run.unneeded]:
        deadlines.mark_late(tx, overdue)
    for run in ending:
        run.status = Status.CANCELLED if run.reason else Status.FINISHED
        run.ended, run.queue, run.wake_at = tx.now, None, None
        run.standing, run.expires, run.stop = False, None, None
