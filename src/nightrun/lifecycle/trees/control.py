"""What an operator does to the jobs of a tree. None of the runs has ended."""

from collections.abc import Sequence

from nightrun.lifecycle import control, end
from nightrun.model.errors import Refused
from nightrun.model.run import Reason, Status
from nightrun.model.state import IN_PROCESS, RunState
from nightrun.store.administration import system
from nightrun.store.transaction import Transaction
from nightrun.store.trees import tree_runs


def stop(tx: Transaction, chosen: Sequence[RunState]) -> None:
    """An active job sees the flag after its task in hand. One that waits has none, and ends now."""
    for run in chosen:
        with tree_runs.changing_job(tx, run.id) as job:
            job.stop = True
    waiting = [run for run in chosen if run.status != Status.ACTIVE]
    end.end(tx, [run for run in waiting if run.started])
    end.cancel(
        tx, [run for run in waiting if not run.started], Reason.WITHDRAWN, control.by_user(tx, "Stopped")
    )


def kill(tx: Transaction, chosen: Sequence[RunState]) -> None:
    waiting = [run for run in chosen if run.status != Status.ACTIVE]
    control.kill(tx, [run for run in chosen if run.status == Status.ACTIVE])
    end.cancel(tx, waiting, Reason.KILLED, control.by_user(tx, "Killed"))


def kill_task(tx: Transaction, chosen: Sequence[RunState]) -> None:
    """Their processes are ended as for a kill, but for a reason that a job with keep alive outlives."""
    working = [
        run
        for run in chosen
        if run.queue == IN_PROCESS and not run.stop and tree_runs.lock_job(tx, run.id).held
    ]
    if not working:
        raise Refused("None of these jobs has a task in hand. To end the jobs, leave out --task.")
    for run in working:
        run.stop, run.message = Reason.ERROR, control.by_user(tx, "Killed")
    system.revise(tx)
