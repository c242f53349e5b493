"""Mark runs as late or at risk, and give a deadline to those that have no time of their own."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from nightrun.lifecycle import outbox
from nightrun.model.event import END_OF_JOB, START_OF_JOB, awaited
from nightrun.model.job import Definition
from nightrun.model.run import Status
from nightrun.model.state import JobState, RunState
from nightrun.rules import times
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs
from nightrun.timing import durations, wall_clock, windows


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
    for head, run, definition in _successors(tx, heads):
        if definition.job.deadline and run.deadline is None:
            since = tx.now if head.by_hand else head.due or tx.now
            run.deadline = windows.deadline_after(
                definition.job.deadline, wall_clock.zone(definition.zone), since
            )
            run.wake_at = min(run.wake_at or run.deadline, run.deadline)


def take_back(tx: Transaction, withdrawn: Sequence[RunState]) -> None:
    """These runs will set no successor going, so none is expected any more."""
    expected = [run for run in withdrawn if run.due and run.due <= tx.now and not run.alone]
    spared = [run for _, run, _ in _successors(tx, expected) if run.deadline]
    for run in spared:
        run.deadline = None
    mark(tx, [run for run in spared if run.late or run.at_risk], "in time")


def expect(tx: Transaction, planned: Sequence[RunState]) -> None:
    """A job that waits for an event or a file, itself or through its predecessors, is expected each workday."""
    for run in planned:
        definition = definitions.get(tx, run.definition)
        deadline = times.daily_deadline(definition)
        if not (deadline and run.awaits and run.due is None and (line := _line_from_event(tx, definition))):
            continue
        if any(job.disabled for job, _ in line):
            run.deadline, run.late, run.at_risk = None, False, False
        elif run.deadline is None or run.deadline > tx.now:
            calendar = next((each.calendar for _, each in line if each.calendar), None)
            following = partial(times.workday_deadline, deadline, wall_clock.zone(definition.zone), calendar)
            last = runs.get(tx, line[0][0].last_run or 0)
            served = following(min(last.due, tx.now)) if last and last.due else tx.now
            run.deadline = following(max(served, tx.now))
            run.wake_at = min(run.wake_at or run.deadline, run.deadline)


def expect_anew(tx: Transaction, names: Sequence[str]) -> None:
    """These jobs have been changed, disabled or enabled, which concerns their successors too."""
    standing = runs.standing(tx, names)
    ends = {awaited(event, name) for name in standing for event in (END_OF_JOB, START_OF_JOB)}
    below = _successors(tx, [run for run in standing.values() if run.awaits not in ends])
    expect(tx, list((standing | {run.job: run for _, run, _ in below}).values()))


def count_from_release(tx: Transaction, run: RunState, definition: Definition, released: float) -> None:
    """A run without a time has got its `due` from what released it."""
    assert run.due is not None
    earlier = run.deadline
    times.set_limits(run, definition, released)
    if earlier and (earlier > run.due or _is_overdue(tx, definition, earlier, run.due)):
        run.deadline = min(earlier, run.deadline or earlier)
    else:  # any that it had was that of an earlier night, which never came to it
        run.late = False


def _is_overdue(tx: Transaction, definition: Definition, deadline: float, came: float) -> bool:
    """Whether an expected event or file has come nearer to the deadline that it missed than to the next day's."""
    is_near = came < deadline + durations.DAY / 2
    return bool(is_near and times.daily_deadline(definition) and _line_from_event(tx, definition))


def _line_from_event(tx: Transaction, definition: Definition) -> list[tuple[JobState, Definition]]:
    """The job and its predecessors, if none has a time and the first waits for an event or a file."""
    line: dict[str, tuple[JobState, Definition]] = {}
    job = jobs.get(tx, definition.name)
    while job and job.name not in line:  # halfway through an apply, jobs can form a ring
        definition = definitions.get(tx, job.definition)
        line[job.name] = job, definition
        start = definition.job.start
        if not start or start.timed:
            break
        if start.has_event:
            return list(line.values())
        after = start.followed
        job = jobs.get(tx, after.job) if after and after.when != "failed" else None
    return []


def _successors(
    tx: Transaction, heads: Sequence[RunState]
) -> Iterator[tuple[RunState, RunState, Definition]]:
    """Down the lines, each job's next run that has no time and is to run if all goes well, with its head."""
    level = {head.job: head for head in heads}
    while level:
        ends = [awaited(event, job) for job in level for event in (END_OF_JOB, START_OF_JOB)]
        above, level = level, {}
        for run in runs.awaiting(tx, ends):
            definition = definitions.get(tx, run.definition)
            after = definition.job.start and definition.job.start.followed
            disabled = run.status == Status.SCHEDULED and not run.held
            if run.standing and run.due is None and after and after.when != "failed" and not disabled:
                level[run.job] = head = above[after.job]
                yield head, run, definition
