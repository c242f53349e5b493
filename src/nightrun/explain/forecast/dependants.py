"""What one start of a job sets going if all goes well, and when each part should start and end."""

import datetime as dt
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from nightrun.explain.forecast.matching import Matching
from nightrun.explain.forecast.outlook import Changes, Fate
from nightrun.model.job import Definition, Job
from nightrun.model.occurrence import Occurrence, Slot, State
from nightrun.model.start import After
from nightrun.model.state import RunState
from nightrun.model.views.definitions import Awaited, PlannedStart
from nightrun.model.wildcards import covers
from nightrun.readiness.by_sets import BySets
from nightrun.readiness.plan import Plan
from nightrun.readiness.predecessors import is_by_condition
from nightrun.rules import chains, times
from nightrun.store.reports import figures
from nightrun.timing import durations, wall_clock, windows
from nightrun.timing.start_words import describe_triggers

_DEPTH = 40  # of timed jobs that wait for each other, in one go
_DURATIONS = 128  # read at first, since a short forecast needs few
_GRAVITY = {"fails": 0, "skipped": 1, "waits": 2}
_VERBS = {"fails": "fails, since", "skipped": "is skipped, since", "waits": "waits while"}


class _Span(NamedTuple):
    start: float
    end: float  # the earliest, if not `known`
    known: bool
    fate: Fate | None = None
    starts: bool = True

    def meets(self, need: After) -> float:
        return self.start if need.when == "started" else self.end

    def fate_for(self, need: After, *, is_member: bool = False) -> Fate | None:
        return self.fate and self.fate.for_successor(need.when, has_started=self.starts, is_member=is_member)


class _Night(NamedTuple):
    """What all runs inherit from the one that fell due, and where they are listed."""

    due: float
    date: dt.date
    rows: list[PlannedStart]
    slot: Slot | None  # unless it is an extra run or lies in the past, so that the plan has no say


class _TooDeepError(Exception):
    """Its arguments are a job and a slot that have to be worked out first."""


class Dependants:
    """Free work processes and locks are taken for granted, and so are the events that runs wait for."""

    def __init__(self, plan: Plan, jobs: Mapping[str, Definition], *, members: bool) -> None:
        self._tx, self._plan, self._jobs, self._lists_members = plan.tx, plan, jobs, members
        self.standing = plan.next_runs(jobs)
        self._matching = Matching(plan, {name: self.standing.get(name) for name in jobs})
        self._changes = Changes(plan, self._matching)
        self._usual = BySets[str, float](partial(figures.usual_durations, plan.tx), _DURATIONS)
        self._expect()
        self._awaited: dict[tuple[str, Slot], _Span | None] = {}
        self._depth = 0
        self._members: dict[str, list[tuple[str, Definition, list[After]]]] = {}
        self._successors: defaultdict[str, list[tuple[Definition, After]]] = defaultdict(list)
        for job in jobs.values():
            if (need := job.job.followed) and need.when != "failed":
                self._successors[need.job].append((job, need))

    def _expect(self) -> None:
        """All that the jobs wait for, however far back, is read together."""
        plan, found = self._plan, dict(self._jobs)
        level = list(found.values())
        while level:
            plan.expect(name for job in level for need in job.job.matched for name in (job.name, need.job))
            names = sorted({need.job for job in level for need in job.job.predecessors} - found.keys())
            plan.expect(names)
            level = list(filter(None, map(plan.definition, names)))
            found |= {job.name: job for job in level}
        plan.load_changes(list(found))

        def next_due(job: Definition) -> float:
            run = self.standing.get(plan.head(job.name).name)
            return (run and run.due) or math.inf

        self._usual.expect(
            name for job in sorted(found.values(), key=next_due) for name in _at_work(job.name, job.job)
        )

    def starts(self, name: str, due: float, date: dt.date) -> list[PlannedStart]:
        slot = Slot(due, date.isoformat()) if due > self._tx.now else None
        while True:
            try:
                return self._set_going(self._jobs[name], due, _Night(due, date, [], slot))
            except _TooDeepError as error:
                self._work_out(*error.args)

    def extra(self, run: RunState) -> list[PlannedStart]:
        """Of a run that was started by hand for a later time."""
        assert run.due
        assert run.date
        night = _Night(run.due, dt.date.fromisoformat(run.date), [], None)
        fate = Fate("held", run.job, f"run {run.id} is held", "held") if run.held else None
        rows = self._set_going(self._jobs[run.job], run.not_before or run.due, night, fate, alone=run.alone)
        for row in rows[:1]:
            row.note = f"extra run {run.id}" + ", held" * bool(run.held)
        return rows

    def expected(self, job: str, slot: Slot) -> Fate | None:
        span = self._work_out(job, slot)
        return span.fate if span else None

    def words(self, fate: Fate) -> str:
        if fate.note:
            return fate.note
        cause = fate.cause if covers(self._tx.jobs, fate.job) else "another job does not run"
        return f"{_VERBS[fate.outlook]} {cause}"

    def _set_going(
        self, head: Definition, begins: float, night: _Night, fate: Fate | None = None, *, alone: bool = False
    ) -> list[PlannedStart]:
        coming: deque[tuple[Definition, float, str | None, Fate | None]] = deque([(head, begins, None, fate)])
        while coming:
            job, released, after, fate = coming.popleft()
            if (span := self._run(job, released, after, night, fate)) and not alone:
                for successor, need in self._successors.get(job.name, ()):
                    if span.meets(need) < series_end(successor):
                        coming.append((successor, span.meets(need), job.name, span.fate_for(need)))
        return night.rows

    def _run(
        self, job: Definition, released: float, after: str | None, night: _Night, fate: Fate | None
    ) -> _Span | None:
        """None if its window opens too late for its `start_within`. `fate` is what it gets from those it follows."""
        start, zone = job.job.start, wall_clock.zone(job.zone)
        due = wall_clock.local(night.due, zone)
        row = PlannedStart(job=job.name, due=due, date=night.date, start=due, after=after)
        if start and (start.has_event or start.mode or (start.timed and start.after)):
            row.note = f"only {' and '.join(describe_triggers(start))}"
        begins = released
        if night.slot:
            if start and start.after:
                begins, waits = self._wait_for_others(job, released, night, row)
                fate = _gravest([fate, waits])
            fate = _combined(self._changes.fate(job, night.slot), fate, is_followed=after is not None)
        if start and start.window:
            begins = max(begins, windows.window_at(start.window, zone, begins)[0])
            if start.start_within and begins >= released + durations.seconds(start.start_within):
                return None
        if job.is_job or self._lists_members:
            night.rows.append(row)
        if fate:
            is_bypassed = fate.outlook == "bypassed"
            span = _Span(begins, begins, is_bypassed, fate, starts=is_bypassed)
        else:
            span = self._chain(job, begins, night) if job.job.members else self._step(job.name, begins)
        if span.fate:
            row.outlook, row.note = span.fate.outlook, self.words(span.fate)
        if begins != night.due or not span.starts:
            row.start = wall_clock.local(begins, zone) if span.starts else None
        if span.known:
            row.end = wall_clock.local(span.end, zone)
        return span

    def _wait_for_others(
        self, job: Definition, begins: float, night: _Night, row: PlannedStart
    ) -> tuple[float, Fate | None]:
        """For the predecessors that are matched by due time. The row is told which occurrences those are."""
        start, needs, fates, unknown = job.job.start, job.job.matched, [], []
        assert start
        for need in needs:
            slots = self._matching.slots(job, need, night.due)
            if slots is None:
                unknown.append(need)
                continue
            spans = [span for slot in slots if (span := self._expected(need.job, slot))]
            fates.append(_fate_from(need, spans))
            begins = max([begins, *(span.meets(need) for span in spans)])
            if spans and covers(self._tx.jobs, need.job):
                due, date = wall_clock.local(slots[-1].due, wall_clock.zone(job.zone)), slots[-1].date
                awaited = Awaited(job=need.job, due=due, date=dt.date.fromisoformat(date), count=len(spans))
                row.waits_for = (*row.waits_for, awaited)
        if unknown and not start.timed:
            row.note = f"only after {' and '.join(need.job for need in unknown)}"
        elif row.waits_for and len(row.waits_for) == len(needs):
            is_all = all(need.when != "failed" for need in needs) and not (start.has_event or start.mode)
            row.note = None if is_all else row.note
        if row.waits_for:
            row.note = "; ".join(
                filter(None, [f"waits for {', '.join(map(_spell, row.waits_for))}", row.note])
            )
        return begins, _gravest(fates)

    def _work_out(self, job: str, slot: Slot) -> _Span | None:
        """Without deep recursion, however long a line of timed jobs is."""
        left = [(job, slot)]
        while left:
            self._depth = 0
            try:
                self._expected(*left[-1])
                left.pop()
            except _TooDeepError as error:
                left.append((error.args[0], error.args[1]))
        return self._awaited[job, slot]

    def _expected(self, job: str, slot: Slot) -> _Span | None:
        """Of an occurrence that a start waits for. None if there will be none."""
        if (job, slot) in self._awaited:
            return self._awaited[job, slot]
        if self._depth >= _DEPTH:
            raise _TooDeepError(job, slot)
        self._depth += 1
        definition, first = self._plan.definition(job), self._matching.first_coming(job)
        is_coming = first and slot >= first and slot.due > self._tx.now
        found = None if is_coming else self._plan.get(job, slot)
        span = found and self._recorded(found)
        if definition and not span and (is_coming or found):
            span = self._planned(definition, slot)
        self._depth -= 1
        self._awaited[job, slot] = span
        return span

    def _planned(self, job: Definition, slot: Slot) -> _Span | None:
        begins, fate = max(slot.due, self._tx.now), None
        if need := job.job.followed:
            if need.when == "failed" or not (above := self._expected(need.job, slot)):
                return None
            begins, fate = above.meets(need), above.fate_for(need)
        night = _Night(slot.due, dt.date.fromisoformat(slot.date), [], slot)
        return self._run(job, begins, need.job if need else None, night, fate)

    def _recorded(self, found: Occurrence) -> _Span | None:
        """None while nothing has happened to it yet."""
        now, run = self._tx.now, found.own_run
        cause = f"{found.job} of {found.slot.date} is"
        if found.state == State.ACTIVE and run and run.started:
            usual = self._step(found.job, run.started)
            return usual._replace(end=max(usual.end, now))
        if found.state == State.FINISHED or (
            found.run and found.run.passed_until and self._has_stand_in(found)
        ):
            return _Span(now, now, True)
        if found.state in (State.FAILED, State.MISSED, State.SKIPPED):
            fate = Fate(
                "skipped" if found.state == State.SKIPPED else "fails", found.job, f"{cause} {found.state}"
            )
            fate = fate._replace(by_condition=found.state == State.SKIPPED and is_by_condition(found))
            return _Span(now, now, False, fate, starts=bool(run and run.started))
        if run and run.held:
            return _Span(now, now, False, Fate("held", found.job, f"{cause} held", "held"), starts=False)
        return None

    def _has_stand_in(self, found: Occurrence) -> bool:
        head = self._matching.head(found.job)
        return bool(head and head.job.missed == "once")

    def _step(self, name: str, begins: float) -> _Span:
        usual = self._usual.get(name)
        return _Span(begins, begins + (usual or 0), usual is not None)

    def _chain(self, chain: Definition, begins: float, night: _Night) -> _Span:
        if chain.name not in self._members:
            self._members[chain.name] = [
                (name, chains.member_definition(chain, name), chain.job.members[name].predecessors)
                for name in chains.in_order(chain.job)
            ]
        spans: dict[str, _Span] = {}
        is_changed = False
        for name, member, needs in self._members[chain.name]:
            if any(
                need.when == "failed" or (need.job not in spans and need.when not in ("ended", "not_failed"))
                for need in needs
            ):
                continue
            met = (spans[need.job].meets(need) for need in needs if need.job in spans)
            released = max(begins, times.member_time(member, night.due) or begins, *met)
            after = ", ".join(f"{chain.name}/{need.job}" for need in needs) or None
            fates = (spans[need.job].fate_for(need, is_member=True) for need in needs if need.job in spans)
            if span := self._run(member, released, after, night, _gravest(fates) if is_changed else None):
                spans[name], is_changed = span, is_changed or bool(span.fate)
        end = max((span.end for span in spans.values()), default=begins)
        if is_changed:
            return _changed_chain(begins, end, spans.values())
        return _Span(begins, end, all(span.known for span in spans.values()))


def _at_work(name: str, job: Job) -> list[str]:
    """The names that have a usual duration: the job's, and those of its members."""
    return [
        name,
        *(each for key, member in job.members.items() for each in _at_work(f"{name}/{key}", member)),
    ]


def _changed_chain(begins: float, end: float, members: Iterable[_Span]) -> _Span:
    """It waits while a member does, and fails if one fails. A member that is left out takes nothing from it."""
    spans = [span for span in members if not (span.fate and span.fate.outlook in ("cancelled", "skipped"))]
    fates = [fate for span in spans if (fate := span.fate_for(After(job="")))]
    fate = max(fates, key=lambda each: _GRAVITY[each.outlook], default=None)
    return _Span(begins, end, not fate and all(span.known for span in spans), fate)


def _combined(own: Fate | None, inherited: Fate | None, *, is_followed: bool) -> Fate | None:
    """A hold or cancel acts when the time comes, and for a follower once it is set going. A bypass acts last."""
    if not (own and inherited):
        return own or inherited
    never_comes = is_followed and inherited.outlook == "skipped"
    return inherited if own.outlook == "bypassed" or (never_comes and own.outlook != "cancelled") else own


def _fate_from(need: After, spans: list[_Span]) -> Fate | None:
    """As a run decides it: of several, one that is skipped takes nothing away from the rest."""
    if spans:
        fates = [span.fate_for(need) for span in spans]
        return _gravest([fate for fate in fates if not (fate and fate.outlook == "skipped")] or fates)
    if need.if_not_due == "run":
        return None
    return Fate("skipped" if need.if_not_due == "skip" else "waits", need.job, f"{need.job} is not due")


def _gravest(fates: Iterable[Fate | None]) -> Fate | None:
    return min(filter(None, fates), key=lambda fate: _GRAVITY[fate.outlook], default=None)


def _spell(awaited: Awaited) -> str:
    if awaited.count > 1:
        return f"{awaited.count:,} runs of {awaited.job} up to {awaited.due:%a %Y-%m-%d %H:%M}"
    return f"{awaited.job} of {awaited.due:%a %Y-%m-%d %H:%M}"


def series_end(job: Definition) -> float:
    until = job.job.start and job.job.start.until
    return windows.series_end(until, wall_clock.zone(job.zone)) if until else math.inf
