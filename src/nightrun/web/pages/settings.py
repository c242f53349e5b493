"""The page of the settings that change while instances run, and of the vars."""

from starlette.responses import Response

from nightrun.operations import config, system
from nightrun.operations.definitions import apply, jobs
from nightrun.web.pages.page import Pages, Visit

pages = Pages()


@pages.get("/settings")
def settings(visit: Visit) -> Response:
    return visit.render(
        "settings.html",
        settings=visit.ask(config.config_get),
        variables=visit.ask(jobs.variables) if visit.may("variables") else None,
        system=visit.ask(system.status, brief=True),
    )


@pages.post("/settings/set")
def set_setting(visit: Visit) -> Response:
    change = visit.ask(config.config_set, **visit.arguments(config.config_set))
    return visit.redirect(visit.back, f"{change.name} is {change.value}. {change.note or ''}")


pages.action("/settings/unset", config.config_unset, "{key} is unset.")
pages.action("/settings/var", apply.set_var, "Var {name} is set.")
