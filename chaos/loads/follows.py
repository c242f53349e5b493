"""A job follows a workstation, which is this system behind its HTTP API: one run and a commit for each raise."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from chaos.evidence import Evidence, Violation
from chaos.loads import events
from chaos.request import Request
from chaos.work import PROGRAM

if TYPE_CHECKING:
    from nightrun.client.local import Client

WEIGHT = 2
WORKSTATION, EVENT = "FAR", "ECHO"
_START = {"follows": f'{WORKSTATION}::"-evtid {EVENT} -commit"'}
DEFINITIONS = {"jobs": {"following": {"start": _START, "overlap": "allow", "program": PROGRAM}}}


def act(request: Request) -> None:
    if request.client.followers():  # until then, housekeeping may delete a raise
        echo = request.part("echo")
        echo.ask(lambda: request.client.raise_event(EVENT, echo.tag))


def wind_up(client: "Client") -> list[int]:
    return [event.id for event in client.events(EVENT, limit=1000) if event.state == "new"]


def check(evidence: Evidence) -> Iterator[Violation]:
    yield from events.each_once(evidence, EVENT, "following")
    for param in evidence.uncommitted[EVENT]:
        yield Violation("commit dropped", f"the raise of {param} was not committed")
