"""Declare pages and the forms that they post. Each answers a visit, which is one request for it."""

import datetime as dt
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote, urlencode, urlsplit

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse

from nightrun.client.local import Client
from nightrun.model.errors import Refused, Unauthenticated
from nightrun.model.seen import Seen
from nightrun.model.user import Actor
from nightrun.model.values import clean_text
from nightrun.operations.access.requests import perform, refusal
from nightrun.operations.call import Call
from nightrun.operations.operation import Operation
from nightrun.operations.seen_call import SeenCall
from nightrun.store.administration import audit, instances, system
from nightrun.timing import wall_clock
from nightrun.web.bodies import saved_as
from nightrun.web.pages import fields, sessions, templating

T = TypeVar("T")

FOR_EVERY_PAGE = (audit.NEWEST, system.STATE, instances.EVERY)  # its stamp and its header
_NOTICE_LENGTH = 300  # percent-encoded, it has to fit a cookie


class Visit:
    """Who asks, what they sent, and the ways to answer."""

    def __init__(self, call: Call, request: Request, body: bytes = b"") -> None:
        self.call, self.request, self._body = call, request, body
        self.path: dict[str, str] = request.path_params
        self.by_script = "nightrun-script" in request.headers
        self.root = root_of(call.home.settings.web.url if call.home else None)
        self.seen = Seen(0)
        self.query_problem: str | None = None

    def stamp(self) -> None:
        """Settle what the user has seen: for a post, what its page showed, and else all that is there by now.

        It comes before the page reads anything, so that a stamp is never newer than what is shown.
        """
        if not self.actor:
            return
        if self.request.method == "POST":
            entry = fields.whole_number("Nightrun-Seen", self.request.headers.get("nightrun-seen") or "0")
            self.seen = Seen(entry)
            self.call = SeenCall(self.call, self.seen)
        else:
            self.stamp_anew()

    def stamp_anew(self) -> None:
        """Before a page is read whole, as also by a post that has been done and answers with one."""
        with self.call.read() as tx:
            self.seen = Seen(audit.newest(tx))

    @property
    def actor(self) -> Actor | None:
        return self.call.actor if self.call.remote else None

    @cached_property
    def query(self) -> QueryParams:
        return fields.parse(self.request.scope["query_string"])

    def ignore_query(self, problem: str) -> None:
        self.query, self.query_problem = QueryParams(), problem

    @cached_property
    def form(self) -> QueryParams:
        return fields.parse(self._body)

    @cached_property
    def now(self) -> dt.datetime:
        zone = self.call.zone
        with self.call.read() as tx:
            return wall_clock.local(tx.now, zone)

    @cached_property
    def paused(self) -> bool:
        with self.call.read() as tx:
            return system.read(tx).paused

    @cached_property
    def paused_instances(self) -> list[str]:
        """Those that start nothing, because their scheduler_interval is 0."""
        with self.call.read() as tx:
            stopped = [each for each in instances.every(tx) if each.scheduler_interval == 0]
            return [each.name for each in self.call.database.living(stopped, tx.now)] if stopped else []

    def ask(self, operation: Operation[..., T], /, **kwargs: Any) -> T:
        if not self.actor:  # a public page's call is the system's own, which may do anything
            raise Unauthenticated("Log in first.")
        try:
            return perform(self.call, operation, kwargs)
        except Refused as error:
            run = str(kwargs.get("run", ""))
            if type(error) is Refused and operation.changes and run.isdecimal() and len(run) <= 18:
                with self.call.write() as tx:  # if a colleague's change is the cause, that says more
                    audit.require_seen(tx, run=int(run))
            raise

    def may(self, operation: str) -> bool:
        return self.actor is not None and refusal(self.actor, getattr(Client, operation)) is None

    def arguments(self, operation: Operation[..., Any]) -> dict[str, Any]:
        """What the path and the form, or for a GET the query, hold for the operation's parameters."""
        given = self.form if self.request.method == "POST" else self.query
        return fields.arguments(operation, given, self.path)

    def url(self, *parts: object, **query: Any) -> str:
        """The address of a page. Each part is one segment, whatever it holds. Empty values are left out."""
        return self.root + "/" + "/".join(quote(str(part), safe="") for part in parts) + _query(query)

    def here(self, **changes: Any) -> str:
        """This page's address, with changes to its query."""
        query = {name: self.query.getlist(name) for name in self.query} | changes
        return self.root + str(self.request.scope["path"]) + _query(query)

    @property
    def back(self) -> str:
        """The page that the form was on."""
        try:
            referrer = urlsplit(self.request.headers.get("referer", ""))
        except ValueError:
            return self.url()
        return self.own(referrer.path + "?" * bool(referrer.query) + referrer.query)

    def own(self, address: str) -> str:
        """The address if it can only lead to this site, or else the first page."""
        is_plain = address.isascii() and address.isprintable() and "\\" not in address
        is_own = is_plain and address.startswith(f"{self.root}/") and not address.startswith("//")
        return address if is_own else self.url()

    def render(self, template: str, /, *, http_status: int = 200, **context: Any) -> Response:
        notice = None if self.by_script else sessions.cookie(self.request, "notice")
        page = templating.render(template, self, notice=notice and unquote(notice), **context)
        answer = HTMLResponse(page.encode(errors="replace"), http_status)
        if notice:
            sessions.set_cookie(self.request, answer, "notice", "", 0)
        return answer

    def redirect(self, address: str, notice: str | None = None) -> Response:
        # A script cannot see where a redirect leads without fetching the page, which would use up the notice.
        by_script = Response(status_code=204, headers={"nightrun-location": address})
        answer = by_script if self.by_script else RedirectResponse(address, 303)
        if notice:
            text = quote(clean_text(notice, _NOTICE_LENGTH), safe="")
            sessions.set_cookie(self.request, answer, "notice", text, 30)
        return answer

    def download(self, name: str, content: bytes | Iterator[bytes], media_type: str) -> Response:
        headers = saved_as(name)
        if isinstance(content, bytes):
            return Response(content, headers=headers, media_type=media_type)
        first = next(content, b"")  # while an error can still be a page
        return StreamingResponse(chain([first], content), headers=headers, media_type=media_type)


def root_of(url: str | None) -> str:
    """The path under which a proxy offers the pages."""
    return urlsplit(url or "").path.rstrip("/")


def _query(values: dict[str, Any]) -> str:
    query = urlencode({name: value for name, value in values.items() if value not in (None, "")}, doseq=True)
    return f"?{query}" if query else ""


Answer = Callable[[Visit], Response]


class Page(NamedTuple):
    method: str
    path: str
    answer: Answer  # called in a thread
    public: bool
    operation: Operation[..., Any] | None = None  # of a form that does nothing but ask for it


class Pages(list[Page]):
    def get(self, path: str, *, public: bool = False) -> Callable[[Answer], Answer]:
        return self._adding("GET", path, public)

    def post(self, path: str, *, public: bool = False) -> Callable[[Answer], Answer]:
        return self._adding("POST", path, public)

    def action(self, path: str, operation: Operation[..., Any], notice: str = "", *, then: str = "") -> None:
        """A form that asks for one operation, and leads back to its page or `then` to another.

        The notice and `then` may name `{fields}` and the `{result}`. Of a list, that is its length.
        """

        def answer(visit: Visit) -> Response:
            given = visit.arguments(operation)
            result = visit.ask(operation, **given)
            named = given | {"result": len(result) if isinstance(result, list) else result}
            address = visit.url(*(part.format_map(named) for part in then.split("/"))) if then else visit.back
            return visit.redirect(address, notice.format_map(named))

        self.append(Page("POST", path, answer, public=False, operation=operation))

    def _adding(self, method: str, path: str, public: bool) -> Callable[[Answer], Answer]:
        def add(answer: Answer) -> Answer:
            self.append(Page(method, path, answer, public))
            return answer

        return add
