"""Whether a job's templates and conditions can be filled in, and what they give where that is known."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import structs

from nightrun.checks.chains import Placed
from nightrun.checks.code import check_outside_values
from nightrun.model.errors import BadInput, Problem, attempt, under
from nightrun.model.job import Definition, JobFile
from nightrun.model.parallel import RowSource
from nightrun.model.step import Step
from nightrun.rules.command_args import check_args
from nightrun.rules.command_line import words
from nightrun.rules.file_starts import path_reads
from nightrun.rules.resolving import own_params, variant_of
from nightrun.rules.templates import conditions
from nightrun.rules.templates.inspecting import is_templated, problems
from nightrun.rules.templates.names import Context, Known
from nightrun.rules.templates.rendering import (
    render_argument,
    render_folder,
    render_marked,
    render_text,
    render_value,
)
from nightrun.rules.templates.syntax import sql_pieces

# Any day serves for a trial; a fixed one gives the same verdict tomorrow.
_DUE = dt.datetime(2027, 1, 15, 12, tzinfo=dt.UTC)


class _AnyDay:
    """The calendar for a trial, in which every day is open: a real one may not cover that year."""

    def add_workdays(self, date: dt.date, count: int, /) -> dt.date:
        return date + dt.timedelta(days=count)


class Scope:
    """The names that templates will see, and those values among them that are settled before any run."""

    def __init__(self, known: Known, variables: Mapping[str, Any], params: Mapping[str, Any]) -> None:
        self._known = structs.replace(known, vars=variables)
        self._settled = Known(vars=variables, params=params, calendar=known.calendar)
        self.context = Context(date=_DUE.date(), due=_DUE, vars=variables, params=params, calendar=_AnyDay())

    def is_settled(self, value: Any) -> bool:
        return not problems(value, self._settled)

    def problems(self, value: Any, render: Callable[[Any, Context], object]) -> list[Problem]:
        if not is_templated(value):
            return []
        return problems(value, self._known) or (
            attempt((), render, value, self.context) if self.is_settled(value) else []
        )

    def param_problems(self, params: Mapping[str, Any]) -> Iterator[Problem]:
        for name, value in params.items():
            yield from under((name,), self.problems(value, render_value))


def variant_scope(variables: Mapping[str, Any]) -> Scope:
    """For a variant by itself, which any job may come to use."""
    return Scope(Known(params=None, results=None, event=True, calendar=True), variables, {})


def preview(
    written: Mapping[str, Any], variables: Mapping[str, Any], params: Mapping[str, Any]
) -> dict[str, Any]:
    """The values as on some day, without those that need more than these vars and params."""
    if not is_templated(written):
        return dict(written)
    scope = Scope(Known(calendar=True), variables, params)
    return {
        name: render_value(value, scope.context) for name, value in written.items() if scope.is_settled(value)
    }


def trial_text(text: str, variables: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
    """The text as on some day, or None if it needs more than these vars and params."""
    try:
        return render_text(text, Scope(Known(), variables, params).context)
    except BadInput:
        return None


def literal(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if not is_templated(value)}


def settled_params(placed: Placed, params: Mapping[str, Any]) -> dict[str, Any]:
    """Only a job that starts by itself has to work with its defaults; `start -p` may replace any other's."""
    return literal(params) if placed.starts_by_itself else {}


def check_templates(placed: Placed, shared: JobFile) -> Iterator[Problem]:
    """For a job whose references hold, with paths that start at the job."""
    definition, job = placed.definition, placed.definition.job
    # Where there can be any, `check_results` judges them.
    results = None if placed.levels or (definition.saved and (job.steps or job.predecessors)) else ()

    def scope(params: Mapping[str, Any], event: bool = placed.has_event) -> Scope:
        # A submitted run may be given any parameter.
        known = Known(
            params=params if definition.saved else None,
            results=results,
            event=event,
            calendar=bool(job.calendar),
        )
        return Scope(known, shared.vars, settled_params(placed, params))

    if definition.saved:
        if is_templated(job.params):
            yield from under(("params",), scope({}).param_problems(job.params))
        if job.steps and is_templated(job.env):
            yield from _env(job, scope(job.params))
        if job.start and (file := job.start.on_file):
            before = scope(
                job.params, any(each.chain.start and each.chain.start.has_event for each in placed.levels)
            )
            yield from under(("start", "file"), before.problems(file.path, render_marked))
            if not (placed.levels or job.start.timed) and path_reads(job, "due"):
                yield Problem(("start", "file"), "without a time, 'due' is when the file comes. Use 'date'.")
        yield from check_outside_values(placed)
        known = Known(vars=shared.vars, results=results, event=placed.has_event, calendar=bool(job.calendar))
        yield from check_conditions(definition, known)
    for path, step in job.placed_steps:
        own = job.params | step.params
        variant = {name: value for name, value in variant_of(definition, step).items() if name not in own}
        for problem in scope(job.params).param_problems(variant) if variant else ():
            yield Problem((*path, "variant"), f"variant {step.variant!r}: {problem.cause}")
        if definition.saved:
            if job.steps and is_templated(step.params):
                yield from under((*path, "params"), scope(job.params).param_problems(step.params))
            seen = scope(variant | own)
            yield from under(path, _step(step, definition, seen))
            folder = (*path, "cwd") if step.cwd else ("cwd",)
            yield from under(folder, seen.problems(step.cwd or job.cwd, render_folder))


def _env(step: Step, scope: Scope) -> Iterator[Problem]:
    for name, value in step.env.items():
        yield from under(("env", name), scope.problems(value, render_text))


def row_source_problems(worklist: RowSource, scope: Scope) -> Iterator[Problem]:
    for key in ("csv", "xlsx", "sheet"):
        yield from under((key,), scope.problems(getattr(worklist, key), render_text))
    yield from under(("params",), scope.param_problems(worklist.params))
    for key, value in (("sql", worklist.sql), ("where", getattr(worklist, "where", None))):
        found = scope.problems(value, render_value)
        yield from under((key,), found or (attempt((), sql_pieces, value) if isinstance(value, str) else []))


def _step(step: Step, definition: Definition, scope: Scope) -> Iterator[Problem]:
    def allowed(word: str, context: Context) -> None:
        name = step.command or ""
        check_args(name, definition.commands[name], [render_argument(word, context)])

    yield from _env(step, scope)
    yield from under(("stdin",), scope.problems(step.stdin, render_text))
    if step.parallel:
        yield from under(("parallel", "worklist"), row_source_problems(step.parallel.worklist, scope))
    for index, word in enumerate(step.args):
        yield from under(("args", index), scope.problems(word, allowed))
    for index, word in enumerate(words(step.run) if is_templated(step.run) and step.run else ()):
        path = ("run", index) if isinstance(step.run, list) else ("run",)
        yield from under(path, scope.problems(word, render_argument))


def check_conditions(definition: Definition, known: Known) -> Iterator[Problem]:
    """`known` is what they all see beside their parameters."""
    job = definition.job
    for path, holder in [((), job), *(job.placed_steps if job.steps else ())]:
        if holder.condition is not None:
            seen = structs.replace(known, params=job.params | own_params(definition, holder))
            for problem in attempt((*path, "if"), conditions.check, holder.condition, seen):
                yield problem._replace(cause=f"'if': {problem.cause}")


def check_subjects(placed: Placed, variables: Mapping[str, Any]) -> Iterator[Problem]:
    """Whether the templates in the subjects of a job's recipients can be filled in when its run ends."""
    job = placed.definition.job
    if not job.recipients:
        return
    # `check_results` judges the names of results.
    known = Known(params=job.params, results=None, event=placed.has_event, calendar=bool(job.calendar))
    scope = Scope(known, variables, settled_params(placed, job.params))
    for index, recipient in enumerate(job.recipients):
        yield from under(("recipients", index, "subject"), scope.problems(recipient.subject, render_text))
