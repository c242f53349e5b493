"""The definition that a parallel step's sub-jobs share, and what decides which documents they get."""

from collections.abc import Collection
from typing import Any

from msgspec import structs, to_builtins

from nightrun.model.job import Definition, Job
from nightrun.model.step import Step
from nightrun.rules.resolving import variant_of
from nightrun.rules.templates.inspecting import used_names, used_vars

# What says how a step's process works. The rest, such as `timeout`, `retry` and `locks`, stays with the parent.
_INHERITED = (
    *Step.__struct_fields__,
    *("owner", "timezone", "calendar", "memory", "fresh_process", "code", "python", "shell_program"),
)


def sub_job_definition(parent: Definition, index: int) -> Definition:
    step = parent.job.all_steps[index]
    assert step.parallel
    fields: dict[str, Any] = {name: getattr(parent.job, name) for name in _INHERITED} | {
        "parallel": None,
        "condition": None,
        "recipients": [each for each in parent.job.recipients if each.printer and step.parallel.spool_name],
        "target": step.parallel.target,
        "steps": [structs.replace(step, parallel=None)] if parent.job.steps else [],
    }
    return structs.replace(
        parent, name=f"{parent.name}/sub-job", job=Job(**fields), anchor=0, sub_job_of=step.parallel
    )


def selection_basis(
    definition: Definition, index: int, given: dict[str, Any], selecting: Collection[str]
) -> dict[str, Any]:
    """All that a step's worklist follows from, as written, each part under the words that name it."""
    step = next(iter(definition.job.all_steps[index:]), None)
    if step is None or step.parallel is None:
        return {}
    params = variant_of(definition, step) | definition.job.params | step.params | given
    worklist = to_builtins(step.parallel.worklist)
    own = [worklist, [params.get(name) for name in selecting]]
    # A template may read a parameter of the job that the step has replaced for the program.
    read = {name: (definition.job.params | given).get(name) for name in used_names("params", own)}
    return {
        "'split'": step.parallel.split,
        "the worklist": worklist,
        **{
            f"the parameter {name!r}": (_as_text(params.get(name)), _as_text(read.get(name)))
            for name in sorted({*selecting, *read})
        },
        **{f"the var {name!r}": definition.vars.get(name) for name in sorted(used_vars([own, read]))},
    }


def _as_text(value: Any) -> object:
    """1000 from Python and "1000" from a file or the command line are the same value."""
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return str(value) if isinstance(value, int | float) else value
