"""Whether what a job names exists and fits: variants, commands, calendar, locks and its predecessor."""

from collections.abc import Collection, Iterator, Mapping

from nightrun.model.errors import Problem, attempt, did_you_mean, under
from nightrun.model.job import Job, JobFile
from nightrun.model.step import Step
from nightrun.rules.command_args import check_args
from nightrun.rules.templates.inspecting import is_templated


def check_references(job: Job, shared: JobFile, *, saved: bool) -> list[Problem]:
    """For a job that passed `check_job`, with paths that start at the job."""
    problems = list(_locks(job, shared.locks))
    problems += _calendar(job, shared.calendars)
    for path, step in () if job.members else job.placed_steps:
        problems += under(path, _step(step, shared, saved))
    if (mode := job.start and job.start.mode) and mode not in shared.modes:
        advice = _advice(mode, shared.modes, "Define it under 'modes'.")
        problems.append(Problem(("start", "mode"), f"there is no mode {mode!r}.{advice}"))
    for after in (need for need in job.predecessors if saved and need.job not in shared.jobs):
        advice = _advice(after.job, shared.jobs, "Apply it first, or together with this one.")
        problems.append(Problem(("start", "after"), f"there is no job {after.job!r}.{advice}"))
    return problems


def _advice(name: str, known: Collection[str], otherwise: str) -> str:
    return did_you_mean(name, known) or f" {otherwise}"


def _calendar(job: Job, calendars: Collection[str]) -> Iterator[Problem]:
    if job.calendar is None:
        for key in ("workday", "on_closed_day"):
            if getattr(job.start, key, None):
                yield Problem(("start", key), f"'{key}' needs a calendar. Give the job a 'calendar'.")
    elif job.calendar not in calendars:
        advice = _advice(job.calendar, calendars, "Define it under 'calendars'.")
        yield Problem(("calendar",), f"there is no calendar {job.calendar!r}.{advice}")


def _locks(job: Job, capacities: Mapping[str, int]) -> Iterator[Problem]:
    for name, units in job.lock_units.items():
        if name not in capacities:
            advice = _advice(name, capacities, "Declare it with its capacity under the file's 'locks'.")
            yield Problem(("locks", name), f"there is no lock {name!r}.{advice}")
        elif units > capacities[name]:
            cause = f"lock {name!r} has a capacity of {capacities[name]}, so {units} units are never free."
            yield Problem(("locks", name), f"{cause} Ask for fewer, or raise the capacity.")


def _step(step: Step, shared: JobFile, saved: bool) -> Iterator[Problem]:
    if step.program and step.variant is not None:
        variants = shared.variants.get(step.program, {})
        if step.variant not in variants:
            advice = _advice(step.variant, variants, "Define it under 'variants'.")
            yield Problem(("variant",), f"program {step.program!r} has no variant {step.variant!r}.{advice}")
    if step.command is None:
        return
    if step.command not in shared.commands:
        advice = _advice(step.command, shared.commands, "Define it under 'commands', or use 'run'.")
        yield Problem(("command",), f"there is no command {step.command!r}.{advice}")
        return
    for index, word in enumerate(step.args):
        if not (saved and is_templated(word)):
            yield from attempt(
                ("args", index), check_args, step.command, shared.commands[step.command], [word]
            )
