"""Every status change of a task. Each keeps its activity's counts, and none needs the write lock.

A job's row is locked first, then its own tasks, then the activity.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct, field

from nightrun.model.messages import Journal, TaskDetail
from nightrun.model.step import Retry
from nightrun.model.trees.state import ActivityState, TaskState, TaskStatus, TreeJobState
from nightrun.rules import outcome
from nightrun.store.transaction import Row, Transaction
from nightrun.store.trees import tasks, tree_runs


class Settled(Struct):
    counts: Counter[TaskStatus] = field(default_factory=Counter)  # still to be added to the activity's
    failure: tuple[int, TaskDetail] | None = None  # the first task that is now in error


def claim(tx: Transaction, job: TreeJobState, activity: int, numbers: Sequence[int]) -> None:
    """The activity must be locked since these tasks were seen to be new."""
    tasks.start(tx, activity, numbers, job.run)
    tree_runs.count(tx, activity, {TaskStatus.NEW: -len(numbers), TaskStatus.RUNNING: len(numbers)})
    job.activity, job.chunk = activity, job.chunk + 1
    _hold(job, numbers)


def settle(
    tx: Transaction, job: TreeJobState, journal: Journal, retry: Retry | None, taken: int = 0
) -> Settled:
    """Record the tasks that have ended, and give the rest back, but for those among the first `taken`.

    What was settled before is left alone, so the same journal may come again.
    """
    settled = Settled()
    if not job.held or job.activity is None:
        return settled
    if journal.chunk != job.chunk:  # it was claimed, but never reached the journal
        journal = Journal(job.chunk, [number for number, _ in tasks.held(tx, job, job.held)])
    first = bisect_left(journal.numbers, job.first_task)
    end = first + job.held
    done = min(max(len(journal.milliseconds), first), end)
    kept = min(max(taken, done), end)
    _record(tx, job.activity, journal, range(first, done), retry, settled)
    tasks.give_back(tx, job.activity, journal.numbers[kept:end])
    settled.counts[TaskStatus.NEW] += end - kept
    settled.counts[TaskStatus.RUNNING] -= job.held - (kept - done)
    _hold(job, journal.numbers[done:kept])
    return settled


def doubt(tx: Transaction, job: TreeJobState, message: str) -> Settled:
    """Nobody knows which tasks of the job's chunk have run."""
    settled = Settled(Counter({TaskStatus.RUNNING: -job.held, TaskStatus.IN_DOUBT: job.held}))
    if job.held and job.activity:
        tasks.doubt(tx, job.activity, [number for number, _ in tasks.held(tx, job, job.held)], message)
    _hold(job, [])
    return settled


def move(tx: Transaction, activity: ActivityState, chosen: Sequence[TaskState], status: TaskStatus) -> None:
    """To `new` or `skipped`. The activity must be locked since the tasks were read, and none be running."""
    (tasks.reset if status == TaskStatus.NEW else tasks.skip)(
        tx, activity.id, [task.number for task in chosen]
    )
    counts = Counter({status: len(chosen)})
    counts.subtract(TaskStatus(task.status) for task in chosen)
    tree_runs.count(tx, activity.id, counts)


def _hold(job: TreeJobState, numbers: Sequence[int]) -> None:
    job.held = len(numbers)
    job.first_task, job.last_task = (numbers[0], numbers[-1]) if numbers else (0, 0)


def _record(
    tx: Transaction, activity: int, journal: Journal, places: range, retry: Retry | None, settled: Settled
) -> None:
    numbers, milliseconds, details = journal.numbers, journal.milliseconds, journal.details
    plain = [place for place in places if place not in details] if details else places
    for each, alike in groupby(plain, milliseconds.__getitem__):
        tasks.finish(tx, activity, [numbers[place] for place in alike], each / 1000)
    settled.counts[TaskStatus.FINISHED] += len(plain)
    detailed = [place for place in details if place in places]
    failed = [numbers[place] for place in detailed if details[place].error]
    earlier = tasks.failures(tx, activity, failed) if retry and failed else {}
    rows: list[Row] = []
    for place in detailed:
        number, detail, status, not_before = numbers[place], details[place], TaskStatus.FINISHED, None
        if (
            detail.error
            and retry
            and not detail.final
            and outcome.allows(retry, earlier[number] + 1, detail.return_code)
        ):
            delay = outcome.retry_delay(retry, earlier[number] + 1)
            status, not_before = TaskStatus.NEW, tx.now + delay if delay else None
        elif detail.error:
            status, settled.failure = TaskStatus.ERROR, settled.failure or (number, detail)
        elif detail.skipped:
            status = TaskStatus.SKIPPED
        settled.counts[status] += 1
        texts = (detail.error or detail.skipped, detail.result, detail.output)
        rows.append((status, int(bool(detail.error)), not_before, milliseconds[place] / 1000, *texts, number))
    tasks.record(tx, activity, rows)
