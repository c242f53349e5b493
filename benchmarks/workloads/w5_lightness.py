"""How long a command takes from the shell, and what 2 workers cost while there is nothing to do.

The idle cost is that of all of a system's own processes, without the database server's.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import processes, sides
from benchmarks.comparison import SQLITE, Comparison, Figure, Side
from benchmarks.running import expect, workers
from benchmarks.systems import Queue

_LISTED = 50  # what `nightrun runs` shows by default
_KEEPER = "import msgspec, os; os.fork() and os.fork()"


def comparisons(database: str, scale: float) -> Iterator[Comparison]:
    calls = max(1, int(scale * 5))
    help_time = partial(command_time, calls=calls, word="usage:", times=1)
    yield Comparison(
        "a command from the shell",
        [Figure("time", "ms", "at most", 0.5)],
        sides.nightrun(database, partial(listing_time, calls=calls), f"nightrun runs, listing {_LISTED}"),
        [Side("procrastinate --help", "procrastinate", SQLITE, help_time)],
        [
            sides.bare(
                database,
                partial(command_time, calls=calls, word="(1,)", times=1),
                "limit: the driver, and one query",
            )
        ],
    )
    measure = partial(idle, seconds=max(1, scale * 2), at_once=2)
    two_each = partial(measure, at_once=4)  # a process of PgQueuer takes no fewer
    yield Comparison(
        "2 idle workers",
        [Figure("idle CPU", "%", "at most", 1), Figure("idle memory", "MB", "at most", 1)],
        sides.nightrun(database, measure),
        [sides.huey(measure), sides.pgqueuer(two_each, "PgQueuer, 2 processes", processes=2)],
        [sides.bare(database, empty_processes, "limit: its processes without its code")],
    )


def listing_time(system: Queue, calls: int) -> dict[str, float]:
    with workers(system, 2):
        pass  # their warm-up leaves finished runs to list
    return command_time(system, calls, "finished", _LISTED)


def command_time(system: Any, calls: int, word: str, times: int) -> dict[str, float]:
    seconds = []
    for _ in range(1 + calls):
        began = time.monotonic()
        printed = subprocess.run(system.shell_command, check=True, stdout=subprocess.PIPE, text=True).stdout
        seconds.append(time.monotonic() - began)
        expect(f"times that it printed {word!r}", printed.count(word), times)
    return {"time": 1000 * statistics.median(seconds[1:])}


def idle(system: Queue, seconds: float, at_once: int) -> dict[str, float]:
    with workers(system, at_once) as started:
        return processes.idle_cost(started, seconds)


def empty_processes(system: Any) -> dict[str, float]:
    """An instance and a keeper with two forks, which have only imported their libraries."""
    started = []
    try:
        for code, count in ((f"import click, msgspec, {system.driver}", 1), (_KEEPER, 3)):
            words = [sys.executable, "-c", f"{code}\nimport os, signal; os.write(1, b'.'); signal.pause()"]
            started.append(subprocess.Popen(words, stdout=subprocess.PIPE))
            expect("processes that are ready", started[-1].stdout.read(count), b"." * count)
        return {"idle memory": processes.idle_cost(started, 0.1)["idle memory"]}
    finally:
        processes.kill(started)
