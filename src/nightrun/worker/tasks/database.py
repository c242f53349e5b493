"""A tree job's transactions: fenced by its claim, and retried through an outage."""

import time
from collections.abc import Callable
from typing import TypeVar

from nightrun.lifecycle.trees.tree_runs import wake
from nightrun.model.errors import Unavailable
from nightrun.model.messages import Done, Report, Rest
from nightrun.model.run import Reason
from nightrun.model.trees.state import TreeJobState
from nightrun.store.administration import instances
from nightrun.store.results import disk_room
from nightrun.store.transaction import Mode, Transaction
from nightrun.store.trees import tree_runs
from nightrun.store.work import runs
from nightrun.worker.current import CurrentRun

T = TypeVar("T")
_RETRY_SECONDS = 0.2


class StepEnded(BaseException):
    """Ends the job's step. What is left of its chunk is for the instance to settle, from the journal."""

    def __init__(self, done: Done) -> None:
        self.done = done


class JobDatabase:
    def __init__(self, run: CurrentRun) -> None:
        call = run.call()
        assert call.home
        self.run, self.store, self.home = run, call.database, call.home
        self._instance: str | None = None
        self._written = 0

    def disk_refusal(self, size: int) -> str | None:
        """Count so many bytes that are about to be stored, and give why the job must stop, if it must."""
        self._written += size
        return disk_room.refusal(self.store, lambda: self._written, size) if size else None

    def read(self, look: Callable[[Transaction], T]) -> T:
        return self._transact("read", look)

    def change(self, change: Callable[[Transaction, TreeJobState], T]) -> T:
        """It may be repeated, even after a commit, if the answer to that was lost."""

        def fenced(tx: Transaction) -> T:
            with tree_runs.changing_job(tx, self.run.id) as job:
                if job.settled >= self.run.assignment.claim:
                    raise StepEnded(
                        Done(Report(job.run, Reason.LOST, "The run was taken from this process."))
                    )
                return change(tx, job)

        return self._transact("append", fenced)

    def record_pid(self, pid: int) -> None:
        def note(tx: Transaction, job: TreeJobState) -> None:
            job.pid, self._instance = pid, runs.load(tx, [job.run])[0].instance

        self.change(note)

    def wake_others(self, tree: int) -> None:
        """Under the write lock, or a job that is just about to wait would be missed."""
        self._transact("write", lambda tx: wake(tx, tree))

    def is_told_to_leave(self, tx: Transaction, job: TreeJobState | None = None) -> bool:
        job = job or tree_runs.job(tx, self.run.id)
        leaving = [each.name for each in instances.every(tx) if each.stopping or each.drained]
        return job is None or job.stop or job.window_closed or self._instance in leaving

    def leave_if_told(self) -> None:
        if self.read(self.is_told_to_leave):
            raise self.resting()

    def resting(self) -> StepEnded:
        return StepEnded(Done(Report(self.run.id, return_code=0, rest=Rest())))

    def _transact(self, mode: Mode, act: Callable[[Transaction], T]) -> T:
        while not self.run.signalled:
            try:
                with self.store.transaction(mode) as tx:
                    return act(tx)
            except Unavailable:
                time.sleep(_RETRY_SECONDS)
        raise self.resting()
