"""Whether the parameters of a job, a variant or a run fit the programs that get them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs

from nightrun.checks.chains import Placed
from nightrun.checks.parallel import check_parameters, check_worklist_params
from nightrun.checks.templates import literal, preview, settled_params
from nightrun.model.errors import BadInput, KeyPath, Problem, did_you_mean, refuse_all, under
from nightrun.model.job import Definition
from nightrun.model.signature import Signature
from nightrun.model.step import Step
from nightrun.model.trees.definition import is_under
from nightrun.programs.parameters import check_params, checker
from nightrun.rules.chains import placed_members
from nightrun.rules.resolving import templated_parts, variant_of, with_members
from nightrun.rules.templates.inspecting import used_names

Params = dict[str, Any]
Signatures = Mapping[str, Signature]


def check_variant(signature: Signature, params: Params, variables: Mapping[str, Any]) -> list[Problem]:
    """A variant may leave required parameters to the job."""
    values = preview(params, variables, {})
    return check_params(
        signature, values, partial=True, unchecked=[name for name in params if name not in values]
    )


def check_written(placed: Placed, signatures: Signatures) -> Iterator[Problem]:
    """A job without a start condition may leave required parameters to `start`."""
    definition = placed.definition
    for path, step in definition.job.placed_steps:
        yield from under((*path, "parallel"), _parallel(step, signatures))
        if signature := signatures.get(step.program or ""):
            values, unfilled = _written(
                definition, step, signature, settled_params(placed, definition.job.params)
            )
            partial = not placed.starts_by_itself
            for problem in check_params(signature, values, partial=partial, unchecked=unfilled):
                yield Problem(_origin(definition, path, step, problem.path), problem.cause)


def check_misspelt(
    definition: Definition, work: Sequence[tuple[Definition, Signatures]]
) -> Iterator[Problem]:
    """A parameter that serves several steps reaches only the programs that take it, so a typo would go unseen."""
    for path, holder in [((), definition.job), *placed_members(definition.job)]:
        if not (holder.params and (holder.steps or holder.members)):
            continue
        name = "/".join([definition.name, *map(str, path[1::2])])
        found = [
            signatures.get(step.program or "")
            for own, signatures in work
            if is_under(own.name, name)
            for step in own.job.all_steps
        ]
        programs = [each for each in found if each and not each.takes_any]
        if len(programs) < len(found):  # the others may read any
            continue
        taken = {parameter.name for each in programs for parameter in each.parameters}
        read = used_names("params", [definition.variants, [*map(templated_parts, with_members(holder))]])
        for unused in sorted(holder.params.keys() - taken - read):
            if advice := did_you_mean(unused, taken - holder.params.keys()):
                yield Problem((*path, "params", unused), f"no step takes the parameter {unused!r}.{advice}")


def _parallel(step: Step, signatures: Signatures) -> Iterator[Problem]:
    if step.parallel and (signature := signatures.get(step.program or "")):
        yield from check_parameters(step.parallel, signature)
    if step.parallel and (signature := signatures.get(step.parallel.worklist.program or "")):
        yield from check_worklist_params(step.parallel.worklist, signature)


def run_checker(
    definition: Definition, work: Sequence[tuple[Definition, Signatures]], handed_down: Collection[str]
) -> Callable[[Params], None]:
    """The quick check of a run's own parameters. `work` is the job, or a chain's members, with their programs.

    A program without a signature is on another machine, and may take any name.
    """
    checks, names, takes_any = [], [*handed_down], False
    for own, signatures in work:
        names += own.job.params
        for step in own.job.all_steps:
            names += [step.parallel.split, *step.parallel.worklist.columns] if step.parallel else []
            names += () if definition.is_job and not definition.job.members else step.params
            refuse_all([problem.cause for problem in _parallel(step, signatures)])
            if signature := signatures.get(step.program or ""):
                checks.append(_step_checker(own, step, signature))
                names += [each.name for each in signature.parameters]
            takes_any |= signature.takes_any if signature else bool(step.program)
    if definition.saved and (definition.job.steps or definition.job.members or not checks) and not takes_any:
        checks.insert(0, _name_checker(definition.name, dict.fromkeys(names)))

    def check_all(params: Params) -> None:
        for check in checks:
            check(params)

    return checks[0] if len(checks) == 1 else check_all


def _taken(definition: Definition, signature: Signature) -> set[str] | None:
    """Which of the job's and the run's parameters reach the program, or None for all."""
    if not definition.job.steps or signature.takes_any:
        return None
    return {each.name for each in signature.parameters}


def _only(params: Params, names: Collection[str] | None) -> Params:
    return params if names is None else {name: value for name, value in params.items() if name in names}


def _written(
    definition: Definition, step: Step, signature: Signature, params: Params
) -> tuple[Params, Params]:
    """A step's values as far as these params settle them, and the templates that are left to the run."""
    own = _only(definition.job.params, _taken(definition, signature)) | step.params
    layered = variant_of(definition, step) | own
    as_given = {} if definition.saved else own
    templates = {name: value for name, value in layered.items() if name not in as_given}
    values = preview(templates, definition.vars, params) | as_given
    return values, {name: value for name, value in layered.items() if name not in values}


def _origin(definition: Definition, path: KeyPath, step: Step, name: KeyPath) -> KeyPath:
    if not name:
        return (*path, "program")
    if name[0] in step.params:
        return (*path, "params", *name)
    return ("params", *name) if name[0] in definition.job.params else (*path, "variant")


def _step_checker(definition: Definition, step: Step, signature: Signature) -> Callable[[Params], None]:
    values, unfilled = _written(definition, step, signature, {})
    taken = _taken(definition, signature)
    # What is written is judged once, here; a run is refused for it unless it gives a value of its own.
    faulty = {
        problem.path[0] for problem in check_params(signature, values, partial=True, unchecked=unfilled)
    }
    wrong = {name: values.get(name) for name in (*values, *unfilled) if name in faulty}
    supplied = {*values, *unfilled}
    remaining = [
        structs.replace(each, required=False) if each.name in supplied else each
        for each in signature.parameters
    ]
    check = checker(structs.replace(signature, parameters=remaining))

    def check_run(params: Params) -> None:
        templates = {name: value for name, value in unfilled.items() if name not in params}
        filled = preview(templates, definition.vars, defaults | params) if templates else {}
        check(wrong | filled | _only(params, taken))

    defaults = literal(definition.job.params)
    return check if taken is None and not wrong and not unfilled else check_run


def _name_checker(job: str, names: Collection[str]) -> Callable[[Params], None]:
    def check(params: Params) -> None:
        for name in params:
            if name not in names:
                advice = (
                    did_you_mean(str(name), names)
                    or f" It has {', '.join(names) or 'none'}; its 'params' can add more."
                )
                raise BadInput(f"job {job!r} has no parameter {name!r}.{advice}")

    return check
