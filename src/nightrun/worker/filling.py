"""Fill in a step's templates. Imported only for a definition that has any."""

import datetime as dt
from collections.abc import Callable, Collection
from typing import Any

from msgspec import json, structs

from nightrun.model.errors import BadInput
from nightrun.model.job import Definition
from nightrun.model.messages import Assignment
from nightrun.model.step import Secret, Step
from nightrun.rules.templates.names import Context, EventValues
from nightrun.rules.templates.rendering import render_argument, render_folder, render_text, render_value
from nightrun.timing.workdays import Workdays
from nightrun.worker.values import Values, due_of, event_of


def fill_in(values: Values, definition: Definition, step: Step, assignment: Assignment) -> Context | None:
    """A value that a higher layer replaces is left alone, so that its template cannot fail the step.

    Gives what the step's other templates see, unless they are literal.
    """
    event = event_of(assignment)
    context = Context(
        date=dt.date.fromisoformat(assignment.date),
        due=due_of(assignment, definition),
        vars=definition.vars,
        event=EventValues(*event) if event else None,
        results=json.decode(assignment.results or "{}"),
        calendar=Workdays(definition.calendar) if definition.calendar else None,
    )
    own = values.run_params
    if definition.saved:
        values.job_params = _each("params", values.job_params, own, render_value, context)
    context = structs.replace(context, params=values.job_params | own)
    higher = values.job_params | values.step_params | own
    values.variant = _each(f"variant {step.variant!r}:", values.variant, higher, render_value, context)
    if not definition.saved:  # what was submitted is literal
        return None
    values.step_params = _each("params", values.step_params, own, render_value, context)
    values.job_env = _each("env", values.job_env, values.step_env, _render_variable, context)
    context = structs.replace(context, params=values.params)
    values.step_env = _each("env", values.step_env, (), _render_variable, context)
    key = "args" if step.command else "run"
    values.words = [_filled(key, word, render_argument, context) for word in values.words]
    values.stdin = values.stdin and _filled("stdin", values.stdin, render_text, context)
    values.cwd = values.cwd and _filled("cwd", values.cwd, render_folder, context)
    return context


def _filled(place: str, value: Any, render: Callable[[Any, Context], Any], context: Context) -> Any:
    try:
        return render(value, context)
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None


def _each(
    place: str,
    written: dict[str, Any],
    replaced: Collection[str],
    render: Callable[[Any, Context], Any],
    context: Context,
) -> dict[str, Any]:
    return {
        name: value if name in replaced else _filled(f"{place} {name}", value, render, context)
        for name, value in written.items()
    }


def _render_variable(value: str | Secret, context: Context) -> str | Secret:
    return value if isinstance(value, Secret) else render_text(value, context)
