"""Which steps may share a work process.

No list of things to reset is ever complete, so a process that has run users' code serves only steps that are alike.
"""

from collections.abc import Hashable

from nightrun.model.job import Definition
from nightrun.model.step import Step


def process_kind(definition: Definition, step: Step, user: str, code: str | None) -> Hashable:
    """Equal for steps that may share one, as far as their definitions tell. None for an external step.

    `code` is the folder that the job's key of that name was resolved to.
    Templates and secrets have their values only in the work process, which compares those too.
    """
    job = definition.job
    if not (step.program or step.parallel):
        return None
    rows = step.parallel.worklist if step.parallel else definition.activity and definition.activity.tasks
    return (
        step.program and step.program.partition(":")[0],
        rows and (rows.program or "").partition(":")[0],
        *(job.env.items() if job.steps else ()),
        *step.env.items(),
        step.cwd or job.cwd,
        code,
        job.python,
        job.memory,
        job.fresh_process,
        user,
    )
