"""How tree runs, job groups and tasks look."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from nightrun.cli import terminal
from nightrun.model.trees.state import TaskStatus
from nightrun.model.trees.views import ActivityProgress, ErrorGroup, JobGroup, Task, TreeJob, TreeRun
from nightrun.timing.durations import spell

_JOB_HEADERS = [
    *("RUN", "JOB", "ROOT", "STATUS", "STOP STATE", "FLAGS", "INSTANCE", "PID"),
    *("RELEASED", "USER", "TASK", "DESCRIPTION"),
]
_TASK_LENGTH = 200  # characters of one task in a list
_ONLY_ERRORS = " Without --status, only tasks in error are chosen."


def tree(run: TreeRun) -> Iterator[str]:
    yield from terminal.lines(f"{run.id} ({run.name})" + (f": {run.description}" if run.description else ""))
    yield ""
    headers = ["ACTIVITY", "STATUS", "TASKS", *map(str.upper, TaskStatus), "JOBS", "RATE", "LEFT", "AFTER"]
    yield from terminal.table(headers, map(_activity, run.activities))
    for each in run.activities:
        yield from terminal.lines(f"\n{each.message}" if each.message else "")


def _activity(each: ActivityProgress) -> list[object]:
    *branches, name = each.name.split("/")
    return [
        "  " * len(branches) + name,
        each.status,
        *(count or None for count in (each.total, *each.counts.values(), each.jobs)),
        each.rate and (f"{each.rate:,.0f}/s" if each.rate >= 10 else f"{each.rate * 60:.3g}/min"),
        each.seconds_left and spell(each.seconds_left),
        each.after,
    ]


def job_group(group: JobGroup) -> Iterator[str]:
    yield from terminal.lines(group.id + (f": {group.description}" if group.description else ""))
    yield "Jobs: " + ", ".join(
        f"{count:,} {kind}" for kind, count in structs.asdict(group.statistics).items()
    )
    if group.jobs:
        yield ""
        yield from jobs(group.jobs)


def jobs(listed: Sequence[TreeJob]) -> Iterator[str]:
    yield from (
        terminal.table(_JOB_HEADERS, map(_job, listed)) if listed else ["There is no job that has not ended."]
    )


def _job(job: TreeJob) -> list[object]:
    flags = {"stop": job.stop_flag, "kill": job.kill_flag, "filter": job.filter_flag}
    waits = f"cannot work on {', '.join(job.waits_for)} yet" if job.waits_for else None
    return [
        *(job.id, job.job, job.root, job.status, job.stop_state, [flag for flag in flags if flags[flag]]),
        *(job.instance, job.process_id, job.released, job.user, job.task and f"{job.activity} {job.task}"),
        job.task_description or job.message or waits,
    ]


def tasks(listed: Sequence[Task]) -> Iterator[str]:
    """A single task is shown in full; of several, each one's message, result or last line of output."""
    if len(listed) == 1:
        shown = structs.asdict(listed[0])
        yield from terminal.fields({name.capitalize(): value for name, value in shown.items()})
    elif listed:
        headers = ["ACTIVITY", "TASK", "STATUS", "RUN", "DURATION", "DESCRIPTION", "MESSAGE"]
        yield from terminal.table(headers, map(_task, listed), cut=True)
    else:
        yield "There is no such task. An activity's tasks are loaded when it is first executed."


def _task(task: Task) -> list[object]:
    last_line = (task.output or "").strip().rpartition("\n")[2]
    duration = None if task.duration is None else spell(task.duration)
    said = task.message or terminal.spell(task.result) or last_line
    return [
        task.activity,
        task.number,
        task.status,
        task.run,
        duration,
        task.description,
        said[:_TASK_LENGTH],
    ]


def errors(groups: Sequence[ErrorGroup]) -> Iterator[str]:
    rows = [(each.activity, each.count, each.first_task, each.message) for each in groups]
    yield from (
        terminal.table(["ACTIVITY", "ERRORS", "FIRST TASK", "MESSAGE"], rows)
        if rows
        else ["No task is in error."]
    )


def reset(count: int) -> Iterator[str]:
    yield f"Tasks that are new again: {count:,}." + _ONLY_ERRORS * (not count)


def skipped(count: int) -> Iterator[str]:
    yield f"Tasks skipped: {count:,}." + _ONLY_ERRORS * (not count)
