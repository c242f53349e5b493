"""The time from calling submit to the program's first line, on an idle system with 2 workers."""

import random
import statistics
import time
from collections.abc import Iterator
from functools import partial

from benchmarks import sides
from benchmarks.comparison import SQLITE, Comparison, Figure
from benchmarks.programs import work
from benchmarks.running import expect, seconds_until, workers
from benchmarks.systems import Queue


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    measure = partial(start_delay, count=int(scale * 300))
    huey = sides.huey(measure, "Huey, polling every 1 ms", poll=0.001)
    yield Comparison(
        "from submit to start",
        [Figure(name, "ms", "at most", 1, near_limit=1.3) for name in ("p50", "p99")],
        sides.nightrun(database, measure),
        [huey if database == SQLITE else sides.pgqueuer(measure)],
        [sides.bare_loop(database, measure)],
    )


def start_delay(system: Queue, count: int) -> dict[str, float]:
    pauses = random.Random(0)  # uneven, so that submits do not fall into step with a poll
    with workers(system, 2):
        for _ in range(1 + count):
            system.submit_each("delay", [time.monotonic_ns()])
            time.sleep(pauses.uniform(0.008, 0.012))
            seconds_until(system.is_drained)
            time.sleep(0.002)
    delays = [each / 1e6 for each in work.notes(work.DELAYS)[1:]]  # the first also loads the program
    expect("starts", len(delays), count)
    percentiles = statistics.quantiles(delays, n=100, method="inclusive")
    return {"p50": percentiles[49], "p99": percentiles[98]}
