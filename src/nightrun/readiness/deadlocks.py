"""Find the runs that wait for each other, so that none of them can finish.

Lines at locks agree on their order, and a run comes after older ones only. So each cycle goes through a parent
that waits for its children, and the search begins at those. It gathers whatever waits for them, and then takes out
each run that can go on, with its locks, until only those are left that cannot.
"""

from collections import defaultdict
from typing import Literal, NamedTuple

from nightrun.model.run import STOPS, Status
from nightrun.model.state import RunState
from nightrun.rules.locks import HOLDING, Request
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, edges, locks, runs

# What lies beyond these counts as able to go on, so they can hide a deadlock but never make one up.
_RUNS = 10_000
_WAITERS = 1000


class Wait(NamedTuple):
    run: RunState
    on: RunState
    kind: Literal["child", "predecessor", "holder", "waiter"]  # what the other is to it
    lock: str = ""


Cycle = list[Wait]


def parents_in(cycle: Cycle) -> list[RunState]:
    return [wait.run for wait in cycle if wait.kind == "child"] or [cycle[0].run]


class Deadlocks(NamedTuple):
    cycles: list[Cycle]  # each begins with its oldest run
    stuck: dict[int, Cycle]  # by run, the cycle that it is in or waits for


def find_deadlocks(tx: Transaction) -> Deadlocks:
    waits = _Graph(tx).lasting_waits()
    found = Deadlocks([], {})
    for number in sorted(waits):
        path: dict[int, Wait] = {}
        while number not in path and number not in found.stuck:
            path[number] = waits[number]
            number = waits[number].on.id
        if number in path:
            cycle = list(path.values())[list(path).index(number) :]
            first = cycle.index(min(cycle, key=lambda wait: wait.run.id))
            found.cycles.append(cycle[first:] + cycle[:first])
        found.stuck.update(dict.fromkeys(path, found.stuck.get(number) or found.cycles[-1]))
    return found


class _Graph:
    def __init__(self, tx: Transaction) -> None:
        self._runs: dict[int, RunState] = {}
        self._children = defaultdict[int, list[int]](list)
        self._predecessors = defaultdict[int, list[int]](list)
        self._requests: list[Request] = []
        self._capacities: dict[str, int] = {}
        level = children.awaited_parents(tx, _RUNS)
        while level and len(self._runs) < _RUNS:
            self._runs |= {run.id: run for run in level}
            waiting = sorted(self._waiting_for(tx, level) - self._runs.keys())[:_RUNS]
            level = [run for run in runs.load_listed(tx, waiting) if run.ended is None]
        self._requests.sort(key=lambda each: (each.rank, each.since, each.run, each.name))

    def _waiting_for(self, tx: Transaction, level: list[RunState]) -> set[int]:
        found = set()
        for run in level:
            if run.parent:
                self._children[run.parent].append(run.id)
                found.add(run.parent)
        if followed := [run.id for run in level if run.followed]:
            for edge in edges.leaving(tx, followed):
                if edge.needs != "started" or not self._runs[edge.predecessor].started:
                    self._predecessors[edge.successor].append(edge.predecessor)
                    found.add(edge.successor)
        if locking := [run.id for run in level if run.locking]:
            names = {request.name for request in locks.requests_of(tx, locking)}
            for name in names - self._capacities.keys():
                self._capacities[name] = locks.capacity(tx, name)
                line = locks.line(tx, name, self._capacities[name] + _WAITERS)
                self._requests += line
                found |= {request.run for request in line if request.rank != HOLDING}
        return found

    def lasting_waits(self) -> dict[int, Wait]:
        """For each run that can never finish, one wait for another such run."""
        stuck = {number for number, run in self._runs.items() if not self._is_spared(run)}
        while True:
            before, waits = len(stuck), self._at_locks(stuck)
            stuck_runs = [self._runs[number] for number in sorted(stuck)]
            # Successors are younger than what they wait for, and parents older, so each takes one pass.
            for run in (*stuck_runs, *reversed(stuck_runs)):
                if run.id not in stuck or (run.locking and run.status == Status.RELEASED and run.id in waits):
                    continue
                if wait := self._for_run(run, stuck):
                    waits[run.id] = wait
                else:
                    stuck.remove(run.id)
            if len(stuck) == before:
                return waits

    def _is_spared(self, run: RunState) -> bool:
        """Whether it is about to end, or is held, so that it waits for a person."""
        if run.status != Status.ACTIVE and (run.stop or run.status != Status.RELEASED):
            return True
        above: RunState | None = run
        while above and above.stop not in STOPS:
            above = self._runs.get(above.parent or 0)
        return above is not None

    def _for_run(self, run: RunState, stuck: set[int]) -> Wait | None:
        if run.status == Status.ACTIVE:
            own = stuck.intersection(self._children[run.id])
            return Wait(run, self._runs[min(own)], "child") if own else None
        # Any predecessor that can still end may fail, and so end this run too.
        earlier = stuck.intersection(self._predecessors[run.id])
        is_stuck = 0 < run.predecessors <= len(earlier)
        return Wait(run, self._runs[min(earlier)], "predecessor") if is_stuck else None

    def _at_locks(self, stuck: set[int]) -> dict[int, Wait]:
        """The waiters that would not get their turn even if all runs but these had ended."""
        waits: dict[int, Wait] = {}
        unheld, oldest_holder = dict(self._capacities), dict[str, int]()
        wanted = defaultdict[int, list[Request]](list)
        for request in self._requests:
            if request.run in stuck and request.rank == HOLDING:
                unheld[request.name] -= request.units
                oldest_holder[request.name] = min(oldest_holder.get(request.name, request.run), request.run)
            elif request.run in stuck:
                wanted[request.run].append(request)
        unclaimed, in_the_way = dict(unheld), dict[str, RunState]()
        for number, requests in wanted.items():
            run = self._runs[number]
            needs = {each.name: min(each.units, self._capacities[each.name]) for each in requests}
            if name := next((name for name, units in needs.items() if units > unheld[name]), None):
                waits[number] = Wait(run, self._runs[oldest_holder[name]], "holder", name)
            elif name := next((name for name, units in needs.items() if units > unclaimed[name]), None):
                waits[number] = Wait(run, in_the_way[name], "waiter", name)
            # It keeps its places, unless its window shuts or `start_within` ends it.
            if number in waits and not (run.expires or run.start_by):
                for name, units in needs.items():
                    unclaimed[name] -= units
                    in_the_way.setdefault(name, run)
        return waits
