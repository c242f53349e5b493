"""Check submitted work and a run's own parameters before the run is made."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec.json import encode

from nightrun.checks.chains import Placed
from nightrun.checks.jobs import check_job
from nightrun.checks.names import check_job_name
from nightrun.checks.params import run_checker
from nightrun.checks.programs import Installed, programs_of
from nightrun.checks.references import check_references
from nightrun.checks.templates import check_templates
from nightrun.model.errors import BadInput, refuse_all
from nightrun.model.job import Definition, Job, JobFile
from nightrun.operations.call import Call
from nightrun.operations.definitions.applied import shared_definitions
from nightrun.rules.chains import all_members
from nightrun.rules.resolving import define, names_shared

ParamsCheck = Callable[[dict[str, Any]], None]


def submission(call: Call, name: str, job: Job) -> Definition:
    """The definition of a job that is not saved. Its own text is literal; only a variant's is filled in."""
    zone = call.zone.key
    if cause := check_job_name(name):
        raise BadInput(cause)
    refuse_all([problem.cause for problem in check_job(job, zone)])
    if not names_shared(job):
        return define(name, job, JobFile(), zone, saved=False)
    with call.read() as tx:
        shared = shared_definitions(tx)
    definition = define(name, job, shared, zone, saved=False)
    problems = check_references(job, shared, saved=False) or check_templates(Placed(definition), shared)
    refuse_all([problem.cause for problem in problems])
    return definition


def params_checker(call: Call, definition: Definition, handed_down: Collection[str] = ()) -> ParamsCheck:
    """The check of one run's own parameters. Raises at once if a program or executable is missing.

    Use both outside a transaction: they may start a process to inspect programs.
    `handed_down` are the names that a member has from its chain's run, whether it takes them or not.
    """
    # Members that do the same are checked once.
    members = {encode(each.job): each for each in all_members(definition) if not each.job.members}
    work = list(members.values()) or [definition]
    here = [each for each in work if call.home and not each.job.target]
    elsewhere = [each for each in work if not call.home or each.job.target]
    if Installed not in call.cache:
        call.cache[Installed] = Installed(call.home)
    installed: Installed = call.cache[Installed]
    programs = [program for each in here for program in programs_of(each)]

    def missing() -> list[str]:
        installed.inspect(programs)
        return [
            f"member {each.name!r}: " * bool(members) + problem.cause
            for each in here
            for problem in installed.missing(each)
        ]

    def as_inspected() -> ParamsCheck:
        signed = [(each, installed.signatures(each)) for each in here]
        return run_checker(definition, [*signed, *((each, {}) for each in elsewhere)], handed_down)

    def afresh() -> ParamsCheck:
        """A program may have been written or changed since it was inspected."""
        installed.forget(programs)
        refuse_all(missing())
        return as_inspected()

    quick = afresh() if missing() else as_inspected()

    def check_run(params: dict[str, Any]) -> None:
        nonlocal quick
        try:
            return quick(params)
        except BadInput:
            quick = afresh()
        return quick(params)

    return check_run
