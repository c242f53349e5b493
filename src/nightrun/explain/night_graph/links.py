"""Find the occurrences that one waits for, and those that wait for it."""

import datetime as dt
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

from nightrun.model import limits
from nightrun.model.calendar import NotCovered
from nightrun.model.occurrence import Occurrence, Slot, after_all_at, before_all_at
from nightrun.model.start import After
from nightrun.model.views.night_graph import Relation
from nightrun.model.wildcards import covers
from nightrun.readiness.plan import JobTimes, Plan
from nightrun.rules.occurrences import match
from nightrun.store.work import definitions


class Node(NamedTuple):
    job: str
    slot: Slot | None  # None if it is not due


class Night(NamedTuple):
    relations: dict[Node, Relation]
    needs: dict[Node, list[tuple[Node, After]]]
    occurrences: dict[Node, Occurrence | None]
    whole: bool


class Links:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.jobs = definitions.of_jobs(plan.tx, plan.load_jobs().values())
        self._successors: defaultdict[str, list[tuple[str, After]]] = defaultdict(list)
        for name, each in self.jobs.items():
            for need in each.job.predecessors:
                self._successors[need.job].append((name, need))
        self._times = cache(lambda job, is_own: JobTimes(plan, job, before_applied=is_own))
        self._needs = cache(self._read_needs)
        self._relations: dict[Node, Relation] = {}
        self._whole = True

    def around(self, first: Node) -> Night:
        self._relations = {first: "self"}
        self._plan.expect(set(map(self._head, self._connected(first.job))))
        self._spread([first], "before", self._before)
        later = self._spread([first], "after", self._after)
        self._spread(later, "beside", self._before)
        nodes, dates = self._relations, defaultdict(list)
        for node in nodes:
            dates[node.slot and node.slot.date].append(node)
        found: dict[Node, Occurrence | None] = dict.fromkeys(nodes)
        for date, own in dates.items():
            if date:
                day = dt.date.fromisoformat(date)
                self._plan.load_days([node.job for node in own], day, day, limits.DAYS_OCCURRENCES)
                found |= {node: self._plan.get(node.job, node.slot) for node in own if node.slot}
        needs = {node: [each for each in self._needs(node) if each[0] in nodes] for node in nodes}
        return Night(nodes, needs, found, self._whole)

    def _connected(self, job: str) -> set[str]:
        connected, left = {job}, [job]
        while left:
            name = left.pop()
            others = {need.job for need in self.jobs[name].job.predecessors if need.job in self.jobs}
            others.update(other for other, _ in self._successors[name])
            left += others - connected
            connected |= others
        return connected

    def _spread(
        self, start: list[Node], relation: Relation, step: Callable[[Node], Iterable[Node]]
    ) -> list[Node]:
        left, found = deque(start), list[Node]()
        while left:
            for node in step(left.popleft()):
                if node in self._relations:
                    continue
                if len(self._relations) >= limits.GRAPH_JOBS:
                    self._whole = False
                    return found
                self._relations[node] = relation
                found.append(node)
                left.append(node)
        return found

    def _before(self, node: Node) -> Iterator[Node]:
        return (other for other, _ in self._needs(node))

    def _after(self, node: Node) -> Iterator[Node]:
        """Of each successor, the first occurrence that takes this one."""
        for name, need in self._successors[node.job]:
            if not covers(self._plan.tx.jobs, name):
                continue
            if node.slot is None or need == self.jobs[name].job.followed:
                yield Node(name, node.slot)
                continue
            times, instant = self._times(self._head(name), False), before_all_at(node.slot.due)
            near = (
                Node(name, slot) for slot in (times.before(instant), *islice(times.after(instant), 2)) if slot
            )
            yield from islice((each for each in near if node.slot in self._taken(each, need)), 1)

    def _read_needs(self, node: Node) -> list[tuple[Node, After]]:
        needs = self.jobs[node.job].job.predecessors
        not_due: list[Slot | None] = [None]
        return [
            (Node(need.job, slot), need)
            for need in needs
            if need.job in self.jobs
            for slot in [*self._taken(node, need)] or not_due
        ]

    def _taken(self, node: Node, need: After) -> list[Slot]:
        definition = self.jobs[node.job]
        if node.slot is None:
            return []
        if need == definition.job.followed:
            return [node.slot]
        theirs = self._times(self._head(need.job), False)
        if not (need.match or self._plan.timed_head(need.job)):
            found = self._plan.get(node.job, node.slot)
            run = found and found.own_run
            newest = theirs.before(after_all_at((run and run.fell_due) or self._plan.tx.now))
            return [newest] if newest else []
        with suppress(NotCovered):
            return match(
                need, node.slot.due, definition, self._times(self._head(node.job), True), theirs
            ).slots
        return []

    def _head(self, job: str) -> str:
        """All that follow one job have its times, which are then read once."""
        return self._plan.head(job).name
