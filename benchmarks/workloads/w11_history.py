"""The monitor's pages, `runs`, `why` and W1 with 1,000,000 runs of history, against the same with 1,000.

Both sides have the same last day: the latest 1,000 runs, of 20 jobs, one in ten failed. The rest lie before it,
one a minute, each with a log and an audit entry. A page's time is the median of whole requests over HTTP; `runs`
and `why` are the Python client's calls, without the start of a process, which would hide any difference.
"""

import http.client
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import processes, sides
from benchmarks.comparison import Comparison, Figure
from benchmarks.history import LAST_DAY, add_history
from benchmarks.running import drain_rate, free_port, seconds_until

_SHORT, _LONG = LAST_DAY, 1_000_000
_LOOKS = 25
_CALLS = 500  # 25 of these would be over in a few milliseconds, which one disturbance can span
_SECTIONS = "jobs trees events calendars modes locks statistics audit users settings"
_PAGES = {
    "tonight": "/",
    "list": "/runs",
    "failed": "/runs?status=failed&since=24h&limit=200",
    "pattern": "/runs?job=job-1*",
    "sorted": "/runs?job_class=C&sort=took",
    "one run": "/runs/job-10",
    "one job": "/jobs/job-3",
    **{name: f"/{name}" for name in _SECTIONS.split()},
}


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    size = int(scale * _LONG)
    measure = partial(times, count=int(scale * 5000))
    yield Comparison(
        f"{size:,} runs of history against {_SHORT:,}",
        [Figure(name, "ms", "at most", 1.5) for name in (*_PAGES, "runs", "why", "W1")],
        sides.nightrun(database, partial(measure, size=size), f"{size:,} runs"),
        [sides.nightrun(database, partial(measure, size=_SHORT), f"{_SHORT:,} runs")],
    )


def times(system: Any, size: int, count: int) -> dict[str, float]:
    client = system.client
    system.submitted += add_history(system, size)
    client.collect_figures()  # as the standard job has done every hour
    os.sync()  # or W1 would wait for the disk to take the history
    calls = {"runs": client.runs, "why": partial(client.why, "job-10")}
    figures = {name: _median(call, _CALLS) for name, call in calls.items()} | _pages(system)
    client.resume()
    return figures | {"W1": 1000 * count / drain_rate(system, "noop", count, at_once=2)["rate"]}


def _pages(system: Any) -> dict[str, float]:
    from nightrun.web.pages.sessions import cookie_name

    port = free_port()
    command, token = system.web_server(port)
    system.client.change_user("bench", role="admin")
    headers = {"cookie": f"{cookie_name('http', f'127.0.0.1:{port}', 'session')}={token}"}
    server, connection = subprocess.Popen(command), http.client.HTTPConnection("127.0.0.1", port)

    def fetch(path: str) -> bool:
        try:
            connection.request("GET", path, headers=headers)
        except ConnectionRefusedError:
            connection.close()
            return False
        answer = connection.getresponse()
        page = answer.read().decode(errors="replace")
        if answer.status != 200 or "</html>" not in page:  # the server's log comes before this, in the output
            words = " ".join(
                re.sub(r"<[^>]*>", " ", page.rpartition("<main")[2].partition(">")[2] or page).split()
            )
            raise SystemExit(f"GET {path} was answered with {answer.status} {answer.reason}: {words[:600]}")
        return True

    try:
        seconds_until(partial(fetch, "/"))
        figures = {name: _median(partial(fetch, path)) for name, path in _PAGES.items()}
        server.terminate()
        server.wait(30)
    finally:
        processes.kill([server])
    return figures


def _median(look: Callable[[], object], times: int = _LOOKS) -> float:
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        look()
        taken.append(1000 * (time.perf_counter() - began))
    return statistics.median(taken)
