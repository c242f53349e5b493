"""Submit and read runs over HTTP, against a bare Starlette route that commits or reads one row.

Both sides have one uvicorn process with uvloop and httptools, and get the same requests from `http.client`, one
after another on one connection. nightrun also checks a token each time and keeps each submit's Idempotency-Key.
The bare route calls its database in a thread, as Starlette does for a plain function; the limit shows it blocking
the event loop instead. nightrun is paused, so that it only stores what is submitted.
"""

import http.client
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from benchmarks import processes, sides
from benchmarks.comparison import Comparison, Figure, Side
from benchmarks.running import expect, free_port, seconds_until

_WARM_UP = 200


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    count = int(scale * 3000)
    measure = partial(request_rates, count=count)
    yield Comparison(
        f"{count:,} submits, then {count:,} reads",
        [Figure("submit", "requests/s", "at least", 0.5), Figure("read", "requests/s", "at least", 0.5)],
        sides.nightrun(database, measure),
        [Side("bare Starlette", "bare_web", database, measure)],
        [Side("limit: bare, on the event loop", "bare_web", database, measure, {"threads": False})],
    )


def request_rates(system: Any, count: int) -> dict[str, float]:
    port = free_port()
    command, token = system.web_server(port)
    server = subprocess.Popen(command)
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def ask(method: str, path: str, body: bytes | None = None) -> Any:
        key = {"idempotency-key": os.urandom(16).hex()} if body else {}
        connection.request(method, f"/api/v1{path}", body, {"authorization": f"Bearer {token}", **key})
        answer = connection.getresponse()
        expect("status", answer.status, 200)
        return json.loads(answer.read())

    def submit(number: int) -> Any:
        work = {"program": "programs.for_nightrun:noop", "params": {"number": number}}
        return ask("POST", "/runs", json.dumps(work).encode())

    try:
        seconds_until(lambda: _connects(connection))
        for number in range(_WARM_UP):
            ask("GET", f"/runs/{submit(number)}")
        began = time.monotonic()
        made = [submit(number) for number in range(count)]
        between = time.monotonic()
        read = [ask("GET", f"/runs/{run}")["params"]["number"] for run in made]
        ended = time.monotonic()
    finally:
        processes.kill([server])
    expect("parameters read back", read, list(range(count)))
    return {"submit": count / (between - began), "read": count / (ended - between)}


def _connects(connection: http.client.HTTPConnection) -> bool:
    with suppress(ConnectionRefusedError):
        connection.connect()
        return True
    return False
