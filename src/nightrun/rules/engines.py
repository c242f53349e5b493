"""Which engines a job's work runs on. For a parallel step, that is where its sub-jobs run."""

from msgspec import json

from nightrun.model.engine import LOCAL, Offer
from nightrun.model.job import Job
from nightrun.model.state import InstanceRecord
from nightrun.model.step import Step


def engine_for(job: Job, step: Step) -> str | None:
    return step.engine or job.engine or (LOCAL if image_for(job, step) else None)


def image_for(job: Job, step: Step) -> str | None:
    return step.image or job.image


def is_elsewhere(job: Job, step: Step) -> bool:
    """Whether the step runs on another host, or on an engine."""
    return bool(step.host or job.host or engine_for(job, step))


def engines_of(job: Job) -> set[str]:
    """Those of its own steps. A chain has none."""
    return set() if job.members else {name for step in job.all_steps if (name := engine_for(job, step))}


def awaited_engine(job: Job, index: int) -> str | None:
    """The one whose room this step needs, in place of a work process."""
    return None if job.members or index >= len(job.all_steps) else job.named_engine(index)


def offers_of(instance: InstanceRecord) -> dict[str, Offer]:
    return json.decode(instance.engines, type=dict[str, Offer])
