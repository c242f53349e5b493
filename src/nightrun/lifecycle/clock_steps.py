"""Mend what was planned and stored under a clock that was ahead."""

from itertools import islice

from nightrun.lifecycle import create, deadlines, end, series
from nightrun.model.job import Definition
from nightrun.model.occurrence import Slot, after_all_at, slot_of
from nightrun.model.run import WAITING, Reason
from nightrun.model.state import JobState, RunState
from nightrun.readiness.plan import Plan
from nightrun.rules.series import day_of, known_slots, recurrence
from nightrun.store.applied import jobs, modes
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.work import definitions, future_times, occurrences, runs
from nightrun.timing.durations import DAY

_SLACK = 5.0  # a submit does not wait for the write lock, so its time may be a little later than ours
_FREQUENT = 3600.0


def step_back(tx: Transaction, step: float) -> None:
    """The time in use has gone back by so many seconds."""
    future_times.bring_back(tx, step)
    modes.bring_back(tx, DAY)
    _mend(tx, step, future_times.open_runs(tx, tx.now + _SLACK), every_job=True)


def mend_strays(tx: Transaction, step: float) -> None:
    """A process on a machine without an instance goes by a jumped clock until the doubt is stored."""
    modes.bring_back(tx, _SLACK)
    if strays := future_times.open_runs(tx, tx.now + _SLACK):
        _mend(tx, step, strays, every_job=False)


def _mend(tx: Transaction, step: float, ahead: list[RunState], *, every_job: bool) -> None:
    plan, names = Plan(tx), {run.job for run in ahead}
    chosen = [job for job in jobs.every(tx).values() if every_job or job.name in names]
    # Within a day, the others keep their next time, so that they do not run twice.
    chosen = [job for job in chosen if step > DAY or _is_frequent(plan.head(job.name), tx.now)]
    heads = {job.name: plan.head(job.name) for job in chosen}
    for job in chosen:
        series.bring_back_anchor(tx, job, step)
        _plan_anew(tx, job, heads[job.name])
    for run in ahead:
        if run.ended is None:
            _shift(tx, run, step)
    future_times.wake_waiting(tx, tx.now + _SLACK)
    deadlines.expect_anew(tx, list(heads))
    occurrences.wake_waiting(tx)


def _is_frequent(definition: Definition, now: float) -> bool:
    if not (definition.job.start and definition.job.start.timed):
        return False
    coming = list(islice(known_slots(recurrence(definition), after_all_at(now)), 2))
    return len(coming) == 2 and 0 < coming[1].due - coming[0].due <= _FREQUENT


def _plan_anew(tx: Transaction, job: JobState, head: Definition) -> None:
    copy, later = definitions.load(tx, job.definition), tx.now + _SLACK
    start, standing = copy.definition.job.start, runs.standing(tx, [job.name]).get(job.name)
    own = future_times.occurrence_runs(tx, job.name, tx.now)
    early = [run for run in own if max(run.created, run.fell_due or 0, run.ended or 0) > later]
    # What has run for the coming day stays done. So does what an operator has withdrawn or run early.
    done_until = tx.now if _is_frequent(head, tx.now) else tx.now + DAY
    void = {run.id: run for run in early if (run.for_due or 0) > (done_until if run.started else tx.now)}
    for run in early:
        run.passed_until = run.passed_until and min(run.passed_until, tx.now)
    after = max([after_all_at(tx.now), *(slot_of(run) or Slot(0, "") for run in own if run.id not in void)])
    is_timed = bool(head.job.start and head.job.start.timed)
    unstarted = [run for run in void.values() if run.status in WAITING and not (run.started or run.by_hand)]
    for run in void.values():
        run.for_due = run.for_date = run.passed_until = None
    if is_timed:
        end.cancel(tx, unstarted, Reason.WITHDRAWN, "It fell due by a clock that was ahead.")
    if standing and is_timed and (standing.due or 0) > tx.now:
        series.replan(tx, standing, job, after)
    elif not standing and void and start and start.timed:
        cursor = events.last_number(tx)
        create.standing(tx, copy, early[0].username, after=after, cursor=cursor, disabled=job.disabled)


def _shift(tx: Transaction, run: RunState, step: float) -> None:
    """Its waits and limits keep their lengths. What has happened to it by the right time stays as it is."""

    def back(instant: float | None) -> float | None:
        return instant and instant - step

    def past(instant: float | None) -> float | None:
        return min(instant - step, tx.now) if instant and instant > tx.now + _SLACK else instant

    run.created, run.wake_at = min(run.created, tx.now), tx.now
    if run.standing and run.fell_due is None:
        return
    began_ahead = (run.step_started or 0) > tx.now + _SLACK
    run.fell_due, run.queued = past(run.fell_due), past(run.queued)
    run.started, run.step_started = past(run.started), past(run.step_started)
    # After a short step, a time of day that somebody has named still holds.
    if began_ahead if run.started else step > DAY:
        run.not_before, run.expires = back(run.not_before), back(run.expires)
    if step > DAY and run.due and run.due > tx.now + DAY / 2:
        run.due, run.start_by, run.deadline = run.due - step, back(run.start_by), back(run.deadline)
        if not run.started:
            run.date = day_of(run.due, definitions.get(tx, run.definition))
