"""Runs that a rule intercepts: none starts before a client releases it, and none is intercepted twice."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import nightrun
from chaos import marks
from chaos.evidence import Evidence, Violation
from chaos.marks import Mark
from chaos.request import Request

if TYPE_CHECKING:
    from nightrun.client.local import Client

WEIGHT = 1


def prepare(client: "Client") -> None:
    client.add_intercept(job="intercepted")


def act(request: Request) -> None:
    wind_up(request.client)
    request.submit("intercepted", request.params(fails=request.random.random() < 0.3), retry=1)


def wind_up(client: "Client") -> list[int]:
    held = [run.id for run in client.runs(status="intercepted")]
    for number in held:
        marks.write(Mark("releasing", run=number))
        with suppress(nightrun.Refused):  # the other client was first
            client.release(number)
    return held


def check(evidence: Evidence) -> Iterator[Violation]:
    released: dict[int, int] = {}
    for line, mark in enumerate(evidence.marks, 1):
        if mark.what == "releasing":
            released.setdefault(mark.run, line)
    times = Counter(run for action, _, run in evidence.audit if action == "intercept")
    for run in evidence.of_job("intercepted"):
        if any(span.first <= released.get(run.id, span.first) for span in evidence.spans[run.id]):
            yield Violation("not intercepted", f"run {run.id} started before it was released")
        if times[run.id] > 1:
            yield Violation("intercepted twice", f"run {run.id} was intercepted {times[run.id]} times")
