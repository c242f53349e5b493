"""Which occurrences a job has, and the state of each. Whoever wants to know whether a night is done asks here."""

import datetime as dt
import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, takewhile
from typing import NamedTuple

from nightrun.model.event import awaited_job
from nightrun.model.job import Definition
from nightrun.model.night_change import NightChange
from nightrun.model.occurrence import OPEN, Occurrence, Slot, State, after_all_at, before_all_at, slot_of
from nightrun.model.run import FAILURES
from nightrun.model.start import After
from nightrun.model.state import JobState, RunState
from nightrun.readiness.by_sets import BySets, ByTime
from nightrun.rules.occurrences import Schedule, deciding, state_of
from nightrun.store.administration import system
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.work import definitions, night_changes, occurrences, runs
from nightrun.timing.durations import DAY
from nightrun.timing.wall_clock import day_start, zone

_FEW = 16  # jobs, for which it is not worth reading all
_LEVELS = 8  # of a line of followers, after which a reader takes all jobs at once
_SAME_INSTANT = 0.1
_MOVED_BACK = 62 * DAY  # how long before its date a calendar may have put a start, at the very most

_Changes = dict[str, dict[tuple[str, str], NightChange] | None]  # None until a job's are read


class _Loaded(NamedTuple):
    """One job's runs for some of its slots."""

    covers: Callable[[Slot], bool]
    runs: defaultdict[Slot, list[RunState]]
    gaps: list[RunState] | None = None  # those that pass over any of these slots, if they were read too


class Plan:
    """It remembers what it has read, so take a new one after a change.

    With `releasing`, it is what successors see, for whom runs with `--alone` do not exist, nor a cancel
    that can still be undone.
    """

    def __init__(self, tx: Transaction, *, releasing: bool = False) -> None:
        self.tx, self._alone = tx, not releasing
        self._jobs: dict[str, JobState | None] = {}
        self._every: dict[str, JobState] | None = None
        self._standing = BySets[str, RunState](partial(runs.standing, tx))
        self._slots = ByTime(partial(occurrences.slots_around, tx, alone=self._alone), 4, 256)
        self._runs = ByTime(partial(occurrences.runs_around, tx, by="for_due"), 1, 8)
        self._gaps = ByTime(partial(occurrences.runs_around, tx, by="passed_until"), 2, 16)
        self._loaded: dict[str, _Loaded] = {}
        self._lines: dict[str, list[Definition]] = {}
        self._heads: dict[str, Definition] = {}
        self._found: dict[tuple[str, Slot], Occurrence | None] = {}
        self._is_behind: dict[str, bool] = {}
        self._scheduled: set[tuple[str, Slot]] = set()  # known to be coming
        self._changes: _Changes | None = None
        self._held_from: dict[str, str | None] = {}

    def expect(self, names: Iterable[str]) -> None:
        """These jobs will be asked about, so what is read for one of them is read for all."""
        names = list(names)
        self._load_lines(names)
        every = {each.name for name in names for each in self.line(name)}.union(names)
        for lookup in (self._standing, self._runs, self._gaps):
            lookup.expect(every)
        self._slots.expect(each for name in names for each in self._recorders(name))

    def definition(self, job: str) -> Definition | None:
        state = self.job(job)
        return definitions.get(self.tx, state.definition) if state else None

    def line(self, job: str) -> list[Definition]:
        """The job and those that it only follows, up to the one whose occurrences they all have."""
        if job not in self._lines:
            line, name = self._walk(job, self._lines)
            self._lines[job] = [*line.values(), *self._lines.get(name, ())]
        return self._lines[job]

    def head(self, job: str) -> Definition:
        """The last of its `line`, for a job that exists. Asking this of all jobs in a line takes one walk along it."""
        line, name = self._walk(job, self._heads)
        if line:
            self._heads |= dict.fromkeys(line, self._heads.get(name) or line[next(reversed(line))])
        return self._heads[job]

    def _walk(self, name: str, known: Container[str]) -> tuple[dict[str, Definition], str]:
        """Along its line up to a job that is known, and the name at which it has stopped."""
        line: dict[str, Definition] = {}
        while name not in line and name not in known and (definition := self.definition(name)):
            line[name] = definition
            if followed := definition.job.followed:
                name = followed.job
        return line, name

    def next_run(self, job: str) -> RunState | None:
        return self._standing.get(job)

    def next_runs(self, names: Collection[str]) -> dict[str, RunState]:
        self._standing.expect(names)
        return {name: run for name in names if (run := self.next_run(name))}

    def timed_head(self, job: str) -> Definition | None:
        """The definition whose due times the job has, if it has any."""
        head = self.head(job) if self.job(job) else None
        return head if head and head.job.start and head.job.start.timed else None

    def before(self, job: str, slot: Slot) -> Slot | None:
        found = [self._recorded_before(name, slot) for name in self._recorders(job)]
        if head := self.timed_head(job):
            gaps = filter(None, [self._gaps.before(head.name, slot.due), *self._gap_at(head.name, slot)])
            found += [each.before(slot) for each in (*map(self._passed, gaps), *self._coming(head))]
        return max(filter(None, found), default=None)

    def after(self, job: str, slot: Slot) -> Iterator[Slot]:
        found = [self._recorded_after(name, slot) for name in self._recorders(job)]
        if head := self.timed_head(job):
            found += [self._passed_after(head.name, slot), *(each.after(slot) for each in self._coming(head))]
        return (each for each, _ in groupby(heapq.merge(*found)))

    def latest(self, job: str) -> Slot | None:
        """The last that has fallen due."""
        return self.before(job, after_all_at(self.tx.now + (0 if self.timed_head(job) else _SAME_INSTANT)))

    def new_slot(self, job: str, due: float, date: str) -> Slot:
        """For a start without a time. Those at one instant, as for files that came together, are kept apart.

        That takes a plan that is newer than the job's last run.
        """
        last = self._recorded_before(job, after_all_at(due + _SAME_INSTANT))
        return Slot(max(due, math.nextafter(last.due, math.inf) if last else 0), date)

    def slot_for_extra(self, job: str, due: float, date: str) -> tuple[float, str | None]:
        """A plain start counts for the latest occurrence. For a job without times it is a new one."""
        return (self.latest(job) or (0, None)) if self.timed_head(job) else self.new_slot(job, due, date)

    def of(self, run: RunState) -> Occurrence | None:
        """The occurrence that a run counts for."""
        slot = slot_of(run)
        return self.get(run.job, slot) if slot else None

    def get(self, job: str, slot: Slot) -> Occurrence | None:
        """None if the job has no such occurrence, as while it was disabled."""
        line = self.line(job)
        unknown = list(takewhile(lambda each: (each.name, slot) not in self._found, line))
        found = self._found[line[len(unknown)].name, slot] if len(unknown) < len(line) else None
        for definition in reversed(unknown):
            own = self._own(definition, slot)
            followed = definition.job.followed
            found = self._as_follower(definition, followed, own, found) if followed and found else own
            if self._alone and found and found.lies_ahead(self.tx.now) and self._is_cancelled(found):
                found = found._replace(state=State.SKIPPED)
            self._found[definition.name, slot] = found
        return found

    def on_days(self, job: str, first: dt.date, last: dt.date) -> Iterator[Occurrence]:
        """Those with such a date, in order. It follows `load_days` for the same days."""
        slots = [sorted(self._loaded[name].runs) for name in self._recorders(job)]
        found: list[Iterator[Slot]] = [*map(iter, slots)]
        if head := self.timed_head(job):
            gaps = sorted(self._loaded[head.name].gaps or (), key=lambda gap: gap.for_due or 0)
            found.append(
                chain.from_iterable(self._passed(gap).on_days(_from(gap, first), last) for gap in gaps)
            )
            found.append(self._coming_on_days(head, first, last))
        return filter(None, (self.get(job, slot) for slot, _ in groupby(heapq.merge(*found))))

    def decided_by(self, run: RunState) -> Iterator[Occurrence]:
        """Those on which it has the last word so far: its own, and any that it has passed over."""
        slot = slot_of(run)
        if slot is None:
            return
        for each in self._passed(run).after(before_all_at(slot.due)) if run.passed_until else [slot]:
            found = self.get(run.job, each)
            if found is None or found.state == State.PLANNED:  # its job is gone, or it was started ahead
                last = deciding(
                    [run, *(one for one in self.runs_of(run.job, each) if one.ended or one.by_hand)]
                )
                found = Occurrence(run.job, each, state_of(last, self.tx.now), last)
            if found.run and found.run.id == run.id:
                yield found

    def last_runs(self, names: Sequence[str]) -> dict[str, RunState]:
        """For each job, the run that decides its latest occurrence that has got under way or failed."""
        begun = defaultdict(list)
        for run in occurrences.last_begun(self.tx, names, self.tx.now + _SAME_INSTANT):
            if run.fell_due or run.reason in FAILURES:
                begun[run.job].append(run)
        found = {}
        for name, own in begun.items():
            due = max(map(_last_due, own))
            found[name] = deciding([run for run in own if _last_due(run) == due])
        return found

    def changes(self, job: str) -> dict[tuple[str, str], NightChange]:
        """What has been decided for its coming nights, by date and member."""
        return self.load_changes([job]).get(job) or {}

    def held_from(self, job: str) -> str | None:
        """The first date that is held for it or for a job that it follows, or "" for whichever comes next."""
        line = self.line(job)
        unknown = list(takewhile(lambda each: each.name not in self._held_from, line))
        first = self._held_from[line[len(unknown)].name] if len(unknown) < len(line) else None
        # A follower's hold stays stored after a night in which it was not set going, and then holds nothing up.
        head = self.next_run(line[-1].name) if unknown else None
        coming = (head and head.for_date) or ""
        for each in reversed(unknown):
            changes, standing = self.changes(each.name).values(), self.next_run(each.name)
            dates = [one.date for one in changes if one.action == "hold" and not one.member]
            dates = [date for date in dates if date >= coming]
            dates += [standing.for_date or ""] if standing and standing.held else []
            dates += [] if first is None else [first]
            first = self._held_from[each.name] = min(dates, default=None)
        return first

    def load_changes(self, names: Sequence[str]) -> _Changes:
        """Read at once those that will be asked about."""
        if self._changes is None:
            self._changes = dict.fromkeys(system.read(self.tx).changed_jobs)
        if unread := [name for name in names if self._changes.get(name, {}) is None]:
            self._changes |= night_changes.in_force_for(self.tx, unread)
        return self._changes

    def _is_cancelled(self, coming: Occurrence) -> bool:
        change = self.changes(coming.job).get((coming.slot.date, ""))
        return bool(change and change.action == "cancel")

    def runs_of(self, job: str, slot: Slot) -> list[RunState]:
        if job in self._loaded and self._loaded[job].covers(slot):
            own = self._loaded[job].runs.get(slot, [])
        else:
            own = [run for run in self._runs.at(job, slot.due) if self._counts(run) and slot_of(run) == slot]
        gaps = (each for each in self._gap_at(job, slot) if slot_of(each) != slot)
        return own + [each for each in gaps if self._passed(each).has(slot)]

    def load(self, names: Sequence[str], first: float, last: float) -> None:
        """Read at once the runs that will be asked about."""
        self._loaded |= {
            name: _Loaded(lambda slot: first <= slot.due <= last, defaultdict(list)) for name in names
        }
        self._keep(occurrences.runs_between(self.tx, names, first, last))

    def load_jobs(self) -> dict[str, JobState]:
        """Read all jobs and their definitions at once."""
        if self._every is None:
            self._every = jobs.every(self.tx)
            self._jobs |= self._every
            definitions.fetch(self.tx, [job.definition for job in self._every.values()])
        return self._every

    def load_days(self, names: Sequence[str], first: dt.date, last: dt.date, most: int = 2**31 - 2) -> bool:
        """Read at once all that these jobs' days depend on. False if that is more than `most` runs."""
        if len(names) > _FEW:
            self.load_jobs()
        self._load_lines(names)
        names = sorted({each.name for name in names for each in self.line(name)})
        begin, end = first.isoformat(), last.isoformat()
        earliest = day_start(first, zone("UTC")) - _MOVED_BACK
        found, passing = occurrences.on_days_with_gaps(self.tx, names, begin, end, earliest, most + 1)
        if len(found) > most:
            return False
        self._standing.expect(names)
        gaps: dict[str, list[RunState]] = {name: [] for name in names}
        for gap in passing:
            gaps[gap.job].append(gap)
        for name in names:
            self._loaded[name] = _Loaded(
                lambda slot: begin <= slot.date <= end, defaultdict(list), gaps[name]
            )
        self._keep(found)
        if len(names) > _FEW:
            self.load_changes(names)
            self._load_followers(names)
        return True

    def _load_followers(self, names: Sequence[str]) -> None:
        """Find at once those that have taken all of their predecessor's events, as nearly all have."""
        last = events.last_of_jobs(self.tx, names)
        for name in names:
            need, standing = self.line(name)[0].job.followed, self.next_run(name)
            if (
                need
                and standing
                and last.get(awaited_job(need.job, need.when), math.inf) <= standing.event_cursor
            ):
                self._is_behind[name] = False

    def _counts(self, run: RunState) -> bool:
        return self._alone or not run.alone

    def _keep(self, found: Sequence[RunState]) -> None:
        for run in found:
            if self._counts(run) and (slot := slot_of(run)):
                self._loaded[run.job].runs[slot].append(run)

    def _coming_on_days(self, head: Definition, first: dt.date, last: dt.date) -> Iterator[Slot]:
        if standing := self.next_run(head.name):
            for schedule in self._coming(head):
                for slot in schedule.on_days(_from(standing, first), last):
                    self._scheduled.add((head.name, slot))
                    yield slot

    def _own(self, definition: Definition, slot: Slot) -> Occurrence | None:
        name, now = definition.name, self.tx.now
        standing = self.next_run(name)
        # A scheduled run that is yet to be made outranks any that was started ahead of it.
        is_later = standing and slot > (slot_of(standing) or slot)
        if is_later and (
            (name, slot) in self._scheduled or any(each.has(slot) for each in self._coming(definition))
        ):
            return Occurrence(name, slot, State.PLANNED if slot.due > now else State.WAITING, standing)
        if not (own := self.runs_of(name, slot)):
            return None
        run = deciding(own)
        return Occurrence(name, slot, state_of(run, now), run)

    def _as_follower(
        self, definition: Definition, need: After, own: Occurrence | None, above: Occurrence
    ) -> Occurrence | None:
        """A follower's run is made only when it is set going, so until then its predecessor's tells."""
        job, standing, cause = self.job(definition.name), self.next_run(definition.name), above.own_run
        if (own and own.state in OPEN) or not (job and standing) or job.disabled:
            return own
        derived = above._replace(job=definition.name)
        if above.state in OPEN and not (need.when == "started" and cause and cause.started):
            if own and cause and cause.alone:
                return own
            return derived._replace(state=State.WAITING) if above.state == State.ACTIVE else derived
        coming = cause and self._untaken_event(standing, need, cause)
        if coming and not job.dropped_until(coming):
            return derived._replace(state=State.WAITING, run=standing)
        if own or not above.run or (above.run.ended or self.tx.now) < definition.anchor:
            return own
        if above.state == State.FINISHED:
            return derived._replace(state=State.SKIPPED) if need.when == "failed" else None
        return derived if above.state in (State.MISSED, State.SKIPPED) else None

    def _untaken_event(self, standing: RunState, need: After, cause: RunState) -> int | None:
        ends, cursor = awaited_job(need.job, need.when), standing.event_cursor
        if standing.job not in self._is_behind:
            self._is_behind[standing.job] = bool(events.matching(self.tx, events.Search(ends, cursor)))
        return events.first_of_run(self.tx, ends, cursor, cause.id) if self._is_behind[standing.job] else None

    def job(self, name: str) -> JobState | None:
        if name not in self._jobs:
            self._load_lines([name])
        return self._jobs[name]

    def _load_lines(self, names: Sequence[str]) -> None:
        """The jobs, then those that they follow, and so on."""
        level = 0
        while names := sorted({name for name in names if name not in self._jobs}):
            if (level := level + 1) > _LEVELS and self.tx.mode == "read":
                self.load_jobs()
            found = jobs.named(self.tx, names) if self._every is None else self._every
            self._jobs |= {name: found.get(name) for name in names}
            read = definitions.of_jobs(self.tx, [found[name] for name in names if name in found])
            names = [need.job for each in read.values() if (need := each.job.followed)]

    def _recorders(self, job: str) -> set[str]:
        return {job, self.head(job).name} if self.job(job) else {job}

    def _coming(self, definition: Definition) -> list[Schedule]:
        start, standing = definition.job.start, self.next_run(definition.name)
        if not (start and start.timed and standing and standing.for_due):
            return []
        resumes = definition.resumes.due + 0.001 if standing.fell_due and definition.resumes else 0
        return [Schedule(definition, max(standing.for_due, resumes))]

    def _passed(self, gap: RunState) -> Schedule:
        assert gap.for_due
        assert gap.passed_until
        return Schedule(definitions.get(self.tx, gap.definition), gap.for_due, gap.passed_until)

    def _gap_at(self, job: str, slot: Slot) -> list[RunState]:
        """The run that has passed over the times around this one, if any has."""
        if (loaded := self._loaded.get(job)) and loaded.gaps is not None and loaded.covers(slot):
            return [
                each for each in loaded.gaps if (each.for_due or 0) <= slot.due <= (each.passed_until or 0)
            ]
        gap = next(self._gaps.since(job, slot.due), None)
        return [gap] if gap and gap.for_due and gap.for_due <= slot.due else []

    def _recorded_before(self, job: str, slot: Slot) -> Slot | None:
        earlier = self._slots.before(job, slot.due)
        return max((each for each in self._slots.at(job, slot.due) if each < slot), default=earlier)

    def _recorded_after(self, job: str, slot: Slot) -> Iterator[Slot]:
        return (each for each in self._slots.since(job, slot.due) if each > slot)

    def _passed_after(self, job: str, slot: Slot) -> Iterator[Slot]:
        for gap in self._gaps.since(job, slot.due):
            yield from self._passed(gap).after(slot)


class JobTimes:
    """One job's slots, as the rules for matching ask for them."""

    def __init__(self, plan: Plan, job: str, *, before_applied: bool = False) -> None:
        """With `before_applied`, a job's first due time has the one before it that its schedule would give."""
        self._plan, self._job, self._before_applied = plan, job, before_applied

    def before(self, slot: Slot) -> Slot | None:
        found = self._plan.before(self._job, slot)
        if not found and self._before_applied and (head := self._plan.timed_head(self._job)):
            return Schedule(head).before(slot)
        return found

    def after(self, slot: Slot) -> Iterator[Slot]:
        return self._plan.after(self._job, slot)


def _from(run: RunState, day: dt.date) -> dt.date:
    """No time that follows a run's own has an earlier date."""
    return max(day, dt.date.fromisoformat(run.for_date)) if run.for_date else day


def _last_due(run: RunState) -> float:
    return run.passed_until or run.for_due or 0
