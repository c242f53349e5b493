"""The pages that show jobs by their dates, and change a night or start a backfill."""

import datetime as dt
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from nightrun.model.errors import BadInput, Refused
from nightrun.model.occurrence import State
from nightrun.model.text import counted
from nightrun.model.views.days import JobDay
from nightrun.operations import backfill, days, nights, runs
from nightrun.operations.definitions import details
from nightrun.web.pages.filters import Filters, job_pattern
from nightrun.web.pages.page import Pages, Visit

pages = Pages()

_BEFORE, _SPAN = dt.timedelta(days=7), dt.timedelta(days=13)
_LISTED = 200


@pages.get("/days")
def day_table(visit: Visit) -> Response:
    filters, table = Filters(visit), None
    with filters.checked():
        given = filters.arguments(days.day_table) | {"job": job_pattern(visit, "job"), **_span(visit)}
        table = visit.ask(days.day_table, **given)
    earlier, later = (_moved(table.dates, step) if table else None for step in (-1, 1))
    return filters.render("days.html", table=table, earlier=earlier, later=later)


@pages.get("/days/{job}")
def days_of_job(visit: Visit) -> Response:
    job, span = visit.ask(details.job_show, job=visit.path["job"]).name, _span(visit)
    found: list[JobDay] = []
    dates, preview, problem = [], None, None
    try:
        dates = visit.ask(days.day_table, job=job, **span).dates
        found = visit.ask(days.days, job=job, **span)
        if visit.query.get("preview"):
            preview = visit.ask(
                backfill.preview_backfill, **visit.arguments(backfill.preview_backfill) | span
            )
    except (BadInput, Refused) as error:
        problem = str(error)
    # Of very many, those that need somebody.
    listed = sorted(found, key=lambda each: each.state not in (State.FAILED, State.MISSED))[:_LISTED]
    return visit.render(
        "days_of_job.html",
        http_status=400 if problem else 200,
        job=job,
        dates=dates,
        count=len(found),
        listed=sorted(listed, key=lambda each: each.due),
        actions={action for each in found for action in _actions(each)},
        runs=visit.ask(runs.runs, job=job, date=dates[0]) if len(dates) == 1 else [],
        preview=preview,
        problem=problem,
    )


pages.action("/days/{job}/hold", nights.hold_days, "Held.")
pages.action("/days/{job}/cancel", nights.cancel_days, "Cancelled.")
pages.action("/days/{job}/bypass", nights.bypass_days, "Bypassed.")
pages.action("/days/{job}/release", nights.release_days, "Released.")


@pages.post("/days/{job}/backfill")
def start_backfill(visit: Visit) -> Response:
    given = visit.arguments(backfill.backfill)
    count = len(visit.ask(backfill.backfill, **given))
    address = visit.url("days", given["job"], **{"from": given["from_"], "to": given["to"]})
    return visit.redirect(address, f"The backfill has {counted(count, 'run', 'runs')}.")


def _span(visit: Visit) -> dict[str, Any]:
    date, today = visit.query.get("date", "").strip(), visit.now.date()
    first, last = (visit.query.get(name, "").strip() or date or None for name in ("from", "to"))
    if not (first or last):
        return {"from_": today - _BEFORE, "to": today - _BEFORE + _SPAN}
    return {"from_": first, "to": last}


def _moved(dates: list[dt.date], step: int) -> dict[str, dt.date] | None:
    with suppress(OverflowError):
        by = dt.timedelta(days=step * len(dates))
        return {"from": dates[0] + by, "to": dates[-1] + by}
    return None


def _actions(day: JobDay) -> list[str]:
    """Those that would change it."""
    if day.state in (State.FAILED, State.MISSED):
        return ["bypass"]
    if not (day.cancelled or day.state in (State.PLANNED, State.WAITING)):
        return []
    done = {"hold": day.held, "cancel": day.cancelled, "bypass": day.bypassed}
    return ["release" if is_done else action for action, is_done in done.items()]
