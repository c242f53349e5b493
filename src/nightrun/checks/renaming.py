"""Whether it is clear which job takes the place of which."""

from collections.abc import Iterator, Mapping

from nightrun.checks.names import check_job_name
from nightrun.model.errors import Problem
from nightrun.model.job import Job


def check_renames(given: Mapping[str, Job], applied: Mapping[str, Job]) -> Iterator[tuple[str, Problem]]:
    """Each with the name of the given job that it is about."""
    heirs: dict[str, str] = {}
    for name, job in given.items():
        old = job.renamed_from
        if old is None or (name in applied and applied[name].renamed_from == old):
            continue
        if cause := check_job_name(old) or _conflict(name, old, given, applied, heirs.setdefault(old, name)):
            yield name, Problem(("renamed_from",), cause)


def _conflict(
    name: str, old: str, given: Mapping[str, Job], applied: Mapping[str, Job], heir: str
) -> str | None:
    if old == name:
        return "'renamed_from' is the job's own name. Write the name that it had before, or leave it out."
    if heir != name:
        return f"job {heir!r} is renamed from {old!r} too, and only one can take its place. Keep one."
    if old in applied and name in applied:
        return (
            f"both {old!r} and {name!r} are applied, so one cannot become the other. "
            f"Remove {name!r} first, or leave 'renamed_from' out."
        )
    if old in applied and old in given:
        return (
            f"job {old!r} is still in the files. Take it out. "
            "To give its name to another job, do that in a later apply."
        )
    return None
