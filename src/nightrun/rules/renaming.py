"""Which jobs take the place of others, and what names and definitions become then."""

from collections.abc import Collection, Mapping

from msgspec import structs

from nightrun.model.event import END_OF_JOB, START_OF_JOB
from nightrun.model.job import Definition, Job
from nightrun.model.start import After, Start


def wanted(given: Mapping[str, Job], applied: Collection[str]) -> dict[str, str]:
    """The new name for each old one. `renamed_from` counts only while its job is new."""
    return {
        job.renamed_from: name
        for name, job in given.items()
        if job.renamed_from and name not in applied and job.renamed_from not in given
    }


def new_name(name: str, names: Mapping[str, str]) -> str:
    """Of a job, or of a member or sub-job of one."""
    top, slash, rest = name.partition("/")
    return names.get(top, top) + slash + rest


def with_new_names(definition: Definition, names: Mapping[str, str]) -> Definition:
    """Its own, and those of the jobs that it waits for."""
    if not names:
        return definition
    job = definition.job
    if job.start and definition.is_job:
        job = structs.replace(job, start=_start(job.start, names))
    return structs.replace(definition, name=new_name(definition.name, names), job=job)


def job_of_event(start: Start | None) -> str | None:
    """The job whose start or end it waits for as an event."""
    event = start.on_event if start else None
    return event.param if event and event.name in (START_OF_JOB, END_OF_JOB) else None


def _start(start: Start, names: Mapping[str, str]) -> Start:
    def follow(after: str | After) -> str | After:
        if isinstance(after, str):
            return new_name(after, names)
        return structs.replace(after, job=new_name(after.job, names))

    if start.on_event and (job := job_of_event(start)):
        return structs.replace(start, event=structs.replace(start.on_event, param=new_name(job, names)))
    if isinstance(start.after, list):
        return structs.replace(start, after=[follow(each) for each in start.after])
    return structs.replace(start, after=start.after and follow(start.after))
