"""Submit runs with one parameter: one durable call each, and all in one call.

No worker is running, so this is the cost of the submit alone.
"""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks import sides
from benchmarks.comparison import SQLITE, Comparison, Figure
from benchmarks.running import expect
from benchmarks.systems import Queue

_WARM_UP_RUNS = 1000  # so that SQLite's log has its full size, even at one page for each commit


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    count = int(scale * 3000)
    measure = partial(submit_rate, count=count, in_bulk=False)
    yield Comparison(
        f"submit {count:,} runs, one call each",
        [Figure("rate", "runs/s", "above", 1, near_limit=1.3)],
        sides.nightrun(database, measure),
        [sides.huey(measure) if database == SQLITE else sides.pgqueuer(measure)],
        [
            sides.bare(database, measure, "limit: a bare durable commit"),
            sides.bare(database, measure, "limit: that commit with three indexes", indexed=True),
        ],
    )
    count = int(scale * 50_000)
    measure = partial(submit_rate, count=count, in_bulk=True)
    yield Comparison(
        f"submit {count:,} runs in one call",
        [Figure("rate", "runs/s", "at least", 3)],
        sides.nightrun(database, measure),
        [sides.pgqueuer(measure)],  # also beside SQLite, since Huey has no bulk submit
    )


def submit_rate(system: Queue, count: int, in_bulk: bool) -> dict[str, float]:
    submit = system.submit if in_bulk else system.submit_each
    submit("noop", range(_WARM_UP_RUNS))
    began = time.monotonic()
    submit("noop", range(count))
    seconds = time.monotonic() - began
    expect("stored runs", system.waiting(), _WARM_UP_RUNS + count)
    return {"rate": count / seconds}
