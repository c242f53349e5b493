"""Whether the results that a job or member reads can exist by then."""

from collections.abc import Iterator, Mapping

from nightrun.checks.chains import Placed
from nightrun.model.errors import Problem, did_you_mean
from nightrun.model.job import Job
from nightrun.rules.resolving import results_read

_CHAIN = "which has none: it is a chain, and only its members have results."


def check_results(placed: Placed, jobs: Mapping[str, Job]) -> Iterator[Problem]:
    """For a job whose references hold. What a chain hands down is judged with its members."""
    definition = placed.definition
    if not definition.results:
        return
    for path, name, _ in dict.fromkeys(results_read(definition.job, definition.variants)):
        if name in definition.own_results:
            is_twice = _from_outside(placed, name, jobs) is None
            cause = "which names both a step and what it comes after. Rename the step." if is_twice else None
        else:
            cause = _from_outside(placed, name, jobs)
        if cause:
            yield Problem(path, f"it reads the result of {name!r}, {cause}")


def _from_outside(placed: Placed, name: str, jobs: Mapping[str, Job]) -> str | None:
    """Why no member or job gives it, if none does."""
    job = placed.definition.job
    if level := next((each for each in reversed(placed.levels) if name in each.chain.members), None):
        if not level.ended_before[level.name] >> level.bits[name] & 1:
            advice = f" Add {name!r} to the 'after' of {level.name!r}." * (name != level.name)
            return f"which need not have ended by then.{advice}"
        return _CHAIN if level.chain.members[name].members else None
    top = placed.levels[0].chain if placed.levels else job
    if need := next((each for each in top.predecessors if each.job == name), None):
        if need.when == "started":
            return "which need not have ended by then. Remove 'when: started'."
        return _CHAIN if name in jobs and jobs[name].members else None
    steps = [step.name for step in job.steps if step.name]
    if name in steps:
        return (
            "a step that has not run by then. Read it in a later step, not in this one or for the whole job."
        )
    members = [other for each in placed.levels for other in each.chain.members]
    advice = did_you_mean(name, [*steps, *members, *(each.job for each in top.predecessors)])
    whose = "the chain's " if placed.levels else ""
    advice = advice or f" Give an earlier step that 'name', or add the job to {whose}'after'."
    return f"but there is no such {'member, ' * bool(placed.levels)}step or job in 'after'.{advice}"
