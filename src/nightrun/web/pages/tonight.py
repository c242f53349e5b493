"""The first page: what needs attention, the instances, and the night's timeline. Pause, resume and drain."""

from starlette.responses import Response

from nightrun.model.outbox import Stage
from nightrun.operations import deliveries, system
from nightrun.operations.forecast import forecast
from nightrun.operations.tonight import tonight
from nightrun.web.pages import timeline
from nightrun.web.pages.page import Pages, Visit

pages = Pages()

_STARTS = 300
_DELIVERIES = 20

pages.action("/pause", system.pause, "Nothing starts until you resume.")
pages.action("/resume", system.resume, "Runs start again.")
pages.action("/instances/{instance}/drain", system.drain, "Instance {instance} is told.")
pages.action("/deliveries/resend", deliveries.resend, "It is being sent again.")
pages.action("/deliveries/discard", deliveries.discard, "It is given up.")


@pages.get("/")
def tonight_page(visit: Visit) -> Response:
    night, state = visit.ask(tonight, **visit.arguments(tonight)), visit.ask(system.status, brief=True)
    starts = [each for each in visit.ask(forecast, count=_STARTS) if each.start]
    # This asks for all three stages at once, and the page's snapshot keeps the answers.
    has_any = visit.ask(deliveries.deliveries, status="undelivered", limit=_DELIVERIES)
    undelivered = [
        delivery
        for stage in ((Stage.FAILED, Stage.HELD, Stage.WAITING) if has_any else ())
        for delivery in visit.ask(deliveries.deliveries, status=stage, limit=_DELIVERIES)
        if stage != Stage.WAITING or delivery.attempts > 1 or delivery.error
    ]
    since = night.spans_since or night.since
    return visit.render(
        "tonight.html",
        night=night,
        state=state,
        starts=starts,
        undelivered=undelivered,
        timeline=timeline.lay_out(night.spans, state.instances, starts, since, visit.now),
    )
