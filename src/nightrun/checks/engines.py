"""What is wrong with `engine`, `image` and `cpus`, by themselves and beside other keys."""

import math
import re
from collections.abc import Iterator

from nightrun.model.engine import ENGINE_NAME
from nightrun.model.errors import Problem, under
from nightrun.model.job import Job
from nightrun.model.step import Step
from nightrun.rules.chains import jobs_with_steps
from nightrun.rules.engines import engine_for

# Nothing that a program could take for an option, or for more than one word.
_IMAGE = re.compile(r"(?!-)[!-~]+")
_IMAGE_LENGTH = 1000
_NEEDS_ENGINE = "'cpus' has no effect without 'engine' or 'image'. Remove it."
_NOT_ON_ENGINES = {
    "host": "Keep one of them.",
    "os_user": "The engine or the image chooses the user.",
    "leave_running": "An engine keeps nothing of a step that has ended.",
}


def check_engines(job: Job) -> Iterator[Problem]:
    """For a job or a member, as it is written."""
    yield from _values(job)
    for index, step in enumerate(job.steps):
        yield from under(("steps", index), _values(step))


def check_engine_keys(whole: Job) -> Iterator[Problem]:
    """For a whole job, since a chain hands these keys down."""
    jobs = list(jobs_with_steps(whole))
    for job in jobs:
        for path, step in job.placed_steps:
            for key, cause in _conflicts(job, step):
                yield Problem(() if whole.members else (*path, key) if getattr(step, key) else (key,), cause)
    if whole.cpus and not any(engine_for(job, step) for job in jobs for step in job.all_steps):
        yield Problem(("cpus",), _NEEDS_ENGINE)


def _conflicts(job: Job, step: Step) -> Iterator[tuple[str, str]]:
    if engine_for(job, step):
        chosen_by = "engine" if step.engine or job.engine else "image"
        for key, advice in _NOT_ON_ENGINES.items():
            if getattr(step, key) or getattr(job, key):
                yield key, f"{key!r} cannot go with {chosen_by!r}. {advice}"
    elif step.cpus and step is not job:
        yield "cpus", _NEEDS_ENGINE


def _values(step: Step) -> Iterator[Problem]:
    if step.engine is not None and not re.fullmatch(ENGINE_NAME, step.engine):
        cause = f"'engine' must be the NAME of an [engines.NAME] in nightrun.toml, not {step.engine[:100]!r}."
        yield Problem(("engine",), cause)
    if step.image is not None and not _IMAGE.fullmatch(step.image):
        cause = f"'image' must be one word, such as registry.example.com/tools:3, not {step.image[:100]!r}."
        yield Problem(("image",), cause)
    elif len(step.image or "") > _IMAGE_LENGTH:
        yield Problem(("image",), f"'image' has at most {_IMAGE_LENGTH:,} characters.")
    if step.cpus is not None and not 0 < step.cpus < math.inf:
        yield Problem(("cpus",), "'cpus' must be above 0, such as 2 or 0.5. Or leave it out.")
