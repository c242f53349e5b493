"""What is wrong with the `if` of a job, a member or a step."""

from collections.abc import Iterator

from msgspec import structs

from nightrun.model.errors import Problem, attempt
from nightrun.model.job import Definition
from nightrun.rules.resolving import own_params
from nightrun.rules.templates import conditions
from nightrun.rules.templates.names import Known


def check_conditions(definition: Definition, known: Known) -> Iterator[Problem]:
    """`known` is what they all see beside their parameters."""
    job = definition.job
    for path, holder in [((), job), *(job.placed_steps if job.steps else ())]:
        if holder.condition is not None:
            seen = structs.replace(known, params=job.params | own_params(definition, holder))
            for problem in attempt((*path, "if"), conditions.check, holder.condition, seen):
                yield problem._replace(cause=f"'if': {problem.cause}")
