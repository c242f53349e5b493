"""Mark runs as late or at risk, and give a deadline to those that have no time of their own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Literal

from nightrun.lifecycle import outbox
from nightrun.model.event import END_OF_JOB, FILE, START_OF_JOB, awaited
from nightrun.model.job import Definition
from nightrun.model.occurrence import State, slot_of
from nightrun.model.run import Status
from nightrun.model.state import JobState, RunState
from nightrun.readiness.plan import Plan
from nightrun.rules import series, times
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs
from nightrun.timing import durations, wall_clock, windows

_Job = tuple[JobState, Definition]


def mark(tx: Transaction, changed: Sequence[RunState], state: Literal["in time", "at risk", "late"]) -> None:
    """The one place where a run becomes late or at risk. It is given only runs whose state changes."""
    for run in changed:
        run.late, run.at_risk = state == "late", state == "at risk"
    if state != "in time":
        outbox.alert(tx, "late" if state == "late" else "at_risk", changed)


def mark_late(tx: Transaction, overdue: Sequence[RunState]) -> None:
    mark(tx, [run for run in overdue if not run.late], "late")


def is_head(run: RunState, definition: Definition) -> bool:
    """Whether the run begins a line of successors, rather than being set going by a predecessor."""
    start = definition.job.start
    follows = start is not None and start.after is not None and not start.timed
    return definition.is_job and not run.alone and (bool(run.by_hand) or not follows)


def hand_down(tx: Transaction, heads: Sequence[RunState]) -> None:
    """The heads have fallen due, so their successors are expected, and can be late without ever starting."""
    if not heads:
        return
    plan = Plan(tx, releasing=True)
    for head, run, definition in _successors(tx, [run for run in heads if not _is_aside(plan, run)]):
        if run.deadline is None:
            _set_deadline(run, definition, tx.now if head.by_hand else head.due or tx.now)


def _set_deadline(run: RunState, definition: Definition, since: float) -> None:
    if definition.job.deadline:
        run.deadline = windows.deadline_after(
            definition.job.deadline, wall_clock.zone(definition.zone), since
        )
        run.wake_at = min(run.wake_at or run.deadline, run.deadline)


def _is_aside(plan: Plan, head: RunState) -> bool:
    """Whether nothing that is expected tonight depends on it.

    So it is with a rehearsal, a backfill, a start for another day, and one that still lacks its file.
    """
    if head.no_deliver or head.backfill or (head.by_hand and head.awaits == FILE):
        return True
    if not (head.by_hand and (slot := slot_of(head))):
        return False
    if timed := plan.timed_head(head.job):
        # A job that has yet to fall due has no later occurrence than the one that was started for last month.
        is_old = head.due == slot.due < min(timed.anchor, plan.tx.now - durations.DAY)
        return is_old or slot != plan.latest(head.job)
    return not head.origin and slot.date != series.day_of(
        head.created, definitions.get(plan.tx, head.definition)
    )


def pass_on(tx: Transaction, run: RunState) -> None:
    """A follower's next run was taken up by a rehearsal or another day, so tonight's deadline goes to the new one."""
    definition = definitions.get(tx, run.definition)
    if not (definition.job.deadline and definition.job.followed and run.event):
        return
    if run.created <= (run.due or 0) <= tx.now and not run.no_deliver:
        return  # as usual, it is for a time that came while it waited
    plan = Plan(tx, releasing=True)
    line, coming = plan.line(run.job), runs.standing(tx, [run.job]).get(run.job)
    if not (coming and _follows_aside(plan, run)):
        return
    expected, was_late = run.deadline, run.late
    run.deadline, run.late, run.at_risk = None, False, False
    times.set_limits(run, definition, run.fell_due or tx.now, by_hand=True)
    if coming.deadline and was_late:  # it is expected each day, and its event or file has not come
        coming.deadline = expected
    elif not coming.deadline and (head := _awaited_head(plan, line)):
        _set_deadline(coming, definition, head.created if head.by_hand else head.due or tx.now)
    coming.late = bool(was_late and coming.deadline and coming.deadline <= tx.now)  # which has been told


def _follows_aside(plan: Plan, run: RunState) -> bool:
    slot = slot_of(run)
    above = (each for job in plan.line(run.job)[1:] for each in plan.runs_of(job.name, slot)) if slot else ()
    return bool(run.no_deliver) or any(_is_aside(plan, each) for each in above)


def _awaited_head(plan: Plan, line: Sequence[Definition]) -> RunState | None:
    """The run at the head of a follower's line, if the follower has yet to be set going for its latest occurrence."""
    slot = plan.latest(line[0].name)
    own, head = (slot and plan.get(each.name, slot) for each in (line[0], line[-1]))
    after = [each.job.start.followed for each in line if each.job.start]
    handles_failure = any(each and each.when == "failed" for each in after)
    if handles_failure or not (own and head and own.state == State.WAITING):
        return None
    return head.run if head.run and not own.own_run and not _is_aside(plan, head.run) else None


def take_back(tx: Transaction, withdrawn: Sequence[RunState]) -> None:
    """These runs will set no successor going, so none is expected any more."""
    if not withdrawn:
        return
    plan = Plan(tx, releasing=True)
    expected = [run for run in withdrawn if run.due and run.due <= tx.now and not run.alone]
    expected = [run for run in expected if not (_is_aside(plan, run) or _goes_on(plan, run))]
    spared = [run for _, run, _ in _successors(tx, expected) if run.deadline]
    for run in spared:
        run.deadline = None
    mark(tx, [run for run in spared if run.late or run.at_risk], "in time")


def _goes_on(plan: Plan, withdrawn: RunState) -> bool:
    """Whether another run is still to do the work of its occurrence."""
    slot = slot_of(withdrawn)
    return bool(slot and any(run.ended is None for run in plan.runs_of(withdrawn.job, slot)))


def expect(tx: Transaction, planned: Sequence[RunState]) -> None:
    """A job that waits for an event or a file, itself or through its predecessors, is expected each workday."""
    daily = [
        (run, definition, deadline)
        for run in planned
        if run.awaits and run.due is None
        for definition in [definitions.get(tx, run.definition)]
        if (deadline := times.daily_deadline(definition))
    ]
    lines = _lines_from_events(tx, [definition.name for _, definition, _ in daily])
    last_runs = Plan(tx).last_runs(list(lines)) if lines else {}
    for run, definition, deadline in daily:
        if not (line := lines.get(definition.name)):
            continue
        if any(job.disabled for job, _ in line):
            run.deadline, run.late, run.at_risk = None, False, False
        elif run.deadline is None or run.deadline > tx.now:
            calendar = next((each.calendar for _, each in line if each.calendar), None)
            following = partial(times.workday_deadline, deadline, wall_clock.zone(definition.zone), calendar)
            last = last_runs.get(run.job)
            served = following(min(last.due, tx.now)) if last and last.due else tx.now
            run.deadline = following(max(served, tx.now))
            run.wake_at = min(run.wake_at or run.deadline, run.deadline)


def expect_anew(tx: Transaction, names: Sequence[str]) -> None:
    """These jobs have been changed, disabled or enabled, which concerns their successors too."""
    standing = runs.standing(tx, names)
    below = list(_successors(tx, list(standing.values())))
    definitions.fetch(tx, [run.definition for run in standing.values()])
    expect(tx, list((standing | {run.job: run for _, run, _ in below}).values()))


def count_from_release(tx: Transaction, run: RunState, definition: Definition, released: float) -> None:
    """A run without a time has got its `due` from what released it."""
    assert run.due is not None
    earlier = run.deadline
    times.set_limits(run, definition, released)
    if run.deadline and run.deadline <= released and not _is_awaited(Plan(tx, releasing=True), run):
        _set_deadline(run, definition, released)
    if earlier and (earlier > run.due or _is_overdue(tx, definition, earlier, run.due)):
        run.deadline = min(earlier, run.deadline or earlier)
    else:  # any that it had was that of an earlier night, which never came to it
        run.late = False


def _is_awaited(plan: Plan, run: RunState) -> bool:
    """Whether its night is still waiting for it, rather than done already or long past."""
    slot = slot_of(run)
    is_done = slot and any(each.status == Status.FINISHED for each in plan.runs_of(run.job, slot))
    return not (is_done or _follows_aside(plan, run))


def _is_overdue(tx: Transaction, definition: Definition, deadline: float, came: float) -> bool:
    """Whether an expected event or file has come nearer to the deadline that it missed than to the next day's."""
    is_near = came < deadline + durations.DAY / 2
    return bool(is_near and times.daily_deadline(definition) and _lines_from_events(tx, [definition.name]))


def _lines_from_events(tx: Transaction, names: Sequence[str]) -> dict[str, list[_Job]]:
    """For those of the jobs that have one: see `_line_from_event`."""
    known: dict[str, _Job] = {}
    wanted = set(names)
    while wanted:
        found = jobs.named(tx, sorted(wanted))
        defined = definitions.of_jobs(tx, found.values())
        known |= {name: (job, defined[name]) for name, job in found.items()}
        wanted = {after.job for each in defined.values() if (after := each.job.followed)} - known.keys()
    return {name: line for name in names if (line := _line_from_event(known, name))}


def _line_from_event(known: Mapping[str, _Job], name: str) -> list[_Job]:
    """The job and its predecessors, if none has a time and the first waits for an event or a file."""
    line: dict[str, _Job] = {}
    while name in known and name not in line:  # halfway through an apply, jobs can form a ring
        _, definition = line[name] = known[name]
        start = definition.job.start
        if not start or start.timed:
            break
        if start.has_event:
            return list(line.values())
        after = start.followed
        if not after or after.when == "failed":
            break
        name = after.job
    return []


def _successors(
    tx: Transaction, heads: Sequence[RunState]
) -> Iterator[tuple[RunState, RunState, Definition]]:
    """Down the lines, each job's next run that has no time and is to run if all goes well, with its head."""
    level = first = {head.job: head for head in heads}
    while level:
        ends = [awaited(event, job) for job in level for event in (END_OF_JOB, START_OF_JOB)]
        above, level = level, {}
        waiting = runs.awaiting(tx, ends)
        definitions.fetch(tx, [run.definition for run in waiting])
        for run in waiting:
            definition = definitions.get(tx, run.definition)
            after = definition.job.followed
            disabled = run.status == Status.SCHEDULED and not run.held
            if run.standing and run.due is None and after and after.when != "failed" and not disabled:
                if run.job not in first:  # or its line has been walked already
                    level[run.job] = above[after.job]
                yield above[after.job], run, definition
