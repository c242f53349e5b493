"""Keep each saved job's waiting runs and watches in step with its definition."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.json import encode

from nightrun.lifecycle import control, create, deadlines, end, outbox
from nightrun.model.event import FILE
from nightrun.model.follows.sap_options import read_follows
from nightrun.model.job import Definition, Job
from nightrun.model.run import WAITING, Reason, Status
from nightrun.model.state import ANYWHERE, JobState, RunState
from nightrun.rules import series, times, zone_move
from nightrun.store.administration import audit, system
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events, watches
from nightrun.store.triggers.watches import FILES, Watch, give_back_file
from nightrun.store.work import definitions, occurrences, runs
from nightrun.store.work.definitions import Copy
from nightrun.timing.series import just_before


def install(tx: Transaction, copies: Sequence[Copy]) -> None:
    """Put added or changed jobs in force. Runs that have started keep the definition they started with."""
    known, last = jobs.every(tx), events.last_number(tx)
    names = [copy.definition.name for copy in copies]
    wanted = [each for copy in copies for each in _watches(copy.definition.name, copy.definition.job, tx.now)]
    watches.replace(tx, names, wanted)
    waiting = _waiting(tx, names)
    for copy in copies:
        new = copy.definition
        job, cursor = known.get(new.name), 0 if series.takes_history(new.job.start) else last
        old = definitions.get(tx, job.definition) if job else None
        replan = old is None or series.schedule(old) != series.schedule(new)
        job = job or JobState(new.name, copy.id)
        own = waiting[new.name]
        _put_in_force(tx, job, copy, own)
        standing = next((run for run in own if run.standing), None)
        if standing and old and replan:
            if standing.event and not standing.fell_due:
                _give_back_event(tx, standing, old)
            if series.awaits(old.job.start) != series.awaits(new.job.start):
                standing.event_cursor = cursor
            if standing.fell_due is None:
                _reschedule(tx, standing, job, old)
        elif replan and (new.job.has_condition or job.last_run is None):
            create.standing(tx, copy, tx.user, after=tx.now, cursor=cursor, disabled=job.disabled)
    _tell_successors(tx, names)


def move_to_zone(tx: Transaction, zone: str) -> None:
    """The modes, and the jobs that name none. No series begins anew; a time that has passed follows `missed`."""
    if (state := system.read(tx)).timezone != zone:
        state.timezone = zone
        system.save(tx, state)
    known = jobs.every(tx)
    every = definitions.of_jobs(tx, known.values()).values()
    behind = [old for old in every if old.zone != zone and not old.job.timezone]
    waiting = _waiting(tx, [old.name for old in behind])
    for old in behind:
        job, copy = known[old.name], definitions.copy_of(zone_move.in_zone(old, zone))
        _put_in_force(tx, job, copy, waiting[old.name])
        for run in waiting[old.name]:
            if run.standing and run.fell_due is None:
                _replan(tx, run, job, _goes_on_after(tx, run, job, old))
        audit.add(tx, "apply", f"job {old.name!r} moved from {old.zone} to {zone}", job=old.name)
    _tell_successors(tx, [old.name for old in behind])


def _put_in_force(tx: Transaction, job: JobState, copy: Copy, waiting: Sequence[RunState]) -> None:
    job.definition = copy.id
    definitions.save(tx, copy)
    jobs.save(tx, job)
    # A restart counts its steps by the definition that it was checked against.
    is_chain = copy.definition.job.members
    _redefine(tx, [run for run in waiting if not (run.steps or (run.origin and is_chain))], copy)


def remove(tx: Transaction, names: Sequence[str]) -> None:
    waiting = [run for own in _waiting(tx, names).values() for run in own]
    for run in waiting:
        if run.standing and not run.fell_due:
            run.for_due = run.for_date = None  # or it would be a skipped night of a later job of that name
    jobs.remove(tx, names)
    watches.replace(tx, names, [])
    end.cancel(tx, waiting, Reason.WITHDRAWN, f"Its job was removed by {tx.user}.")


def set_disabled(tx: Transaction, job: JobState, disabled: bool) -> bool:
    """Drop a job's times and events, or go on with those from now. False if nothing changed."""
    if bool(job.disabled) == disabled:
        return False
    standing, last = runs.standing(tx, [job.name]).get(job.name), events.last_number(tx)
    # A raise from before the job was disabled still counts, however long the job takes to get to it.
    if disabled:
        spans = [*(span for span in job.spans if standing and span[1] > standing.event_cursor), [last, last]]
    else:
        spans = [*job.spans[:-1], [job.spans[-1][0], last]]
    job.disabled, job.dropped = disabled, encode(spans).decode()
    jobs.save(tx, job)
    if standing and disabled:
        standing.deadline = standing.for_due = standing.for_date = None
        control.set_aside(tx, [standing])
    elif standing:
        if standing.event:
            _give_back_event(tx, standing, definitions.get(tx, job.definition))
        # A time that was withdrawn or run early lies before the run's own, and stays gone.
        _replan(tx, standing, job, max(tx.now, just_before(standing.due or 0)))
    _tell_successors(tx, [job.name])
    return True


def _give_back_event(tx: Transaction, run: RunState, definition: Definition) -> None:
    """So that the job's next run takes the same raise or file again when it is planned anew."""
    start = definition.job.start
    if start and start.file:
        give_back_file(tx, run.id)
    elif not (start and start.timed):
        run.event_cursor, run.due = run.event_cursor - 1, None


def _tell_successors(tx: Transaction, names: Sequence[str]) -> None:
    deadlines.expect_anew(tx, names)
    occurrences.wake_waiting(tx)


def _waiting(tx: Transaction, names: Sequence[str]) -> defaultdict[str, list[RunState]]:
    by_job = defaultdict(list)
    for run in runs.open_of(tx, names):
        is_of_job = run.standing or definitions.get(tx, run.definition).is_job
        if run.status in WAITING and run.started is None and is_of_job:
            by_job[run.job].append(run)
    return by_job


def _redefine(tx: Transaction, waiting: Sequence[RunState], copy: Copy) -> None:
    # Class, target, window and locks may differ now, so those that are in a queue or a line join it anew.
    if queued := [run for run in waiting if run.fell_due and run.status != Status.SCHEDULED]:
        control.set_aside(tx, queued, Status.RELEASED)
    job = copy.definition.job
    for run in waiting:
        old = definitions.get(tx, run.definition).job
        if run.target == (old.target or ANYWHERE):
            run.target = job.target or ANYWHERE
        if job.in_order and not old.in_order and run.for_due and not (run.awaits or run.fell_due):
            run.awaits = series.awaits_turn(copy.definition)
        if job.user != old.user:
            run.username = job.user or tx.user
        run.definition, run.job_class = copy.id, job.job_class or "C"
        if job.deadline != old.deadline and (run.due or run.deadline):
            run.deadline, run.late, run.at_risk, run.wake_at = None, False, False, tx.now
        if job.deadline != old.deadline and run.due:
            times.set_limits(run, copy.definition, run.fell_due or run.due, by_hand=run.by_hand)


def _goes_on_after(tx: Transaction, run: RunState, job: JobState, old: Definition) -> float:
    after = series.goes_on_after(run, old, definitions.get(tx, job.definition), tx.now)
    return max(after, tx.now) if job.disabled else after


def _reschedule(tx: Transaction, run: RunState, job: JobState, old: Definition) -> None:
    new = definitions.get(tx, job.definition)
    after = _goes_on_after(tx, run, job, old)
    if cause := series.moved_into_past(run, old, new, tx.now):
        _miss(tx, run, job, after, cause)
    elif run.due and run.not_before is None and after < tx.now and after == just_before(run.due):
        # Its time has been accepted, and must not count as missed now. Only the one after it may have moved.
        series.set_expiry(run, new)
        run.wake_at = tx.now
    else:
        _replan(tx, run, job, after)


def _miss(tx: Transaction, run: RunState, job: JobState, after: float, cause: str) -> None:
    """Whatever `missed` says, since applying starts nothing. The series goes on from now."""
    _replan(tx, run, job, after)
    run.standing, run.not_before, run.deadline = False, None, None
    end.cancel(tx, [run], Reason.MISSED, cause)
    create.following(tx, run, tx.now)


def _replan(tx: Transaction, run: RunState, job: JobState, after: float) -> None:
    if not series.plan(run, definitions.get(tx, job.definition), after, tx.now):
        end.cancel(tx, [run], Reason.WITHDRAWN, "Its job has no time left to start at.")
        return
    if job.disabled:
        create.set_disabled(run)
    outbox.note_plan(tx, run)


def _watches(name: str, job: Job, now: float) -> Iterator[Watch]:
    if job.start and job.start.follows and (awaits := series.watched(job.start)):
        workstation = read_follows(job.start.follows).workstation
        yield Watch(name, name.partition("/")[0], workstation, awaits, now)
    elif job.start and job.start.file:
        yield Watch(name, name.partition("/")[0], FILES, FILE, now)
    for key, member in job.members.items():
        yield from _watches(f"{name}/{key}", member, now)
