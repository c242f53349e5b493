"""`days` for 500 jobs and 31 days, and the release of a timed successor, with and without 1,000,000 older runs.

Half of the jobs run daily at 02:00, and each of the others at 06:00 after one of those. Both sides have the same
31 days, in which one run in ten has failed. `days` is the quickest of some calls of the Python client. A release is
the median of the write transactions that take one successor each through the rules, until it is ready.
"""

import datetime as dt
import os
import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import sides
from benchmarks.comparison import Comparison, Figure
from benchmarks.running import expect

_JOBS, _DAYS, _OLDER = 500, 31, 1_000_000
_CALLS = 7
_HOUR, _DAY = 3600, 86400


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    older = int(scale * _OLDER)
    yield Comparison(
        f"{older:,} older runs against none",
        [Figure(name, "ms", "at most", 1.5) for name in ("days", "release")],
        sides.nightrun(database, partial(times, older=older), f"{older:,} older runs"),
        [sides.nightrun(database, partial(times, older=0), "no older runs")],
    )


def times(system: Any, older: int) -> dict[str, float]:
    from nightrun.client.local import Client
    from nightrun.home import find_home
    from nightrun.operations.call import Call
    from nightrun.store.opening import open_home

    midnight = (time.time() // _DAY + 1) * _DAY
    clock, home = [midnight + 3 * _HOUR], find_home(None)
    database = open_home(home, clock=lambda: clock[0])
    client, jobs = Client(Call(database, home, "bench")), {}
    for number in range(_JOBS // 2):
        for name, start in (
            ("load", {"time": "02:00"}),
            ("report", {"time": "06:00", "after": f"load-{number}"}),
        ):
            jobs[f"{name}-{number}"] = system.step("noop", 0, start=start, timezone="UTC")
    client.apply([system.job_file(jobs)])
    _add_days(database, midnight, _DAYS + older // _JOBS)
    today, taken = dt.datetime.fromtimestamp(midnight, dt.UTC).date(), []
    for _ in range(_CALLS):
        began = time.perf_counter()
        found = client.days(from_=today - dt.timedelta(days=_DAYS - 1), to=today)
        taken.append(1000 * (time.perf_counter() - began))
        expect("occurrences", len(found), _JOBS * _DAYS)
    clock[0] = midnight + 6 * _HOUR
    return {"days": min(taken), "release": statistics.median(_releases(database))}


def _add_days(database: Any, midnight: float, count: int) -> None:
    """Each job's next run is copied for the days before it, straight into the table."""
    from nightrun.model.state import RunState

    for back in range(count - 1, -1, -1):
        due = f"{midnight - back * _DAY} + CASE WHEN job LIKE 'load%' THEN {2 * _HOUR} ELSE {6 * _HOUR} END"
        failed = f"{back} > 0 AND (id + {back}) % 10 = 0"
        columns = {name: name for name in RunState.__struct_fields__[1:]} | {
            "status": f"CASE WHEN {failed} THEN 'cancelled' ELSE 'finished' END",
            "reason": f"CASE WHEN {failed} THEN 'error' END",
            "standing": "FALSE",
            "created": f"{due} - {_DAY}",
            "ended": f"{due} + 30",
            **dict.fromkeys(["wake_at", "not_before", "awaits", "expires"], "NULL"),
            **dict.fromkeys(["due", "for_due", "fell_due", "started"], due),
            **dict.fromkeys(
                ["date", "for_date"], f"'{time.strftime('%F', time.gmtime(midnight - back * _DAY))}'"
            ),
        }
        with database.transaction("write") as tx:
            tx.write(
                f"INSERT INTO runs ({', '.join(columns)}) SELECT {', '.join(columns.values())} FROM runs "
                f"WHERE standing AND (job || '' LIKE 'load%' OR (job || '' LIKE 'report%' AND {back} > 0))"
            )
    if url := os.environ.get("NIGHTRUN_DATABASE"):
        import psycopg

        # Or autovacuum would work through the new rows while the clock runs.
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
    os.sync()


def _releases(database: Any) -> Iterator[float]:
    from nightrun.lifecycle.advance import advance
    from nightrun.store.work import runs

    for name in (f"report-{number}" for number in range(_JOBS // 2)):
        began = time.perf_counter()
        with database.transaction("write") as tx:
            run = runs.standing(tx, [name])[name]
            advance(tx, [run])
        yield 1000 * (time.perf_counter() - began)
        expect(f"the status of {name}", run.status, "ready")
