"""wait --event: an outside scheduler waits for a raise, as a job does with `follows`."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from nightrun.cli import results, terminal
from nightrun.cli.workstations import System, named_workstation
from nightrun.model.errors import BadInput, Unavailable
from nightrun.model.event import check_event
from nightrun.model.follows.sap_options import Dependency, read_dependency, read_follows
from nightrun.model.run import RaisedEvent
from nightrun.model.text import printable
from nightrun.operations.events import raises
from nightrun.timing import durations

R = TypeVar("R")

_POLL_SECONDS = 10.0
_RETRY_SECONDS = 0.5


def wait_for_event(
    event: str, event_param: str | None, *, history: bool, commit: bool, timeout: float | None, as_json: bool
) -> None:
    system, wanted = _read(event, event_param)
    give_up = time.monotonic() + (math.inf if timeout is None else timeout)
    mark, found = system.ask(raises.event_mark), []
    if history or system.settings.has_history:
        found = system.ask(
            raises.next_events, wanted.name, wanted.param, since=mark.time, history=True, limit=1
        )

    def left() -> float:
        return min(max(give_up - time.monotonic(), 0), _POLL_SECONDS)

    def next_one() -> list[RaisedEvent]:
        return system.ask(
            raises.next_events, wanted.name, wanted.param, after=mark.last, limit=1, timeout=left()
        )

    while not (found := found or _retrying(next_one, left)):
        if not left():
            raise TimeoutError(
                f"The event {wanted.name} was not raised within {durations.spell(timeout or 0)}."
            )
    raised = found[0]
    if commit or wanted.commit or system.settings.commits:
        _retrying(lambda: system.ask(raises.commit_events, raised.name, ids=[raised.id]), left)
        raised.state = raised.state and "committed"
    if as_json:
        results.print_json(raised)
    else:
        given = f" with the parameter '{raised.param}'" if raised.param else ""
        terminal.show(
            [printable(f"Event {raised.name} was raised{given} at {raised.time:%Y-%m-%d %H:%M:%S}.")]
        )


def _read(text: str, param: str | None) -> tuple[System, Dependency]:
    if '::"' not in text and not text.lstrip().startswith("-"):
        if param == "":
            raise BadInput("--event-param is empty. Leave it out to wait for any parameter.")
        check_event(text, param)
        return System(), Dependency(text, param, commit=False)
    if param is not None:
        raise BadInput("Beside -evtid, give the parameter as -evtpar, not as --event-param.")
    try:
        name, wanted = (None, read_dependency(text)) if text.lstrip().startswith("-") else read_follows(text)
    except BadInput as error:
        raise BadInput(f"--event: {error}") from None
    return named_workstation(name, fail_fast=True) if name else System(), wanted


def _retrying(ask: Callable[[], R], left: Callable[[], float]) -> R:
    has_told = False
    while True:
        try:
            return ask()
        except Unavailable as error:
            if not left():
                raise TimeoutError(f"The time is up. {error}") from None
            if not has_told:
                terminal.note(f"{error} The wait goes on.")
            has_told = True
            time.sleep(min(_RETRY_SECONDS, left()))
