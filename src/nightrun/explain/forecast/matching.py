"""Which occurrences a coming start waits for. Coming times are worked out in memory, so a long period stays quick."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from nightrun.model.calendar import NotCovered
from nightrun.model.job import Definition
from nightrun.model.occurrence import Slot, after_all_at, slot_of
from nightrun.model.run import Status
from nightrun.model.start import After
from nightrun.model.state import RunState
from nightrun.readiness.plan import JobTimes, Plan
from nightrun.rules.occurrences import Schedule, match
from nightrun.store.work import runs

_STEPS = 32  # further than this, it is quicker to ask the schedule anew


class Matching:
    def __init__(self, plan: Plan, standing: dict[str, RunState | None]) -> None:
        """`standing` has the next runs that are known already."""
        self._plan, self._standing = plan, standing
        self._heads: dict[str, Definition | None] = {}
        self._times: dict[tuple[str, bool], _Times] = {}

    def next_run(self, job: str) -> RunState | None:
        if job not in self._standing:
            self._standing[job] = runs.standing(self._plan.tx, [job]).get(job)
        return self._standing[job]

    def head(self, job: str) -> Definition | None:
        """The definition whose due times the job has."""
        if job not in self._heads:
            self._heads[job] = self._plan.timed_head(job)
        return self._heads[job]

    def first_coming(self, job: str) -> Slot | None:
        head = self.head(job)
        standing = head and self.next_run(head.name)
        return slot_of(standing) if standing else None

    def slots(self, job: Definition, need: After, due: float) -> list[Slot] | None:
        """None if that cannot be told ahead, as for a predecessor that an event starts."""
        if self.head(job.name) and self.head(need.job):
            with suppress(NotCovered):
                return match(need, due, job, self._of(job.name, True), self._of(need.job, False)).slots
        return None

    def _of(self, job: str, is_own: bool) -> "_Times":
        if (job, is_own) not in self._times:
            head, first = self.head(job), self.first_coming(job)
            disabled = not all(self._is_enabled(each.name) for each in self._plan.line(job))
            self._times[job, is_own] = _Times(
                JobTimes(self._plan, job, before_applied=is_own),
                _Coming(Schedule(head, first.due)) if head and first and not disabled else None,
                first if first and not disabled else after_all_at(self._plan.tx.now),
            )
        return self._times[job, is_own]

    def _is_enabled(self, job: str) -> bool:
        standing = self.next_run(job)
        return not standing or standing.status != Status.SCHEDULED or bool(standing.held)


class _Times:
    """As the plan has them up to a first coming slot, and as the schedule gives them from there on."""

    def __init__(self, recorded: JobTimes, coming: "_Coming | None", first: Slot) -> None:
        self._recorded, self._coming, self._first = recorded, coming, first
        self._earlier: dict[Slot, Slot | None] = {}

    def before(self, slot: Slot) -> Slot | None:
        if self._coming and slot > self._first and (found := self._coming.before(slot)):
            return found
        slot = min(slot, self._first)
        if slot not in self._earlier:
            self._earlier[slot] = self._recorded.before(slot)
        return self._earlier[slot]

    def after(self, slot: Slot) -> Iterator[Slot]:
        if slot < self._first:
            return self._recorded.after(slot)
        return self._coming.after(slot) if self._coming else iter(())


class _Coming:
    """A schedule that keeps a stretch of its slots, since one start after another asks for nearly the same ones."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._slots: list[Slot] = []
        self._rest: Iterator[Slot] = iter(())

    def before(self, slot: Slot) -> Slot | None:
        if self._reaches(slot):
            return self._slots[bisect_left(self._slots, slot) - 1]
        found = self._schedule.before(slot)
        if found and not (self._slots and found <= self._slots[-1]):
            self._slots, self._rest = [found], self._schedule.after(found)
        return found

    def after(self, slot: Slot) -> Iterator[Slot]:
        if not self._reaches(slot):
            self.before(slot)
        while self._reaches(slot):
            slot = self._slots[bisect_right(self._slots, slot)]
            yield slot
        yield from self._schedule.after(slot)

    def _reaches(self, slot: Slot) -> bool:
        """Whether the stretch has a slot on either side of this one, once it has grown a little."""
        if self._slots and self._slots[-1] <= slot:
            for each in islice(self._rest, _STEPS):
                self._slots.append(each)
                if each > slot:
                    break
        return bool(self._slots) and self._slots[0] < slot < self._slots[-1]
