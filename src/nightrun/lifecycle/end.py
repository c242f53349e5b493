"""The one way a run ends. It wakes whatever it touches, and never recurses."""

from collections.abc import Sequence

from nightrun.lifecycle import children, create, deadlines, edges, events, locks, outbox, restart
from nightrun.model.run import FAILURES, Reason, Status
from nightrun.model.state import IN_PROCESS, RunState
from nightrun.store import definitions, jobs, runs
from nightrun.store.transaction import Transaction

_RESULT = "status ended queue wake_at locking reason message return_code result cpu_seconds peak_memory steps"
_WAITS = "standing expires stop"


def end(tx: Transaction, ending: Sequence[RunState]) -> None:
    """End runs as finished, or as cancelled where they have a `reason`."""
    if not ending:
        return
    carried_on = [run for run in ending if run.standing]
    store_end(tx, ending)
    outbox.note_ends(tx, ending)
    if saved := [run for run in ending if definitions.get(tx, run.definition).is_job]:
        _tell_jobs(tx, saved)
    edges.pass_on(tx, ending)
    children.count_out(tx, ending)
    for run in carried_on:
        create.following(tx, run)
    for run in ending:
        if run.origin and not run.reason:
            restart.revive_successors(tx, run)


def _tell_jobs(tx: Transaction, ended: Sequence[RunState]) -> None:
    for run in ended:
        if run.fell_due is None and run.reason in FAILURES:
            jobs.note_latest(tx, run)
    events.announce(tx, ended)
    deadlines.take_back(tx, [run for run in ended if run.reason and run.reason not in FAILURES])


def cancel(tx: Transaction, ending: Sequence[RunState], reason: Reason, message: str) -> None:
    for run in ending:
        run.reason, run.message = reason, message
    end(tx, ending)


def store_end(tx: Transaction, ending: Sequence[RunState]) -> None:
    locks.give_back(tx, ending)
    waited = [run for run in ending if run.status != Status.ACTIVE or run.stop or run.expires]
    deadlines.mark_late(tx, [run for run in ending if run.deadline and run.deadline < tx.now])
    # The end of a run in a work process changes no queue, no time to wake a run, and no waiting successor.
    unseen = all(run.queue == IN_PROCESS and run.wake_at is None for run in ending)
    for run in ending:
        run.status = Status.CANCELLED if run.reason else Status.FINISHED
        run.ended, run.queue, run.wake_at = tx.now, None, None
    for run in waited:
        run.standing, run.expires, run.stop = False, None, None
    runs.update(tx, ending, _RESULT, unseen=unseen)
    runs.update(tx, waited, _WAITS)
