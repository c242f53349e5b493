"""Each feature through each interface, at a usual size and at ten times that.

A step may take at most twelve times as long, or three times if its work is the same in the fuller system. A figure
is the CPU time of the client, the instance with all its processes, and PostgreSQL together, so that other work on
the machine matters little. A command's figure includes its start.
Each side is measured only once, unless --repeat is given; a step of a few milliseconds needs that to be sure.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks import sides
from benchmarks.comparison import Comparison

_LEAST = 10


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    # Here, since the peers' interpreters, which lack nightrun, import the workloads too.
    from benchmarks.growth.cases.sizes import USUAL_SIZES
    from benchmarks.growth.served import measure
    from benchmarks.growth.tally import GrowthTally

    tally = GrowthTally(database)
    for case, usual in USUAL_SIZES.items():
        size = max(_LEAST, int(scale * usual))
        large, small = (
            sides.nightrun(database, partial(measure, case=case, size=each), f"{each:,}")
            for each in (10 * size, size)
        )
        yield Comparison(
            f"{case.__name__}: {10 * size:,} {case.__doc__}", [], large, [small], repeat=1, tally=tally
        )
