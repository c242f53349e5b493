"""Record how a tree job's step ended: settle its tasks, and let the job go on, wait or end."""

from msgspec import structs

from nightrun.lifecycle.trees import tasks
from nightrun.lifecycle.trees.tree_runs import wake
from nightrun.model.job import Job
from nightrun.model.messages import Journal, Report, TaskDetail
from nightrun.model.run import Reason, Status
from nightrun.model.state import RunState
from nightrun.model.trees.definition import TreeWork
from nightrun.model.trees.state import TreeJobState
from nightrun.store.transaction import Transaction
from nightrun.store.trees import tree_runs
from nightrun.store.work import definitions
from nightrun.timing import durations


def goes_on(tx: Transaction, run: RunState, report: Report, work: TreeWork) -> bool:
    """False if the run is to end, for the `reason` that it has. `tree kill --task` is a `stop` for an error."""
    with tree_runs.changing_job(tx, run.id) as job:
        if run.stop == Reason.KILLED:
            run.reason = run.stop
        had_tasks = job.held > 0
        was_loading = tree_runs.give_up_load(tx, job, run.message)
        survives = _settle(tx, run, job, report.journal, work) and not was_loading
        going_on = (survives if run.reason else report.rest is not None) and run.reason != Reason.KILLED
        if not run.reason:
            run.stop = None
        if going_on and job.stop:
            going_on, run.reason, run.stop = False, None, None
        job.settled, job.pid, job.rate, job.waits_for = run.claim, None, None, ""
        if going_on:
            _carry_on(tx, run, job, report)
    wake(tx, job.tree, came_back=had_tasks)  # this job too, if what it waits for has come meanwhile
    return going_on


def _settle(
    tx: Transaction, run: RunState, job: TreeJobState, journal: Journal | None, work: TreeWork
) -> bool:
    """Give whether the job outlives a failure of this step."""
    if job.activity is None:
        return False
    activity = tree_runs.activity(tx, job.activity)
    terms = definitions.get(tx, activity.definition).job
    if journal is None:
        message = f"{run.message or ''} The task may have run, in whole or in part."
        tree_runs.count(tx, activity.id, tasks.doubt(tx, job, message).counts)
        return False
    settled = tasks.settle(tx, job, _with_task_in_hand(run, journal, terms), terms.retry)
    tree_runs.count(tx, activity.id, settled.counts)
    if settled.failure and not work.keep_alive:
        number, detail = settled.failure
        if run.reason != Reason.KILLED:
            is_lost = run.reason == Reason.LOST and not (run.stop or _has_timed_out(journal, terms))
            run.reason = Reason.LOST if is_lost else Reason.ERROR
            run.message = task_failure(number, activity.path, detail)
        return False
    # Between two tasks: only a process that has claimed some is replaced, so that no fault repeats forever.
    between = run.stop == Reason.ERROR or (run.reason == Reason.LOST and journal.chunk > 0)
    return journal.in_hand is not None or (work.keep_alive and between)


def task_failure(number: int, activity: str, detail: TaskDetail) -> str:
    return f"Task {number} of {activity!r} failed: {detail.error}"


def _with_task_in_hand(run: RunState, journal: Journal, terms: Job) -> Journal:
    """A copy, because the transaction may be repeated."""
    if journal.in_hand is None:
        return journal
    asked_for = bool(run.stop) or run.reason == Reason.KILLED
    message = run.message or "The job ended."
    if not asked_for and _has_timed_out(journal, terms):
        message = f"It ran past its timeout of {terms.timeout}."
    return structs.replace(
        journal,
        milliseconds=[*journal.milliseconds, journal.in_hand],
        details=journal.details
        | {len(journal.milliseconds): TaskDetail(message, None, journal.output, asked_for)},
    )


def _has_timed_out(journal: Journal, terms: Job) -> bool:
    if not terms.timeout or journal.in_hand is None:
        return False
    return journal.in_hand + 1 >= durations.seconds(terms.timeout) * 1000


def _carry_on(tx: Transaction, run: RunState, job: TreeJobState, report: Report) -> None:
    """After a crash it keeps its place, and gets a new process. Otherwise it gives that up."""
    if not run.reason and report.rest:
        run.status, run.queue, run.expires, job.window_closed = Status.RELEASED, None, None, False
        run.wake_at = tx.now
        if report.rest.seconds is not None:
            run.not_before = tx.now + report.rest.seconds
        elif report.rest.waits_for:
            run.predecessors, job.waits_for = 1, "\n".join(report.rest.waits_for)
    run.reason = run.stop = run.message = run.return_code = None
    run.claim += 1
