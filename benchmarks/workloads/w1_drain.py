"""Work off a queue of programs that only return their one parameter.

The queue is full and the workers are warm when the clock starts.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks import sides
from benchmarks.comparison import SQLITE, Comparison, Figure
from benchmarks.running import drain_rate


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    for at_once in (2, 8):
        count = int(scale * (5000 if database == SQLITE else 1500 if at_once == 2 else 4000))
        measure = partial(drain_rate, program="noop", count=count, at_once=at_once)
        if database == SQLITE and at_once == 2:
            rivals = [sides.huey(measure, "Huey, storing results")]
        elif database == SQLITE:
            rivals = [sides.huey(measure, "Huey, keeping no record", results=False)]
        elif at_once == 2:
            rivals = [
                sides.procrastinate(measure, "Procrastinate, 2 processes", processes=2),
                sides.pgqueuer(measure),
            ]
        else:
            rivals = [sides.pgqueuer(measure), sides.pgqueuer(measure, "PgQueuer, 2 processes", processes=2)]
        yield Comparison(
            f"drain {count:,} runs, {at_once} at once",
            [Figure("rate", "runs/s", "at least", 2.5 if at_once == 8 else 2 if database == SQLITE else 3)],
            sides.nightrun(database, measure),
            rivals,
            [sides.bare_loop(database, measure), sides.careful_loop(database, measure)],
        )
