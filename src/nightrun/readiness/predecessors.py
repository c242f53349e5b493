"""Which occurrences a job's run waits for, by `after` and `in_order`, and what their states mean for it."""

import math
from enum import Enum, auto
from typing import NamedTuple

from msgspec.json import decode

from nightrun.model import limits
from nightrun.model.event import Event
from nightrun.model.job import Definition
from nightrun.model.occurrence import OPEN, Occurrence, Slot, State, after_all_at, slot_of
from nightrun.model.run import Reason
from nightrun.model.start import After
from nightrun.model.state import RunState
from nightrun.readiness.plan import JobTimes, Plan
from nightrun.rules import occurrences as rules
from nightrun.rules import outcome, series
from nightrun.store.transaction import Transaction
from nightrun.store.work import backfills, definitions, occurrences, runs

_LATEST_RUNS = 100


class Verdict(Enum):
    """The gravest comes first."""

    TOO_MANY = auto()
    FAILED = auto()
    SKIPPED = auto()
    NOT_DUE = auto()
    WAIT = auto()
    MET = auto()


class Dependency(NamedTuple):
    need: After  # for `in_order`, it names the run's own job
    verdict: Verdict
    occurrence: Occurrence | None = None  # the one that the verdict rests on
    passed_over: tuple[RunState, ...] = ()  # the missed runs for which a later one stood in


def dependencies(
    tx: Transaction, run: RunState, definition: Definition, plan: Plan | None = None
) -> list[Dependency]:
    """In the order written, and `in_order` last. The run has its due time. `plan` is a releasing one."""
    plan, waived = plan or Plan(tx, releasing=True), run.by_hand and not run.origin
    needs = [] if waived else definition.job.matched
    if needs:
        plan.expect([run.job, *(need.job for need in needs)])
    found = [_Need(plan, run, definition, need).judge() for need in needs]
    if needs and (skipping := _skipping_leader(tx, run, definition)):
        found.insert(0, skipping)
    if definition.job.in_order and (slot := slot_of(run)):
        found.append(_previous_occurrence(Plan(tx), run.job, slot))
    return found


def matched(plan: Plan, run: RunState, definition: Definition, need: After) -> list[Occurrence]:
    """The occurrences that one entry of `after` stands for, oldest first."""
    judging = _Need(plan, run, definition, need)
    found = judging.judge().occurrence
    return (judging.several or [found]) if found else []


def gravest(found: list[Dependency]) -> Dependency | None:
    """A skip by a condition waits for the rest, since a join further down must not go past their failure."""
    worst = min(found, key=lambda each: each.verdict.value, default=None)
    if all(is_by_condition(each.occurrence) for each in found if each.verdict == Verdict.SKIPPED):
        waiting = (each for each in found if each.verdict == Verdict.WAIT)
        return next(waiting, worst) if worst and worst.verdict == Verdict.SKIPPED else worst
    return worst


def is_by_condition(skipping: Occurrence | None) -> bool:
    """Whether a skip that comes from this occurrence, or from the lack of one, has no withdrawal behind it."""
    return skipping is None or bool(
        skipping.run and skipping.run.ended and outcome.is_by_condition(skipping.run)
    )


def _skipping_leader(tx: Transaction, run: RunState, definition: Definition) -> Dependency | None:
    """The predecessor with which the run fell due, if the way that it ended makes the run needless."""
    need, event = definition.job.followed, decode(run.event, type=Event) if run.event else None
    ending = need and event and outcome.follower_ending(event, need.when)
    if not (need and event and ending and ending[0] == Reason.SKIPPED):
        return None
    cause = runs.get(tx, event.run or 0)
    slot = Slot(run.due or 0, run.date or "")
    found = Occurrence(need.job, slot, rules.state_of(cause, tx.now), cause) if cause else None
    return Dependency(need, Verdict.SKIPPED, found)


def _previous_occurrence(plan: Plan, job: str, slot: Slot) -> Dependency:
    earlier = plan.before(job, slot)
    found = plan.get(job, earlier) if earlier else None
    if not (found and found.state not in (State.FINISHED, State.SKIPPED)):
        behind = backfills.one_before(plan.tx, job, slot.due)
        found = plan.of(behind) if behind else None
    return Dependency(After(job=job), Verdict.WAIT if found else Verdict.MET, found)


class _Need:
    def __init__(self, plan: Plan, run: RunState, definition: Definition, need: After) -> None:
        assert run.due
        self._plan, self._run, self._definition, self._need = plan, run, definition, need
        self._due = run.for_due or run.due
        self._own = JobTimes(plan, run.job, before_applied=True)
        self._start = start = definition.job.start
        assert start
        self._oldest_end = series.since_before(start, self._due)
        self._passed_over: list[RunState] = []
        self.several: list[Occurrence] = []  # if the verdict rests on more than one

    def judge(self) -> Dependency:
        return self._judge()._replace(passed_over=tuple(self._passed_over))

    def _judge(self) -> Dependency:
        plan, need = self._plan, self._need
        if not (need.match or plan.timed_head(need.job)):
            return self._of(newest) if (newest := self._newest()) else self._not_due()
        slots = rules.match(need, self._due, self._definition, self._own, JobTimes(plan, need.job)).slots
        if len(slots) > limits.MATCHED_OCCURRENCES:
            return Dependency(need, Verdict.TOO_MANY)
        if slots[1:]:
            plan.load([each.name for each in plan.line(need.job)], slots[0].due, slots[-1].due)
        taken = list(filter(None, map(self._taken, slots)))
        if taken and self._start and self._start.since and self._is_too_old(taken[-1]):
            return self._not_due(self._later_run(taken[-1].slot.due, by_hand=False))
        found = [self._of(each) for each in taken]
        self.several = [*{each.slot: each for each in taken}.values()] if taken[1:] else []
        # Of several, one that was skipped takes nothing away from the rest.
        rest = [each for each in found if each.verdict != Verdict.SKIPPED]
        withdrawn = [each for each in found if not is_by_condition(each.occurrence)]
        return gravest((rest or withdrawn or found)[::-1]) or self._not_due(self._started_by_hand())

    def _taken(self, slot: Slot) -> Occurrence | None:
        """For a time that was passed over under `missed: once`, the later one that stood in for it."""
        found = self._plan.get(self._need.job, slot)
        while found and (gap := found.run) and found.state == State.MISSED and gap.passed_until:
            if not series.has_stand_in(gap, definitions.get(self._plan.tx, gap.definition)):
                break
            if not (stand_in := self._stand_in(gap.passed_until, gap.ended or 0)):
                break
            self._passed_over.append(gap)
            found = stand_in
        return found

    def _stand_in(self, passed_until: float, noticed: float) -> Occurrence | None:
        """Of the times that had passed by then, one that was cancelled or bypassed stands in for no other."""
        found = None
        for slot in self._plan.after(self._need.job, after_all_at(passed_until)):
            if found and slot.due > noticed:
                break
            found = self._plan.get(self._need.job, slot)
            is_withdrawn = found and found.state == State.SKIPPED and not is_by_condition(found)
            if not (found and (is_withdrawn or (found.own_run and found.own_run.bypassed))):
                break
        return found

    def _of(self, found: Occurrence) -> Dependency:
        when, own = self._need.when, found.own_run
        if when == "started" and own and own.started:
            verdict = Verdict.MET
        elif found.state == State.SKIPPED:
            goes_on = when in ("not_failed", "ended") and is_by_condition(found)
            verdict = Verdict.MET if goes_on else Verdict.SKIPPED
        elif found.state in OPEN:
            verdict = Verdict.WAIT
        elif found.state == State.FINISHED:
            verdict = Verdict.SKIPPED if when == "failed" else Verdict.MET
        else:
            verdict = Verdict.MET if when in ("failed", "ended") else Verdict.FAILED
        return Dependency(self._need, verdict, found)

    def _not_due(self, instead: Occurrence | None = None) -> Dependency:
        """Someone who restarts the run has seen that there is nothing to wait for."""
        if self._need.if_not_due == "skip" and not self._run.by_hand:
            return Dependency(self._need, Verdict.SKIPPED)
        if self._need.if_not_due == "run" or self._run.by_hand:
            return Dependency(self._need, Verdict.MET)
        found = instead and self._of(instead)
        return (
            found
            if found and found.verdict == Verdict.MET
            else Dependency(self._need, Verdict.NOT_DUE, instead)
        )

    def _is_too_old(self, found: Occurrence) -> bool:
        return found.state not in OPEN and bool(found.run and (found.run.ended or 0) < self._oldest_end)

    def _started_by_hand(self) -> Occurrence | None:
        latest = self._plan.before(self._need.job, after_all_at(self._due))
        return self._later_run(latest.due if latest else 0, by_hand=True)

    def _later_run(self, since_due: float, *, by_hand: bool) -> Occurrence | None:
        """What the newest run amounts to by itself, of those for this due time or one that has come since."""
        tx, job = self._plan.tx, self._need.job
        previous = rules.previous_due(self._own, self._due) or self._definition.anchor
        found = [
            run
            for run in occurrences.latest_runs(tx, job, since_due, tx.now, _LATEST_RUNS)
            if run.fell_due and not run.alone
            if (
                run.fell_due >= previous and _is_asked_for(run)
                if by_hand
                else (run.ended or math.inf) >= self._oldest_end
            )
        ]
        if not found:
            return None
        run = rules.deciding(found)
        slot = slot_of(run) or Slot(run.due or 0, run.date or "")
        return Occurrence(job, slot, rules.state_of(run, tx.now), run)

    def _newest(self) -> Occurrence | None:
        """Of a predecessor without times. A start for a day long past says nothing of tonight."""
        plan, job = self._plan, self._need.job
        slot = plan.latest(job)
        found = slot and plan.get(job, slot)
        if not (slot and found) or self._is_too_old(found):
            return None
        if found.state == State.SKIPPED and not (found.run and found.run.unneeded):
            return None
        first = min(plan.runs_of(plan.head(job).name, slot), key=lambda run: run.id, default=None)
        is_dated = first and first.by_hand and slot.due < min(first.created, self._oldest_end)
        return None if is_dated else found


def _is_asked_for(run: RunState) -> bool:
    """Started by hand, or set going by a run that was."""
    return bool(run.by_hand or run.repeats or run.due != run.for_due)


def ending_for(found: Dependency) -> tuple[Reason, str] | None:
    """Why the run is cancelled, if it is."""
    job, occurrence = found.need.job, found.occurrence
    if found.verdict == Verdict.TOO_MANY:
        return (
            Reason.ERROR,
            f"'match: all' found more than {limits.MATCHED_OCCURRENCES:,} occurrences of '{job}'.",
        )
    if found.verdict not in (Verdict.FAILED, Verdict.SKIPPED):
        return None
    if not (occurrence and occurrence.run):
        return Reason.SKIPPED, f"Job '{job}' was not due, and 'if_not_due: skip' is written."
    if occurrence.state == State.SKIPPED:
        return Reason.SKIPPED, f"It follows '{job}' of {occurrence.slot.date}, which was skipped."
    reason = Reason.PREDECESSOR if found.verdict == Verdict.FAILED else Reason.SKIPPED
    return reason, outcome.needed(occurrence.run.id, occurrence.run.job, found.need.when)
