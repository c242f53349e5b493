"""The time for each hop along 200 runs, each of which waits for the one before."""

from collections.abc import Iterator
from functools import partial

from benchmarks import sides
from benchmarks.comparison import SQLITE, Comparison, Figure
from benchmarks.programs import work
from benchmarks.running import closed_gate, expect, seconds_to_drain, workers
from benchmarks.systems import Queue

_HOPS = 200


def comparisons(database: str, _scale: float) -> Iterator[Comparison]:
    measure = partial(hop_time, at_once=2)
    alone = partial(hop_time, at_once=1)  # a second worker would only compete for each hop
    if database == SQLITE:
        rivals = [
            sides.huey(measure, "Huey, a pipeline", pipeline=True),
            sides.huey(alone, "Huey, each submits the next, 1 worker"),
        ]
    else:
        rivals = [
            sides.pgqueuer(measure, "PgQueuer, each job submits the next"),
            sides.procrastinate(alone, "Procrastinate, likewise, 1 at once"),
        ]
    for title, chain in ((f"{_HOPS} runs submitted with `after`", False), (f"a chain {_HOPS} deep", True)):
        ours = sides.nightrun(database, measure, chain=chain)
        yield Comparison(
            title,
            [Figure("each hop", "ms", "at most", 0.5)],
            ours,
            rivals,
            [sides.bare_loop(database, measure), sides.careful_loop(database, measure)],
        )


def hop_time(system: Queue, at_once: int) -> dict[str, float]:
    with workers(system, at_once):
        with closed_gate(1):
            system.submit_hops(_HOPS)
        expect("a hop before the clock started", work.HOPS.exists(), False)
        seconds = seconds_to_drain(system)
    expect("order of the hops", work.notes(work.HOPS), list(range(_HOPS, 0, -1)))
    return {"each hop": 1000 * seconds / _HOPS}
