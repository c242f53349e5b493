"""When a run can be expected to end, by the usual durations of itself and of what it still waits for.

What cannot be known counts as no time at all: an event, a hold, a free work process, a job without history.
So the estimate errs on the early side, and a run that it finds at risk has a real problem.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from nightrun.explain.facts import Facts
from nightrun.explain.sentences import when
from nightrun.explain.why.waiting import awaited_run
from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.readiness.by_sets import BySets
from nightrun.readiness.predecessors import Verdict
from nightrun.rules import outcome, times
from nightrun.rules.locks import HOLDING, Request, stages
from nightrun.store.work import children, edges, locks, runs
from nightrun.timing.durations import spell

_FOLLOWED = 5000  # runs, for one estimate
_WAITERS = 100


class Span(NamedTuple):
    start: float
    end: float
    likely: bool = True  # otherwise it runs only if something fails


# Asks for the spans of other runs by yielding them, so that a long line of runs needs no deep recursion.
Estimate = Generator[RunState, Span, Span]


class Outlook:
    def __init__(self, facts: Facts) -> None:
        self._facts, self._tx, self._now = facts, facts.tx, facts.now
        self._spans: dict[int, Span] = {}
        self._usual: dict[str, float] = {}
        self._lines = BySets[str, tuple[int, list[Request]]](self._read_lines)
        self._earlier: dict[int, list[tuple[RunState, str]]] = {}

    def will_miss(self, run: RunState) -> bool:
        span = self.span(run)
        return span.likely and run.deadline is not None and span.end > run.deadline

    def span(self, run: RunState) -> Span:
        unknown, most = Span(self._now, self._now), len(self._spans) + _FOLLOWED
        pending: list[tuple[RunState, Estimate]] = []
        wanted = run
        self._expect_all_before(run)
        while True:
            answer = self._spans.get(wanted.id, unknown if len(self._spans) >= most else None)
            if answer is None:
                self._spans[wanted.id] = unknown  # for a run that comes to wait for itself
                pending.append((wanted, self._estimate(wanted)))
            while pending:
                asking, estimate = pending[-1]
                try:
                    wanted = next(estimate) if answer is None else estimate.send(answer)
                    break
                except StopIteration as done:
                    answer = self._spans[asking.id] = done.value
                    pending.pop()
            else:
                return self._spans[run.id]

    def _expect_all_before(self, run: RunState) -> None:
        """An estimate goes down one line of runs after the other, but they are read level by level."""
        level, waiting = [run], 0
        while level and waiting < _FOLLOWED:
            self._facts.expect(level)
            new = [each for each in level if each.id not in self._earlier and _waits(each)]
            waiting += len(new)
            self._lines.expect(name for each in new for name in self._locks_of(each))
            level = list({earlier.id: earlier for each in new for earlier, _ in self._before(each)}.values())

    def _estimate(self, run: RunState) -> Estimate:
        definition = self._facts.definition(run)
        if run.stop:
            return Span(self._now, self._now, likely=False)
        if run.status == Status.ACTIVE:
            began, end = run.step_started or self._now, self._now
            if not definition.job.members:
                return Span(began, max(end, began + self._remaining(run)))
            for member in children.of(self._tx, [run.id]):
                if member.ended is None and (span := (yield member)).likely:
                    end = max(end, span.end)
            return Span(began, end)
        start, likely = max(self._now, run.not_before or 0), True
        for earlier, needs in self._before(run):
            span = yield earlier
            likely &= needs != "failed" and (span.likely or needs in ("ended", "not_failed"))
            start = max(start, span.start if needs == "started" else span.end)
        if run.status != Status.READY:
            start = max(start, (yield from self._locks_free(run)))
        if not run.started and (window := times.window(run, definition, start)):
            start = max(start, window[0])
        return Span(start, start + self._remaining(run) if likely else start, likely)

    def _before(self, run: RunState) -> list[tuple[RunState, str]]:
        if run.id not in self._earlier:
            self._earlier[run.id] = list(self._predecessors(run))
        return self._earlier[run.id]

    def _predecessors(self, run: RunState) -> Iterator[tuple[RunState, str]]:
        if run.predecessors:
            needs = {edge.predecessor: edge.needs for edge in edges.arriving(self._tx, run.id)}
            for earlier in runs.load(self._tx, list(needs)):
                if earlier.ended is None:
                    yield earlier, needs[earlier.id]
        elif found := self._facts.dependencies(run):
            for need, verdict, occurrence, _ in found:
                if verdict == Verdict.WAIT and occurrence and occurrence.run and not occurrence.run.ended:
                    yield occurrence.run, need.when
        elif run.awaits and (awaited := awaited_run(self._facts, run)):
            start = self._facts.definition(run).job.start
            yield awaited, start.followed.when if start and start.followed else "ended"

    def _locks_free(self, run: RunState) -> Generator[RunState, Span, float]:
        """Serve each lock's line in order, up to this run."""
        free_at, wanted = self._now, self._locks_of(run)
        shared = locks.of_ancestors(self._tx, run) if wanted else set()
        for name in wanted.keys() - shared:
            capacity, line = self._lines.get(name) or (1, [])
            place = next((index for index, request in enumerate(line) if request.run == run.id), None)
            if place is not None and line[place].rank == HOLDING:
                continue
            # One that has yet to join the line cannot tell who will be ahead of it, but for the holders.
            ahead = line[:place] if run.locking else [request for request in line if request.rank == HOLDING]
            others = {other.id: other for other in runs.load(self._tx, [request.run for request in ahead])}
            self._facts.expect(list(others.values()))
            units = [self._now] * capacity  # when each unit is free
            for request in ahead:
                other, taken = others[request.run], min(request.units, capacity)
                holds = request.rank == HOLDING
                end = (yield other).end if holds else units[taken - 1] + self._remaining(other)
                units = sorted([end] * taken + units[taken:])
            free_at = max(free_at, units[min(wanted[name], capacity) - 1])
        return free_at

    def _locks_of(self, run: RunState) -> dict[str, int]:
        return {name: units for stage in stages(self._facts.definition(run)) for name, units in stage.items()}

    def _read_lines(self, names: list[str]) -> dict[str, tuple[int, list[Request]]]:
        """Each with the lock's capacity."""
        capacities = {name: locks.capacity(self._tx, name) for name in names}
        lines = locks.lines(self._tx, {name: each + _WAITERS for name, each in capacities.items()})
        return {name: (capacities[name], lines[name]) for name in names}

    def _remaining(self, run: RunState) -> float:
        """From the beginning of its current step on."""
        if run.job not in self._usual:
            self._usual[run.job] = self._facts.usual_duration(run) or 0
        steps = outcome.step_records(run).values()
        done = sum(
            step.ended - step.started for step in steps if step.ended and step.started and not step.failed
        )
        return max(self._usual[run.job] - done, 0)


def _waits(run: RunState) -> bool:
    return not run.stop and run.status != Status.ACTIVE


def deadline_lines(facts: Facts, run: RunState, deadline: float) -> Iterator[str]:
    """What `why` says of a run that has not ended. It looks afresh, so it may be ahead of the run's mark."""
    outlook = Outlook(facts)
    span = outlook.span(run)
    late = deadline <= facts.now
    yield f"{'It is late: its deadline was' if late else 'Its deadline is'} {when(facts, deadline)}."
    if outlook.will_miss(run) and span.end > facts.now:
        end = f"the usual durations it ends at {when(facts, span.end)}, {spell(span.end - deadline)} too late"
        yield f"By {end}." if late else f"It is at risk: by {end}."
