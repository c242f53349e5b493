"""What one start of a job sets going if all goes well, and when each part should start and end."""

import datetime as dt
import math
import sys
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import NamedTuple

from nightrun.model.job import Definition
from nightrun.model.start import After
from nightrun.model.views.definitions import PlannedStart
from nightrun.rules import chains, times
from nightrun.store.reports import figures
from nightrun.store.transaction import Transaction
from nightrun.timing import durations, wall_clock, windows
from nightrun.timing.start_words import describe_triggers


class _Span(NamedTuple):
    start: float
    end: float  # the earliest, if not `known`
    known: bool

    def meets(self, need: After) -> float:
        return self.start if need.when == "started" else self.end


class _Night(NamedTuple):
    """What all runs inherit from the one that fell due, and where they are listed."""

    due: float
    date: dt.date
    rows: list[PlannedStart]


class Dependants:
    """Free work processes and locks are taken for granted, and so are the events that runs wait for."""

    def __init__(self, tx: Transaction, jobs: Mapping[str, Definition], *, members: bool) -> None:
        self._tx, self._jobs, self._lists_members = tx, jobs, members
        self._usual: dict[str, float | None] = {}
        self._members: dict[str, list[tuple[str, Definition, list[After]]]] = {}
        self._successors: defaultdict[str, list[tuple[Definition, After]]] = defaultdict(list)
        for job in jobs.values():
            start = job.job.start
            if start and (need := start.followed) and need.when != "failed":
                self._successors[need.job].append((job, need))

    def starts(self, name: str, due: float, date: dt.date) -> list[PlannedStart]:
        night = _Night(due, date, [])
        coming: deque[tuple[Definition, float, str | None]] = deque([(self._jobs[name], due, None)])
        while coming:
            job, released, after = coming.popleft()
            if span := self._run(job, released, after, night):
                for successor, need in self._successors.get(job.name, ()):
                    if span.meets(need) < _series_end(successor):
                        coming.append((successor, span.meets(need), job.name))
        return night.rows

    def _run(self, job: Definition, released: float, after: str | None, night: _Night) -> _Span | None:
        """None if its window opens too late for its `start_within`."""
        start, zone, begins = job.job.start, wall_clock.zone(job.zone), released
        if start and start.window:
            begins = max(released, windows.window_at(start.window, zone, released)[0])
            if start.start_within and begins >= released + durations.seconds(start.start_within):
                return None
        due = wall_clock.local(night.due, zone)
        row = PlannedStart(job=job.name, due=due, date=night.date, start=due, after=after)
        if begins != night.due:
            row.start = wall_clock.local(begins, zone)
        if start and (start.has_event or start.mode or (start.timed and start.after)):
            row.note = f"only {' and '.join(describe_triggers(start))}"
        if job.is_job or self._lists_members:
            night.rows.append(row)
        span = self._chain(job, begins, night) if job.job.members else self._step(job.name, begins)
        if span.known:
            row.end = wall_clock.local(span.end, zone)
        return span

    def _step(self, name: str, begins: float) -> _Span:
        if name not in self._usual:
            self._usual[name] = figures.usual_duration(self._tx, name, sys.maxsize)
        usual = self._usual[name]
        return _Span(begins, begins + (usual or 0), usual is not None)

    def _chain(self, chain: Definition, begins: float, night: _Night) -> _Span:
        if chain.name not in self._members:
            self._members[chain.name] = [
                (name, chains.member_definition(chain, name), chains.needs_of(chain.job.members[name]))
                for name in chains.in_order(chain.job)
            ]
        spans: dict[str, _Span] = {}
        for name, member, needs in self._members[chain.name]:
            if any(
                need.when == "failed" or (need.job not in spans and need.when != "ended") for need in needs
            ):
                continue
            met = (spans[need.job].meets(need) for need in needs if need.job in spans)
            released = max(begins, times.member_time(member, night.due) or begins, *met)
            after = ", ".join(f"{chain.name}/{need.job}" for need in needs) or None
            if span := self._run(member, released, after, night):
                spans[name] = span
        end = max((span.end for span in spans.values()), default=begins)
        return _Span(begins, end, all(span.known for span in spans.values()))


def _series_end(job: Definition) -> float:
    until = job.job.start and job.job.start.until
    return windows.series_end(until, wall_clock.zone(job.zone)) if until else math.inf
