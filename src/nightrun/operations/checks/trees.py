"""Whether what a tree's activities name exists and fits."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from nightrun.model.errors import Problem, under
from nightrun.model.job import Definition, JobFile
from nightrun.model.tree import Tree
from nightrun.operations.checks.params import check_written
from nightrun.operations.checks.programs import Installed, programs_of
from nightrun.rules import trees
from nightrun.rules.references.chains import Placed
from nightrun.rules.references.code import check_fields
from nightrun.rules.references.jobs import check_references
from nightrun.rules.references.templates import Scope, check_templates, row_source_problems
from nightrun.rules.resolving import define_leaves
from nightrun.rules.templates.inspecting import used_names
from nightrun.rules.templates.names import Known


def check_activities(
    name: str, tree: Tree, shared: JobFile, installed: Installed, zone: str
) -> tuple[list[Problem], list[Problem]]:
    """The faults, and what this machine lacks, with paths that start at the tree."""
    work = define_leaves(name, tree, shared, zone)
    sources = [leaf.activity.tasks for leaf, _ in work if leaf.activity.tasks]
    installed.inspect(each for _, definition in work for each in programs_of(definition))
    faults: list[Problem] = []
    missing: list[Problem] = []
    for (leaf, definition), source in zip(work, sources, strict=True):
        job, fields = definition.job, _fields(definition)
        with_fields = structs.replace(job, params=dict.fromkeys(fields, "") | job.params)
        placed = Placed(structs.replace(definition, job=with_fields))
        scope = Scope(Known(params=job.params | leaf.activity.params), shared.vars, {})
        own = check_references(job, shared, saved=True) or [
            *check_templates(placed, shared),
            *check_fields(definition, fields),
            *_fields_in_cwd(definition, fields),
            *under(("tasks",), row_source_problems(source, scope)),
        ]
        if not own:
            missing += _located(leaf, installed.missing(definition))
            own = list(check_written(placed, installed.signatures(definition)))
        faults += _located(leaf, own)
    return faults, missing


def doubts_of(name: str, tree: Tree, shared: JobFile, installed: Installed, zone: str) -> Iterator[Problem]:
    for leaf, definition in define_leaves(name, tree, shared, zone):
        yield from _located(leaf, installed.doubts(definition))


def _fields(definition: Definition) -> set[str]:
    """An external command's templates may name any parameter, since a task's fields are parameters too."""
    job, (step,) = definition.job, definition.job.steps
    named = set() if step.program else used_names("params", [step.run, step.args, step.env, step.stdin])
    return named - job.params.keys() - step.params.keys()


def _fields_in_cwd(definition: Definition, fields: set[str]) -> Iterator[Problem]:
    if used_names("params", definition.job.steps[0].cwd) & fields:
        cause = "'cwd' is one folder for all tasks, so it cannot read a field. Use 'shell' with cd."
        yield Problem(("steps", 0, "cwd"), cause)


def _located(leaf: trees.Leaf, problems: Iterable[Problem]) -> Iterator[Problem]:
    for path, cause in problems:
        if path[0] == "params":  # the tree's own
            yield Problem(path, cause)
        else:
            yield Problem((*trees.key_path(leaf.path), *(path[2:] if path[0] == "steps" else path)), cause)
