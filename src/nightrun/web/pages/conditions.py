"""The pages of what runs wait for: events, calendars, modes and locks."""

from contextlib import suppress
from itertools import groupby

from starlette.responses import Response

from nightrun.model.calendar import NotCovered
from nightrun.model.views.definitions import CalendarDay
from nightrun.operations import forecast, modes, system
from nightrun.operations.definitions import details
from nightrun.operations.events import raises
from nightrun.web.pages.fields import whole_number
from nightrun.web.pages.filters import Filters
from nightrun.web.pages.page import Pages, Visit

pages = Pages()

_EVENTS = 100


@pages.get("/events")
def event_list(visit: Visit) -> Response:
    filters, raised = Filters(visit), []
    with filters.checked():
        raised = visit.ask(raises.events, **filters.arguments(raises.events, "name") | {"limit": _EVENTS})
    defined = visit.ask(raises.event_definitions) if visit.may("event_definitions") else []
    return filters.render("events.html", raised=raised, limit=_EVENTS, defined=defined)


pages.action("/events/commit", raises.commit_events, "Raises committed: {result:,}.")


@pages.post("/events/raise")
def raise_event(visit: Visit) -> Response:
    given = visit.arguments(raises.raise_event)
    visit.ask(raises.raise_event, **given)
    name, param = given["name"], given.get("param")
    latest = (
        each for each in visit.ask(raises.events, name=name) if (each.name, each.param) == (name, param)
    )
    is_in_vain = next((each.unawaited for each in latest), False)
    warning = ", but nothing waits for it. Check its name and parameter" * is_in_vain
    return visit.redirect(visit.back, f"Event {name} is raised{warning}.")


@pages.get("/calendars")
def calendar(visit: Visit) -> Response:
    names = visit.ask(details.names)["calendars"]
    name = visit.query.get("name") or next(iter(names), None)
    year = whole_number("year", visit.query.get("year") or str(visit.now.year))
    days = _calendar_days(visit, name, year)
    months = [list(each) for _, each in groupby(days, lambda day: day.date.month)]
    return visit.render("calendars.html", names=names, name=name, year=year, days=days, months=months)


def _calendar_days(visit: Visit, name: str | None, year: int) -> list[CalendarDay]:
    with suppress(NotCovered):
        return visit.ask(forecast.calendar, name=name, year=year) if name else []
    return []


@pages.get("/modes")
def mode_list(visit: Visit) -> Response:
    return visit.render("modes.html", found=visit.ask(modes.modes))


pages.action("/modes/switch", modes.switch_mode, "Mode {name} is in force.")
pages.action("/modes/timetable", modes.follow_timetable, "The timetable is in force again.")


@pages.get("/locks")
def lock_list(visit: Visit) -> Response:
    return visit.render("locks.html", locks=visit.ask(system.locks))
