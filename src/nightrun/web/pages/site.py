"""Serve the pages: who may come in, what every answer carries, and errors as pages."""

from collections import defaultdict
from contextlib import nullcontext, suppress
from functools import partial

from starlette import routing
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from nightrun.model import limits
from nightrun.model.errors import BadInput, NotFound, TooManyAttempts, Unauthenticated
from nightrun.model.seen import Stale
from nightrun.operations.call import Call
from nightrun.operations.snapshot_call import snapshot
from nightrun.web.bodies import read_body
from nightrun.web.errors import status_of
from nightrun.web.gateway import Gateway
from nightrun.web.pages import (
    advice,
    chosen_runs,
    conditions,
    days,
    job_editing,
    jobs,
    login,
    night_graph,
    restart,
    run,
    runs,
    sessions,
    single_sign_on,
    system,
    templating,
    tonight,
    trees,
    users,
)
from nightrun.web.pages.page import FOR_EVERY_PAGE, Page, Visit
from nightrun.web.routing import Endpoint, routes_of

PAGES: list[Page] = [
    *login.pages,
    *single_sign_on.pages,
    *tonight.pages,
    *days.pages,
    *night_graph.pages,
    *runs.pages,
    *chosen_runs.pages,
    *run.pages,
    *restart.pages,
    *advice.pages,
    *job_editing.pages,
    *jobs.pages,
    *trees.pages,
    *conditions.pages,
    *system.pages,
    *users.pages,
]

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_PUBLIC_BODY_BYTES = 8 * limits.KIB


def page_routes(gateway: Gateway) -> list[routing.Route]:
    by_path: dict[str, dict[str, Endpoint]] = defaultdict(dict)
    for page in PAGES:
        by_path[page.path][page.method] = partial(_answer, gateway, page)
    return [routing.Route("/static/{name}", templating.static_file), *routes_of(by_path)]


async def no_such_page(gateway: Gateway, request: Request) -> Response:
    def refuse(visit: Visit) -> Response:
        raise NotFound("There is no page at this address.")

    return await _answer(gateway, Page("GET", request.scope["path"], refuse, public=False), request)


async def _answer(gateway: Gateway, page: Page, request: Request) -> Response:
    posts, body = page.method == "POST", b""
    identify = None if page.public else sessions.actor_of
    try:
        if posts:
            sessions.require_own_origin(request, gateway.home.settings.web.url)
            limit = _PUBLIC_BODY_BYTES if page.public else limits.BODY_BYTES
            body = await read_body(gateway, request, limit, identify)
        task = partial(_visit, page, request, body)
        answer = await gateway.work(request, task, slow=posts, identify=identify)
    except Exception as error:
        stranger = Visit(Call(gateway.database, gateway.home), request)
        if isinstance(error, Unauthenticated):
            answer = login.redirect_to_login(stranger)
            answer.headers["nightrun-logged-out"] = "1"
        else:
            answer = _error_page(stranger, error)
    answer.headers["content-security-policy"] = _POLICY
    return answer


def _visit(page: Page, request: Request, body: bytes, call: Call) -> Response:
    visit = Visit(call, request, body)
    try:
        only_reads = page.method == "GET" and not page.public
        with snapshot(call, FOR_EVERY_PAGE) if only_reads else nullcontext(call) as visit.call:
            visit.stamp()
            return _by_query_or_without(page, visit)
    except Exception as error:
        return _error_page(visit, error)


def _by_query_or_without(page: Page, visit: Visit) -> Response:
    """A mistyped or outdated address still gives its page. A download would be taken for what was asked."""
    try:
        return page.answer(visit)
    except (BadInput, NotFound) as error:
        if page.method == "GET" and not page.public and visit.request.scope["query_string"]:
            visit.ignore_query(str(error))
            with suppress(BadInput, NotFound):
                if isinstance(answer := page.answer(visit), HTMLResponse):
                    answer.status_code = 400
                    return answer
            visit.query_problem = None
        raise


def _error_page(visit: Visit, error: Exception) -> Response:
    status, told = status_of(error)
    if isinstance(error, Unauthenticated):  # a 401 would have to name a scheme of HTTP's own
        status = 429 if isinstance(error, TooManyAttempts) else 403
    if visit.by_script:
        answer = PlainTextResponse(told.message, status)
        if isinstance(error, Stale | chosen_runs.PartlyDone):
            answer.headers["nightrun-stale"] = str(error.entry if isinstance(error, Stale) else 0)
        return answer
    return visit.render("error.html", http_status=status, code=status, message=told.message)
