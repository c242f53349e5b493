"""Long polls. Between two looks, they hold no thread."""

import asyncio
import time
from typing import Any

from starlette.requests import Request

from nightrun.client.local import Client
from nightrun.model.run import OutputPart
from nightrun.model.values import clean_text
from nightrun.operations import arguments
from nightrun.operations.operation import Operation
from nightrun.operations.routes import LONGEST_WAIT
from nightrun.store.reports.change_counters import Topic
from nightrun.web.gateway import Gateway

_UNWATCHED_SECONDS = 0.5  # between two looks of an operation that has no topic


async def long_poll(
    gateway: Gateway, request: Request, operation: Operation[..., Any], given: dict[str, Any]
) -> Any:
    """Ask without waiting, and again whenever the answer may have changed."""
    timeout = arguments.timeout(given["timeout"])
    give_up = time.monotonic() + (LONGEST_WAIT if timeout is None else min(timeout, LONGEST_WAIT))
    if "run" in given:  # a name could come to mean another run
        given["run"] = (await gateway.ask(request, Client.get, run=given["run"])).id
    topic, seen = _topic(operation, given)
    while True:
        left = give_up - time.monotonic()
        try:
            found = await gateway.ask(request, operation, **given | {"timeout": 0})
            if left <= 0 or (found.data or found.complete if isinstance(found, OutputPart) else found):
                return found
        except TimeoutError:
            if left <= 0:
                raise
        if topic:
            seen = await gateway.waiters.beyond(topic, seen, left)
        else:
            await asyncio.sleep(min(left, _UNWATCHED_SECONDS))


def _topic(operation: Operation[..., Any], given: dict[str, Any]) -> tuple[Topic | None, int]:
    """What the operation waits for, and the counter up to which that is no news."""
    if operation is Client.wait:
        return ("end", given["run"]), 0
    if operation is Client.read_output:
        return (given["stream"], given["run"]), given.get("position", 0)
    if operation is Client.next_events:
        return ("event", clean_text(given.get("name", ""), 1000)), given.get("after", 0)
    if operation is Client.followed_events:
        return ("event", ""), 0
    return None, 0
