"""The round trips to PostgreSQL of every page and operation, with 1,000 jobs, against the 25 that each may take.

The installation is in the middle of its second night, with failures and with runs that wait. Each request starts
without any definition at hand, as a command does. A figure is the most that a request of its group takes. On SQLite,
which has no round trips, there is nothing to measure.
"""

import http.client
import socket
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from benchmarks import sides
from benchmarks.comparison import POSTGRESQL, Comparison, Figure
from benchmarks.running import expect

if TYPE_CHECKING:
    from benchmarks.busy_night import BusyNight

_MOST, _DEPARTMENTS, _DAYS = 25, 100, 30
_GROUPS = {
    "/": "Tonight's page",
    "/runs/{run}": "a run's page",
    "/jobs/{job}": "a job's page",
    "why": "why",
    "forecast": "forecast",
    "doctor": "doctor",
    "check_database": "doctor",
    "backfill": "backfill",
    "release_runs": "releasing 30 runs at one lock",
}
_OTHER_PAGES, _OTHER_OPERATIONS = "other pages", "other operations"
_FIGURES = [*dict.fromkeys(_GROUPS.values()), _OTHER_PAGES, _OTHER_OPERATIONS]


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    if database == POSTGRESQL:
        departments = max(4, int(scale * _DEPARTMENTS))
        yield Comparison(
            f"{10 * departments:,} jobs",
            [Figure(name, "round trips", "at most", 1) for name in _FIGURES],
            sides.nightrun(database, partial(round_trips, departments=departments)),
            [sides.bare(database, target, "the target")],
            repeat=1,
        )


def target(_system: Any) -> dict[str, float]:
    return dict.fromkeys(_FIGURES, _MOST)


def round_trips(system: Any, departments: int) -> dict[str, float]:
    from benchmarks.busy_night import BusyNight
    from nightrun.home import find_home
    from nightrun.store.postgres.wire import Wire

    night, found = BusyNight(find_home(None), departments, nights=2), dict[str, float]()
    for requests in (night.readings(), _pages(night), night.changes(_DAYS)):
        for name, ask in requests:
            night.database._definitions.clear()
            with patch.object(Wire, "exchange", autospec=True, side_effect=Wire.exchange) as exchange:
                ask()
            group = _GROUPS.get(name.split()[0], _OTHER_PAGES if name.startswith("/") else _OTHER_OPERATIONS)
            found[group] = max(found.get(group, 0), exchange.call_count)
    night.close()
    return found


def _pages(night: "BusyNight") -> Iterator[tuple[str, Callable[[], object]]]:
    """The server is in this process, so that its round trips are counted."""
    from nightrun.operations.users.authentication import issue
    from nightrun.web.pages.sessions import cookie_name
    from nightrun.web.server import make_server

    night.client.add_user("bench", role="admin")
    with night.database.transaction("write") as tx:
        token = issue(tx, "bench", "session", None)[1]
    server, listener = make_server(night.database, night.home), socket.create_server(("127.0.0.1", 0))
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()

    def fetch(path: str) -> None:
        connection = http.client.HTTPConnection(address)
        connection.request(
            "GET", path, headers={"cookie": f"{cookie_name('http', address, 'session')}={token}"}
        )
        expect(f"the status of {path}", connection.getresponse().status, 200)
        connection.close()

    yield from ((name, partial(fetch, path)) for name, path in night.pages())
    server.should_exit = True
