"""Declare pages, and the forms that they post."""

from collections.abc import Callable
from typing import Any, NamedTuple

from starlette.responses import Response

from nightrun.operations.operation import Operation
from nightrun.web.pages.visit import Visit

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

    def action(self, path: str, operation: Operation[..., Any], notice: str) -> None:
        """A form that asks for one operation and leads back to its page. The notice may name `{fields}`."""

        def answer(visit: Visit) -> Response:
            given = visit.arguments(operation)
            visit.ask(operation, **given)
            return visit.redirect(visit.back, notice.format(**given))

        self.append(Page("POST", path, answer, public=False, operation=operation))

    def _adding(self, method: str, path: str, public: bool) -> Callable[[Answer], Answer]:
        def add(answer: Answer) -> Answer:
            self.append(Page(method, path, answer, public))
            return answer

        return add
