"""Record how steps ended: the run waits for its children, goes on to its next step, is retried, or ends."""

from collections.abc import Mapping, Sequence

from msgspec.json import encode

from nightrun.lifecycle import children, outbox, sub_jobs
from nightrun.lifecycle.end import end
from nightrun.lifecycle.trees import steps
from nightrun.model.job import Definition, Job
from nightrun.model.messages import Pulse, Report
from nightrun.model.run import STOPS, Reason, Status
from nightrun.model.state import IN_PROCESS, RunState, StepRecord
from nightrun.rules import outcome, stays
from nightrun.store import active, definitions, output, output_notes, runs
from nightrun.store.output import Piece
from nightrun.store.output_notes import Attempt
from nightrun.store.transaction import Transaction
from nightrun.timing import durations

_GOING_ON = (
    "claim step steps step_started return_code result cpu_seconds peak_memory first_child "
    "status queue queued attempt no_retry not_before wake_at expires stop message stays"
)


def record(tx: Transaction, reports: Sequence[Report], claims: Mapping[int, int]) -> list[RunState]:
    """Give the runs that keep their work process for another step. A report under an old claim is dropped."""
    standing = {run.id: run for run in runs.load(tx, [report.run for report in reports])}
    reported, tree_jobs = [], []
    for report in reports:
        run = standing.get(report.run)
        if run and run.claim == claims[run.id] and run.queue == IN_PROCESS:
            definition = definitions.get(tx, run.definition)
            _note(tx, run, report, definition.job)
            work = definition.tree
            if not (work and steps.goes_on(tx, run, report, work)):
                reported.append(run)
            elif run.queue == IN_PROCESS:
                tree_jobs.append(run)
            else:
                stays.leave(run, tx.now, None)
                runs.update(tx, [run], "stays")
    return conclude(tx, reported) + tree_jobs


def record_lost(tx: Transaction, at_work: Sequence[RunState], message: str) -> None:
    """No report will come for these."""
    claims = {run.id: run.claim for run in at_work}
    record(tx, [Report(number, Reason.LOST, message) for number in claims], claims)


def record_pulses(tx: Transaction, pulses: Sequence[Pulse], claims: Mapping[int, int]) -> None:
    runs.set_pulses(
        tx, [(each.progress, encode(each).decode(), each.run, claims[each.run]) for each in pulses]
    )


def record_stops(tx: Transaction, stops: Sequence[Report], claims: Mapping[int, int]) -> None:
    """These steps are being stopped where they run. Now that can be seen, and their children follow."""
    by_run = {stop.run: stop for stop in stops}
    stopped = [run for run in runs.load(tx, list(by_run)) if run.claim == claims[run.id] and not run.ended]
    for run in stopped:
        if run.stop not in STOPS:
            run.stop, run.message = by_run[run.id].reason, by_run[run.id].message
            run.wake_at, tx.wake = tx.now, True
    runs.update(tx, stopped, "stop message wake_at")


def conclude(tx: Transaction, done: Sequence[RunState]) -> list[RunState]:
    """Carry on active runs whose own part of a step is over. `reason` says if it failed."""
    staying, ending = [], []
    attempts: list[Attempt] = []
    for run in done:
        if run.children:
            if run.queue == IN_PROCESS:
                stays.leave(run, tx.now, run.reason)
            # Until they have ended it needs no work process, and `stop` keeps its own failure.
            run.stop, run.reason, run.queue, run.claim = run.stop or run.reason, None, None, run.claim + 1
            if run.stop in STOPS or (run.expires and run.expires <= tx.now):
                run.wake_at, tx.wake = tx.now, True  # to end them too
            staying.append(run)
        elif _goes_on(tx, run, definitions.get(tx, run.definition), attempts):
            staying.append(run)
        else:
            ending.append(run)
    if attempts:
        output_notes.end_attempts(tx, attempts)
    runs.update(tx, staying, _GOING_ON)
    if staying and (in_line := [run.id for run in staying if run.queue not in (None, IN_PROCESS)]):
        active.note_resumed(tx, in_line)
    end(tx, ending)
    return [run for run in staying if run.queue == IN_PROCESS]


def _note(tx: Transaction, run: RunState, report: Report, job: Job) -> None:
    run.return_code = report.return_code
    run.no_retry = run.no_retry or report.final
    run.cpu_seconds = (run.cpu_seconds or 0) + report.cpu_seconds
    run.peak_memory = max(run.peak_memory or 0, report.peak_memory)
    if report.reason:
        # Whoever asked for a stop has said why.
        run.reason, run.message = (run.stop, run.message) if run.stop else (report.reason, report.message)
    if report.result is not None and not (run.reason and outcome.is_retried(run, job)):
        run.result = report.result
    if report.dump:
        output.append(tx, [Piece(run.id, "dump", run.claim, report.dump.encode(), run.claim)])


def _goes_on(tx: Transaction, run: RunState, definition: Definition, attempts: list[Attempt]) -> bool:
    """It adds to `attempts` one whose spool must be told from that of others."""
    job = definition.job
    parallel = (job.steps[run.step] if job.steps else job).parallel
    seemed_fine = not (run.reason or run.stop)
    if run.first_child:
        if run.stop and (run.queue is None or parallel):
            run.reason = run.stop
        elif parallel and not run.reason:
            # The step is handed out once more, to combine its sub-jobs' output and say how they ended.
            run.first_child = None
            _hand_on(tx, run)
            return True
        message = None if run.reason else children.failure(tx, run)
        run.first_child = None
        if message:
            run.reason, run.message = (run.stop, run.message) if run.stop else (Reason.ERROR, message)
            run.return_code = None  # its own stands for success
        elif run.reason:
            runs.update(tx, [run], "first_child")  # an end does not store it, and they are not to blame
    if definition.sub_job_of and definition.sub_job_of.errors and not run.reason:
        sub_jobs.judge(tx, run, definition.sub_job_of.errors)
    if parallel and not run.reason:
        sub_jobs.complete(tx, run, parallel)
    following = _note_step(tx, run, job) if job.steps else None
    if following is not None or (job.retry and (run.reason or run.attempt > 1)):
        attempts.append(Attempt(run.id, run.claim, run.step))
    if following is not None:
        run.step, run.reason = following, run.reason or run.stop
    if run.reason:
        if not outcome.is_retried(run, job):
            return False
        if (
            seemed_fine or not job.steps
        ):  # so its result was kept, though it is that of an attempt that failed
            run.result = None
        _retry(tx, run, job)
    elif following is None:
        run.message = None
        return False
    _hand_on(tx, run)
    run.step_started = tx.now
    return True


def _hand_on(tx: Transaction, run: RunState) -> None:
    if run.queue is None and run.status == Status.ACTIVE:
        run.queue, run.queued, tx.wake = run.target, run.queued or tx.now, True
    run.claim += 1


def _note_step(tx: Transaction, run: RunState, job: Job) -> int | None:
    """Give the first step that is left to do."""
    records = outcome.step_records(run)
    records[run.step] = StepRecord(run.step, run.step_started, tx.now, run.return_code, bool(run.reason))
    outcome.set_step_records(run, records)
    return outcome.next_step(records, job)


def _retry(tx: Transaction, run: RunState, job: Job) -> None:
    """It keeps its locks, so that nothing else works on what the failed attempt left half done."""
    assert job.retry
    outbox.note_retry(tx, run)
    delay = durations.seconds(job.retry.delay)
    note = (
        f"nightrun: attempt {run.attempt} of {job.retry.times + 1} failed ({run.reason}): {run.message} "
        f"Trying again in {durations.spell(delay)}.\n"
    )
    size = output.size(tx, run.id, "log")
    if size and not output.last(tx, run.id, "log").endswith(b"\n"):
        note = "\n" + note
    output.append(tx, [Piece(run.id, "log", size, note.encode(), run.claim)])
    if run.queue == IN_PROCESS:
        stays.leave(run, tx.now, run.reason)
    run.status, run.queue, run.attempt = Status.RELEASED, None, run.attempt + 1
    run.reason = run.stop = run.expires = None
    run.not_before, run.wake_at, tx.wake = tx.now + delay, tx.now, True
