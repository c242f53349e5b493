"""Jobs that would wait for each other forever, by `after` or by their locks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from nightrun.model.errors import KeyPath, Problem
from nightrun.model.job import Job


def cycles(jobs: Mapping[str, Job], starts: Iterable[str]) -> Iterator[list[str]]:
    """Each ring of `after` that one of `starts` is part of, from that job round to itself."""
    wanted = dict.fromkeys(starts)
    graph = {name: [need.job for need in job.predecessors] for name, job in jobs.items()}
    while True:
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            ring = error.args[1][:0:-1]
        else:
            return
        if first := next((name for name in wanted if name in ring), None):
            place = ring.index(first)
            yield [*ring[place:], *ring[: place + 1]]
        del graph[first or ring[0]]


class _Wait(NamedTuple):
    """While a member waits for one lock, it keeps others from another."""

    kept: str
    wanted: str
    is_held: bool  # by a chain around it; otherwise the member only keeps its place in that line
    job: str
    path: KeyPath

    def __str__(self) -> str:
        verb = "holds" if self.is_held else "is first in line at"
        return f"{self.job!r} {verb} {self.kept!r} and waits for {self.wanted!r}"


def lock_cycle(jobs: Mapping[str, Job], given: Collection[str]) -> Iterator[tuple[str, Problem]]:
    """Chains that could each hold a lock that a member of the next waits for, told at one of the given."""
    leaving: defaultdict[str, dict[tuple[str, bool], _Wait]] = defaultdict(dict)
    for name in sorted(jobs, key=given.__contains__):
        for wait in _waits(name, jobs[name], [], ()):
            leaving[wait.kept][wait.wanted, wait.is_held] = wait
    # Places in line alone make no deadlock, since all lines have the same order.
    for first in [wait for waits in leaving.values() for wait in waits.values() if wait.is_held]:
        ways, reached = [[first]], {first.wanted}
        for way in ways:
            if way[-1].wanted == first.kept and (own := [wait for wait in way if wait.job in given]):
                cause = f"chains could wait for each other's locks forever: {'; '.join(map(str, way))}."
                yield own[0].job, Problem(own[0].path, f"{cause} Put the member's locks on its chain.")
                return
            for wait in leaving[way[-1].wanted].values():
                if wait.wanted not in reached:
                    reached.add(wait.wanted)
                    ways.append([*way, wait])


def _waits(name: str, job: Job, held: list[str], path: KeyPath) -> Iterator[_Wait]:
    wanted = [lock for lock in job.lock_units if lock not in held]
    for kept in [*held, *wanted] if held else ():
        yield from (
            _Wait(kept, lock, kept in held, name, (*path, "locks")) for lock in wanted if lock != kept
        )
    for member_name, member in job.members.items():
        yield from _waits(name, member, [*held, *wanted], (*path, "members", member_name))
