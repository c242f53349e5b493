"""Keep each saved job's waiting runs and watches in step with its definition."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from msgspec import structs
from msgspec.json import encode

from nightrun.lifecycle import control, create, deadlines, end, modes, outbox
from nightrun.model.event import FILE
from nightrun.model.follows.sap_options import read_follows
from nightrun.model.job import Definition, Job
from nightrun.model.occurrence import Slot, after_all_at
from nightrun.model.run import WAITING, Reason, Status
from nightrun.model.state import ANYWHERE, JobState, RunState
from nightrun.rules import edits, series, times, zone_move
from nightrun.rules.edits import Move
from nightrun.rules.renaming import with_new_names
from nightrun.store.administration import audit
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events, watches
from nightrun.store.triggers.watches import FILES, Watch
from nightrun.store.work import definitions, night_changes, occurrences, runs
from nightrun.store.work.definitions import Copy
from nightrun.timing import durations, wall_clock
from nightrun.timing.periods import Days

# How far from its date a start is looked for, since closed days or a zone may have moved it.
_MOVED_BY = 33 * durations.DAY


class Edited(NamedTuple):
    name: str  # as it is stored, which is the old one until a job is renamed
    standing: RunState | None
    old: Definition | None
    new: Definition
    disabled: bool


def install(tx: Transaction, coming: Sequence[Definition], renamed: Mapping[str, str]) -> None:
    """Put added or changed jobs in force. Runs that have started keep the definition they started with.

    `renamed` has the new name for each job that has just got one.
    """
    names = [new.name for new in coming]
    known, last = jobs.named(tx, names), events.last_number(tx)
    watches.replace(tx, names, [each for new in coming for each in _watches(new.name, new.job, tx.now)])
    waiting = _waiting(tx, names)
    definitions.fetch(tx, [job.definition for job in known.values()])
    edited = [
        Edited(
            new.name,
            next((run for run in waiting[new.name] if run.standing), None),
            with_new_names(definitions.get(tx, job.definition), renamed) if job else None,
            new,
            disabled=bool(job and job.disabled),
        )
        for new in coming
        for job in [known.get(new.name)]
    ]
    moves, copies, next_runs = moves_of(tx, edited), [], []
    for name, standing, old, new, _ in edited:
        move = moves[name]
        if move and standing and standing.fell_due and old and old.job.start != new.job.start:
            new = structs.replace(new, resumes=max(move.after, Slot(standing.due or 0, standing.date or "")))
        copies.append(definitions.copy_of(new))
        known.setdefault(name, JobState(name, copies[-1].id))
    _put_in_force(tx, [(known[copy.definition.name], copy) for copy in copies], waiting)
    for (name, standing, old, new, _), copy in zip(edited, copies, strict=True):
        job, move, cursor = known[name], moves[name], 0 if series.takes_history(new.job.start) else last
        if standing and old and move:
            if standing.event and not standing.fell_due:
                _give_back_event(tx, standing, old)
            if _source_of_events(old) != _source_of_events(new):
                standing.event_cursor = cursor
            if standing.fell_due is None:
                _reschedule(tx, standing, job, move)
        elif move and (new.job.has_condition or job.last_run is None):
            next_runs.append(
                create.planned(tx, copy, tx.user, after=move.after, cursor=cursor, disabled=job.disabled)
            )
    create.add_standing(tx, next_runs)
    _tell_successors(tx, names)


def moves_of(tx: Transaction, edited: Sequence[Edited]) -> dict[str, Move | None]:
    """Where each job's series goes on, if its schedule changes."""
    changed = {
        each.name for each in edited if each.old and series.schedule(each.old) != series.schedule(each.new)
    }

    @cache
    def served_on(days: Days) -> dict[str, list[float]]:
        """For all of these jobs at once, since they mostly ask about the same few dates."""
        first, last = (wall_clock.day_start(day, wall_clock.zone("UTC")) for day in days)
        return occurrences.served(tx, sorted(changed), days, first - _MOVED_BY, last + _MOVED_BY)

    def move(each: Edited) -> Move | None:
        name, standing, old, new, disabled = each
        if old is None:
            return Move(after_all_at(tx.now))
        if name not in changed:
            return None
        return edits.move(standing, old, new, lambda days: served_on(days)[name], tx.now, disabled=disabled)

    return {each.name: move(each) for each in edited}


def move_of(
    tx: Transaction, standing: RunState | None, old: Definition | None, new: Definition, *, disabled: bool
) -> Move | None:
    return moves_of(tx, [Edited(new.name, standing, old, new, disabled)])[new.name]


def _source_of_events(definition: Definition) -> object:
    """Beside a time, `after` takes no events, so it has kept no place among them."""
    start = definition.job.start
    return series.awaits(start), bool(start and start.followed)


def move_to_zone(tx: Transaction, zone: str) -> None:
    """The modes, and the jobs that name none. No series begins anew; a time that has passed follows `missed`."""
    modes.move_to_zone(tx, zone)
    known = jobs.every(tx)
    every = definitions.of_jobs(tx, known.values()).values()
    behind = [old for old in every if old.zone != zone and not old.job.timezone]
    waiting = _waiting(tx, [old.name for old in behind])
    for old in behind:
        job, copy = known[old.name], definitions.copy_of(zone_move.in_zone(old, zone))
        _put_in_force(tx, [(job, copy)], waiting)
        for run in waiting[old.name]:
            if run.standing and run.fell_due is None:
                move = move_of(tx, run, old, copy.definition, disabled=job.disabled)
                assert move
                replan(tx, run, job, move.after)
        audit.add(tx, "apply", f"job {old.name!r} moved from {old.zone} to {zone}", job=old.name)
    _tell_successors(tx, [old.name for old in behind])


def bring_back_anchor(tx: Transaction, job: JobState, step: float) -> None:
    """A job that was applied under a clock that was ahead must not wait for that time to come."""
    old = definitions.get(tx, job.definition)
    if max(old.anchor, old.counts_from) > tx.now:
        anchor, phase = (
            min(each - step, tx.now) if each > tx.now else each for each in (old.anchor, old.counts_from)
        )
        new = structs.replace(old, anchor=anchor, phase=None if phase == anchor else phase, resumes=None)
        _put_in_force(tx, [(job, definitions.copy_of(new))], _waiting(tx, [job.name]))


def _put_in_force(
    tx: Transaction, coming: Sequence[tuple[JobState, Copy]], waiting: Mapping[str, Sequence[RunState]]
) -> None:
    for job, copy in coming:
        job.definition = copy.id
    definitions.save(tx, *(copy for _, copy in coming))
    jobs.save(tx, *(job for job, _ in coming))
    for job, copy in coming:
        # A restart counts its steps by the definition that it was checked against.
        is_chain = copy.definition.job.members
        _redefine(
            tx, [run for run in waiting[job.name] if not (run.steps or (run.origin and is_chain))], copy
        )


def remove(tx: Transaction, names: Sequence[str]) -> None:
    waiting = [run for own in _waiting(tx, names).values() for run in own]
    for run in waiting:
        if run.standing and not run.fell_due:
            run.for_due = run.for_date = None  # or it would be a skipped night of a later job of that name
        run.standing = False  # no run follows it
    jobs.remove(tx, names)
    night_changes.remove_jobs(tx, names)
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
        definition, after = definitions.get(tx, job.definition), after_all_at(tx.now)
        if standing.event:
            _give_back_event(tx, standing, definition)
        # A time that was withdrawn or run early lies before the run's own, and stays gone.
        if standing.due and standing.date:
            after = max(after, series.ahead_of(series.recurrence(definition), standing.due, standing.date))
        replan(tx, standing, job, after)
    _tell_successors(tx, [job.name])
    return True


def _give_back_event(tx: Transaction, run: RunState, definition: Definition) -> None:
    """So that the job's next run takes the same raise or file again when it is planned anew."""
    start = definition.job.start
    if start and start.file:
        watches.give_back_files(tx, [run.id])
    elif not (start and start.timed):
        run.event_cursor, run.due = run.event_cursor - 1, None


def _tell_successors(tx: Transaction, names: Sequence[str]) -> None:
    deadlines.expect_anew(tx, names)
    occurrences.wake_waiting(tx)


def _waiting(tx: Transaction, names: Sequence[str]) -> defaultdict[str, list[RunState]]:
    by_job, found = defaultdict(list), runs.open_of(tx, names)
    definitions.fetch(tx, [run.definition for run in found])
    for run in found:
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
        if run.awaits == FILE != series.awaits(job.start) and not run.standing:
            run.awaits, run.message, run.wake_at = series.awaits_turn(copy.definition), None, tx.now
        if job.user != old.user:
            run.username = job.user or tx.user
        run.definition, run.job_class = copy.id, job.job_class or "C"
        if job.deadline != old.deadline and (run.due or run.deadline):
            run.deadline, run.late, run.at_risk, run.wake_at = None, False, False, tx.now
        if job.deadline != old.deadline and run.due:
            times.set_limits(run, copy.definition, run.fell_due or run.due, by_hand=run.by_hand)


def _reschedule(tx: Transaction, run: RunState, job: JobState, move: Move) -> None:
    was_accepted = run.due and run.due <= tx.now and run.not_before is None
    date, deadline, late = run.date, run.deadline, run.late
    replan(tx, run, job, move.after, keeps_time=move.keeps_time)
    if was_accepted and run.ended is None and run.date == date and run.due and run.due <= tx.now:
        # It was in time, and must not count as missed now, nor be reported late a second time.
        run.not_before, run.late = None, late and run.deadline == deadline


def replan(tx: Transaction, run: RunState, job: JobState, after: Slot, *, keeps_time: bool = False) -> None:
    if not series.plan(run, definitions.get(tx, job.definition), after, tx.now, keeps_time=keeps_time):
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
