"""Restart a run: as it was, or from a page with its parameters, steps and members."""

from starlette.responses import Response

from nightrun.model.errors import BadInput
from nightrun.model.views.run_parameters import RestartChoices
from nightrun.operations import start
from nightrun.operations.run_parameters import restart_choices
from nightrun.operations.runs import get
from nightrun.operations.why import why
from nightrun.web.pages import keyed_fields, parameter_fields
from nightrun.web.pages.keyed_fields import Field
from nightrun.web.pages.page import Pages, Visit

pages = Pages()

_PREFIX = "param."


@pages.get("/runs/{run}/restart")
def restart_form(visit: Visit) -> Response:
    run = visit.ask(get, run=visit.path["run"])
    if not (visit.may("restart") and "restart" in visit.ask(why, run=run.id).possible):
        return visit.redirect(visit.url("runs", run.id), f"You cannot restart run {run.id} now.")
    choices = visit.ask(restart_choices, run=run.id)
    shown = keyed_fields.show(_fields(choices), {}, {}, _PREFIX)
    return visit.render("run_restart.html", run=run, choices=choices, shown=shown)


@pages.post("/runs/{run}/restart")
def restart(visit: Visit) -> Response:
    given = visit.arguments(start.restart)
    if typed := {name for name, text in visit.form.items() if text and name.startswith(_PREFIX)}:
        fields = _fields(visit.ask(restart_choices, run=given["run"]))
        # To drop one would start other work than was meant.
        for name in typed - {_PREFIX + each.name for each in fields}:
            raise BadInput(
                f"The job no longer takes {name.removeprefix(_PREFIX)[:80]!r}. Open this page anew."
            )
        given["params"] = given.get("params", {}) | keyed_fields.read(fields, {}, visit.form, _PREFIX)
    made = visit.ask(start.restart, **given)
    notice = f"This run restarts run {visit.path['run']}."
    notice += " The job's definition has changed since, and it uses today's." * bool(made.difference)
    notice += f" It keeps {', '.join(made.kept)}." * bool(made.kept)
    return visit.redirect(visit.url("runs", made.id), notice)


def _fields(choices: RestartChoices) -> list[Field]:
    """None is required, since the step that needs it may be skipped."""
    return [
        parameter_fields.for_start(
            each.parameter,
            [one.value if one.is_known else one.template for one in each.values if one.source != "default"],
        )._replace(required=False)
        for each in choices.parameters
    ]
