"""What a definition uses of the others, and the self-contained copy of a job that follows from it."""

from collections.abc import Iterator
from typing import Any

from msgspec import structs

from nightrun.model.calendar import Calendar
from nightrun.model.errors import KeyPath
from nightrun.model.job import (
    CALENDARS,
    COMMANDS,
    JOBS,
    LOCKS,
    MODES,
    VARIANTS,
    VARS,
    Definition,
    Job,
    JobFile,
    Key,
    Variants,
)
from nightrun.model.parallel import RowSource
from nightrun.model.step import Step
from nightrun.model.trees.definition import Activity, Tree
from nightrun.rules.applied_vars import applied_vars, fill_vars
from nightrun.rules.templates.inspecting import templates_in, used_names, used_vars
from nightrun.rules.trees import activities


def define(name: str, job: Job, shared: JobFile, zone: str, *, saved: bool, anchor: float = 0) -> Definition:
    """The job with only the variants, commands, calendars and vars that it uses. `zone` is the default."""
    variants: Variants = {}
    commands = {}
    for step in [step for each in with_members(job) for step in each.all_steps]:
        if step.program and step.variant and step.variant in shared.variants.get(step.program, ()):
            variants.setdefault(step.program, {})[step.variant] = shared.variants[step.program][step.variant]
        if step.command and step.command in shared.commands:
            commands[step.command] = shared.commands[step.command]
    templated = templates_in(
        [variants, [templated_parts(each) for each in with_members(job)] if saved else []]
    )
    names = used_vars(templated)
    calendars = (shared.calendars.get(each.calendar) for each in with_members(job) if each.calendar)
    results = used_names("results", templated)
    read = list(results_read(job, variants)) if results and saved else []
    if job.members:  # its members say for themselves what they read of each other
        results = {name for _, name, _ in read} | (results & {need.job for need in job.predecessors})
    # A name means the same throughout a job.
    own = {name for _, name, _ in read} - {name for _, name, is_earlier in read if not is_earlier}
    return Definition(
        name=name,
        job=job,
        zone=job.timezone or zone,
        saved=saved,
        anchor=anchor,
        vars={var: shared.vars[var] for var in sorted(names) if var in shared.vars},
        commands=commands,
        variants=variants,
        calendars={each.days.calendar: each.days for each in calendars if each and each.days},
        results=sorted(results),
        own_results=sorted(own),
    )


def results_read(job: Job, variants: Variants) -> Iterator[tuple[KeyPath, str, bool]]:
    """Each result that a job reads, not counting its members: where, its name, and whether an earlier step has that."""
    earlier: set[str | None] = set()
    if job.steps or job.members:
        # What a chain hands down is read by its members.
        whole = structs.replace(job, params={}, env={}, cwd=None) if job.members else job
        yield from (((), name, False) for name in sorted(used_names("results", step_parts(whole))))
    if job.start and (file := job.start.on_file):
        yield from ((("start", "file"), name, False) for name in sorted(used_names("results", file.path)))
    for path, step in () if job.members else job.placed_steps:
        variant = variants.get(step.program or "", {}).get(step.variant or "")
        for name in sorted(used_names("results", [step_parts(step), variant])):
            yield path, name, name in earlier
        earlier.add(step.name)
    for index, recipient in enumerate(job.recipients):
        for name in sorted(used_names("results", recipient.subject)):
            yield ("recipients", index, "subject"), name, name in earlier


def used_by(definition: Definition) -> JobFile:
    """What a definition has from outside its job."""
    calendars = {name: Calendar(days=days) for name, days in definition.calendars.items()}
    return JobFile(
        vars=definition.vars, commands=definition.commands, variants=definition.variants, calendars=calendars
    )


def with_members(job: Job) -> Iterator[Job]:
    yield job
    for member in job.members.values():
        yield from with_members(member)


def templated_parts(job: Job) -> list[Any]:
    parts = [part for step in (job, *job.steps) for part in step_parts(step)]
    parts += [recipient.subject for recipient in job.recipients if recipient.subject]
    return [*parts, file.path] if job.start and (file := job.start.on_file) else parts


def step_parts(step: Step) -> list[Any]:
    """Where a step, or a job by itself, may read names. The vars and results that it needs follow from these.

    Without the empty ones, since they are searched for every member of a chain.
    """
    parts = (step.params, step.env, step.args, step.run, step.stdin, step.cwd, *_worklist_parts(step))
    return [part for part in (*parts, step.condition and _read_by(step.condition)) if part]


def _read_by(condition: str) -> list[str]:
    from nightrun.rules.templates.conditions import as_templates

    return as_templates(condition)


def _worklist_parts(step: Step) -> list[Any]:
    worklist = step.parallel and step.parallel.worklist
    return [*_row_source_parts(worklist), worklist.where] if worklist else []


def uses(key: Key, value: Any, shared: JobFile) -> set[Key]:
    """The definitions that this one refers to, directly or through a variant."""
    if key.kind == VARIANTS:
        return {Key(VARS, name) for name in used_vars(value)}
    if isinstance(value, Tree):
        return {Key(VARS, name) for name in applied_vars(value) if name in shared.vars} | {
            used
            for leaf in activities.leaves(value)
            for used in _used_by_activity(key, value, leaf.activity, shared)
        }
    if not isinstance(value, Job):
        return set()
    definition = define(key.name, value, shared, "UTC", saved=True)
    return {
        *(Key(VARS, name) for name in definition.vars),
        *(Key(VARS, name) for name in applied_vars(value) if name in shared.vars),
        *(Key(COMMANDS, name) for name in definition.commands),
        *(Key.of_variant(program, name) for program, named in definition.variants.items() for name in named),
        *(Key(CALENDARS, each.calendar) for each in with_members(value) if each.calendar),
        *(Key(LOCKS, name) for each in with_members(value) for name in each.lock_units),
        *([Key(MODES, value.start.mode)] if value.start and value.start.mode else []),
        *(Key(JOBS, after.job) for after in value.predecessors),
    }


def _used_by_activity(key: Key, tree: Tree, activity: Activity, shared: JobFile) -> set[Key]:
    named = {Key(VARS, name) for name in used_vars(_row_source_parts(activity.tasks)) if name in shared.vars}
    return named | uses(key, activities.as_job(tree, activity), shared)


def define_leaves(
    name: str, tree: Tree, shared: JobFile, zone: str
) -> list[tuple[activities.Leaf, Definition]]:
    """The copy of each activity with tasks that a tree run keeps."""
    defined = []
    tree, _ = fill_vars(tree, shared.vars)
    for leaf in activities.leaves(tree):
        own = define(f"{name}/{leaf.path}", activities.as_job(tree, leaf.activity), shared, zone, saved=True)
        names = sorted(used_vars(_row_source_parts(leaf.activity.tasks)) & shared.vars.keys())
        variables = own.vars | {var: shared.vars[var] for var in names}
        defined.append((leaf, structs.replace(own, activity=leaf.activity, vars=variables)))
    return defined


def _row_source_parts(source: RowSource | None) -> list[Any]:
    return [source.csv, source.xlsx, source.sheet, source.sql, source.params] if source else []


def names_shared(job: Job) -> bool:
    """Whether the job names a variant, command or lock."""
    return bool(job.locks) or any(
        step.variant is not None or step.command is not None for step in job.all_steps
    )


def own_params(definition: Definition, holder: Step) -> dict[str, Any]:
    """What the `if` of a job or step sees on top of the job's parameters. A job's sees those of an only step."""
    job = definition.job
    step = job.steps[0] if holder is job and len(job.steps) == 1 else holder
    variant = {name: value for name, value in variant_of(definition, step).items() if name not in job.params}
    return variant if step is job else variant | step.params


def variant_of(definition: Definition, step: Step) -> dict[str, Any]:
    """The parameters that a step has from its variant."""
    return definition.variants[step.program][step.variant] if step.program and step.variant else {}
