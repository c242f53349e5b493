"""One job's claims on one activity: each commit records a chunk and claims the next."""

import time
from bisect import bisect
from collections.abc import Sequence

from msgspec import json

from nightrun.ipc.journal import JournalWriter
from nightrun.lifecycle.trees import tasks as changes
from nightrun.lifecycle.trees.steps import task_failure
from nightrun.model import limits
from nightrun.model.step import Retry
from nightrun.model.trees.state import ActivityState, TaskStatus, TreeJobState
from nightrun.rules.trees import activities as rules
from nightrun.rules.trees.chunks import Pace
from nightrun.rules.trees.task_filter import TaskFilter
from nightrun.store.transaction import Transaction
from nightrun.store.trees import tasks, tree_runs
from nightrun.worker.reports import failed
from nightrun.worker.tasks.database import JobDatabase, StepEnded

Chunk = list[tuple[int, str]]  # each task's number and fields
_WAIT_SECONDS, _POLL_SECONDS = 1.0, 0.01
_SPARE = 64  # other jobs with the same filter may have taken some of the tasks that it admits


class Claims:
    def __init__(
        self,
        activity: ActivityState,
        retry: Retry | None,
        only: TaskFilter | None,
        keep_alive: bool,
        database: JobDatabase,
        journal: JournalWriter,
    ) -> None:
        if only:
            only.require_fields(activity.path, json.decode(activity.fields))
        self.activity, self.database = activity, database
        self._retry, self._only, self._keep_alive, self._journal = retry, only, keep_alive, journal
        self._after = 0  # spares a look at the front, where PostgreSQL's index keeps dead entries for a while
        self._admitted: list[int] = []
        self._failure: str | None = None
        self._pace = Pace(time.monotonic())
        self._rate: float | None = None  # as it is stored

    @property
    def errors_allowed(self) -> int:
        """After so many in a chunk, it must be recorded before the job may go on."""
        most = self.activity.max_errors
        return 1 if not self._keep_alive else most - self.activity.error if most else limits.CHUNK_TASKS

    def next(self, size: int, done: int) -> Chunk:
        """Record the journal's chunk, of which so many were done, and begin the next. Empty at the end."""
        now = time.monotonic()
        self._pace.note(done, now)
        self._rate = self._pace.rate(now)
        if done:
            self._failure = self._failure or self.database.disk_refusal(self._journal.detail_bytes)
        while True:
            from_front = not self._after and not self._admitted
            if self._only and not self._admitted:
                self._search(self._only)
            wanted = self._admitted[: size + _SPARE]
            chunk = self._exchange(size, wanted)
            if wanted:
                del self._admitted[: bisect(self._admitted, chunk[-1][0] if chunk else wanted[-1])]
            if chunk:
                return chunk
            if not wanted:
                self._after = 0
                if from_front and not self._wait_for_returned_tasks(now + _WAIT_SECONDS):
                    return []

    def give_back(self, taken: int) -> None:
        """Record what has ended, and give back all but the first `taken` tasks of the chunk."""
        self.database.change(lambda tx, job: self._settle(tx, job, taken))

    def lower_rate(self) -> None:
        """While a task takes long. Only each halving is stored, so that slow tasks cause few writes."""

        def store(tx: Transaction, job: TreeJobState) -> None:
            job.rate = self._rate

        rate = self._pace.rate(time.monotonic())
        if rate and self._rate and rate < self._rate / 2:
            self._rate = rate
            self.database.change(store)

    def next_retry(self) -> list[float]:
        """When the first task is due that waits for its retry, if one does."""
        waiting = (
            self.database.read(lambda tx: tasks.awaiting_retry(tx, self.activity.id)) if self._retry else []
        )
        return [due for due, fields in waiting if not self._only or self._only.admits(fields)][:1]

    def _exchange(self, size: int, wanted: Sequence[int]) -> Chunk:
        def exchange(tx: Transaction, job: TreeJobState) -> tuple[int, Chunk] | None:
            is_told = self.database.is_told_to_leave(tx, job)
            job.rate = self._rate
            self._settle(tx, job, 0)
            if is_told or self._failure:
                return None
            chunk = []
            if not self._only:
                chunk = tasks.startable(tx, self.activity.id, self._after, size)
            elif wanted:
                chunk = tasks.startable_among(tx, self.activity.id, wanted)[:size]
            if chunk:
                changes.claim(tx, job, self.activity.id, [number for number, _ in chunk])
            return job.chunk, chunk

        answer = self.database.change(exchange)
        if answer is None:
            raise (
                StepEnded(failed(self.database.run.id, self._failure))
                if self._failure
                else self.database.resting()
            )
        number, chunk = answer
        if chunk:
            self._journal.begin(number, [number for number, _ in chunk])
            if not self._only:
                self._after = chunk[-1][0] if len(chunk) == limits.CHUNK_TASKS else 0
        return chunk

    def _settle(self, tx: Transaction, job: TreeJobState, taken: int) -> None:
        before = job.first_task - 1
        settled = changes.settle(tx, job, self._journal.read(), self._retry, taken)
        activity = self.activity = tree_runs.count(tx, self.activity.id, settled.counts)
        if settled.counts[TaskStatus.NEW]:
            self._after, self._admitted = min(self._after, before), []
        if settled.failure and not self._keep_alive:
            self._failure = task_failure(settled.failure[0], activity.path, settled.failure[1])
        elif rules.has_too_many_errors(activity) and activity.new:
            self._failure = (
                f"Activity {activity.path!r} has reached its max_errors of {activity.max_errors:,}. "
                "Reset or skip the tasks in error, and execute it again."
            )

    def _search(self, only: TaskFilter) -> None:
        """Find the next tasks that the filter admits. It holds no lock, however far it has to read."""
        while not self._admitted:
            page = self.database.read(
                lambda tx: tasks.startable(tx, self.activity.id, self._after, limits.CHUNK_TASKS)
            )
            if not page:
                return
            self._after = page[-1][0]
            self._admitted = [number for number, fields in page if only.admits(fields)]

    def _wait_for_returned_tasks(self, give_up: float) -> bool:
        """Another job's chunk may turn slow and come back at any moment. Give whether to try again."""
        new = self.activity.new

        def look(tx: Transaction) -> tuple[bool, bool]:
            others = tree_runs.jobs_with_tasks(tx, self.activity.tree)
            unbegun = any(job.activity == self.activity.id and job.held > 1 for job in others)
            return tree_runs.activity(tx, self.activity.id).new > new, unbegun

        while time.monotonic() < give_up:
            came_back, may_come_back = self.database.read(look)
            if came_back or not may_come_back:
                return came_back
            time.sleep(_POLL_SECONDS)
        return False
