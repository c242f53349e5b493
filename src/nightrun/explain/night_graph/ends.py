"""When each occurrence of a night ends, and the path that decides its deadline.

As for a run that is at risk, what cannot be known counts as no time: an event, a lock, a job without history.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nightrun.explain.night_graph.links import Night, Node
from nightrun.model.job import Definition
from nightrun.model.occurrence import OPEN, Occurrence, State
from nightrun.model.start import After
from nightrun.timing import wall_clock, windows

NEVER = math.inf  # until somebody acts


class Span(NamedTuple):
    start: float
    end: float
    runs: bool = True  # it has run, or is meant to if all goes well
    last_need: Node | None = None  # the one that lets it start


class Ends:
    def __init__(
        self, night: Night, jobs: Mapping[str, Definition], usual: Mapping[str, float], now: float
    ) -> None:
        self._night, self._jobs, self._usual, self._now = night, jobs, usual, now
        self.spans: dict[Node, Span] = {}

    def add(self, node: Node, word: str) -> None:
        """After all that it waits for. `word` is what its state is shown as."""
        found, needs = self._night.occurrences[node], self._night.needs[node]
        met = [(self._met(other, need), other) for other, need in needs]
        instant, last = max(met, key=lambda each: each[0], default=(0, None))
        last = last if instant else None
        if found is None or found.state == State.SKIPPED:
            span = Span(0, 0, runs=False)
        elif found.state in (State.PLANNED, State.WAITING):
            start = NEVER if word == "held" else self._start(found, instant)
            runs = not any(self._rules_out(other, need) for other, need in needs)
            span = Span(start, start + self._usual.get(node.job, 0) * (word != "to bypass"), runs, last)
        else:
            span = self._begun(found)._replace(last_need=last)
        self.spans[node] = span

    def deadline(self, node: Node) -> float | None:
        found, definition = self._night.occurrences[node], self._jobs[node.job]
        if not (found and self.spans[node].runs):
            return None
        if (run := found.own_run) and (run.deadline or run.started):
            return run.deadline
        written = definition.job.deadline
        return (
            windows.deadline_after(written, wall_clock.zone(definition.zone), found.slot.due)
            if written
            else None
        )

    def path(self, among: Sequence[Node]) -> list[Node]:
        """To the one with the least time to spare. Without deadlines, to the one that ends last."""
        running = [node for node in reversed(among) if self.spans[node].runs]
        limited = {node: deadline for node in running if (deadline := self.deadline(node))}
        node = max(
            limited or running,
            key=lambda each: (self.spans[each].end - limited.get(each, 0), -limited.get(each, 0)),
            default=None,
        )
        found = []
        while node:
            found.append(node)
            node = self.spans[node].last_need
        return found[::-1]

    def _start(self, found: Occurrence, met: float) -> float:
        definition, run = self._jobs[found.job], found.own_run
        start, condition = (
            max(met, found.slot.due, self._now, (run and run.not_before) or 0),
            definition.job.start,
        )
        if condition and condition.window and start != NEVER:
            return max(start, windows.window_at(condition.window, wall_clock.zone(definition.zone), start)[0])
        return start

    def _begun(self, found: Occurrence) -> Span:
        run = found.own_run
        started, ended = run and run.started, (run and run.ended) or self._now
        if found.state == State.ACTIVE:
            began = started or self._now
            return Span(began, max(self._now, began + self._usual.get(found.job, 0)))
        return (
            Span(started or ended, ended) if found.state == State.FINISHED else Span(started or NEVER, NEVER)
        )

    def _met(self, other: Node, need: After) -> float:
        """0 if it keeps nothing waiting."""
        found, span = self._night.occurrences[other], self.spans[other]
        if found is None:
            return NEVER if need.if_not_due == "wait" else 0
        if need.when == "started":
            return span.start
        if need.when in ("failed", "ended") and found.state in (State.FAILED, State.MISSED):
            return (found.run and found.run.ended) or self._now
        return span.end

    def _rules_out(self, other: Node, need: After) -> bool:
        found = self._night.occurrences[other]
        if found is None:
            return need.if_not_due == "skip"
        if need.when == "failed":
            return found.state in (*OPEN, State.FINISHED, State.SKIPPED)
        return not self.spans[other].runs and need.when not in ("ended", "not_failed")
