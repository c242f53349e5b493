"""Which runs are past their retention, and needed by nothing.

A restart finds what it keeps through parents, lineage and edges. So runs that are tied in these ways form a
family, which stays until all of it can go. The run that decides an occurrence goes only with those that would
change its state by staying.
"""

from collections.abc import Iterator, Sequence
from math import inf

from nightrun.model.job import Definition
from nightrun.model.occurrence import Slot, after_all_at, before_all_at
from nightrun.model.start import After
from nightrun.model.state import RunState
from nightrun.readiness.plan import JobTimes, Plan
from nightrun.rules import occurrences as rules
from nightrun.rules import series
from nightrun.rules.occurrences import deciding
from nightrun.store.administration import clock
from nightrun.store.applied import jobs
from nightrun.store.maintenance import expiry
from nightrun.store.maintenance.expiry import RunOutline
from nightrun.store.reports import figures
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.work import definitions, runs
from nightrun.timing import durations

_PAGE = 500


class ExpiredRuns:
    """Goes through the history once, from the oldest end, with a transaction for each page."""

    def __init__(self, tx: Transaction, retention: float) -> None:
        """`retention` is for the jobs that set none."""
        self._now, self._retention = tx.now, retention
        self._clock = clock.read(tx)
        in_force = definitions.of_jobs(tx, jobs.every(tx).values())
        self._by_job = {name: self._kept_for(definition) for name, definition in in_force.items()}
        self._collected = figures.mark(tx)
        self._before = self._clock.ago(min([retention, *self._by_job.values()]), tx.now)
        self._kept = expiry.last_runs(tx) | {runs.newest(tx)}  # whose number would be used again
        self._needed = NeededOccurrences(tx)
        self._place: figures.Mark = (0, 0)
        self._ahead: set[int] = set()  # judged already, with a run of an earlier page

    def next_page(self, tx: Transaction) -> list[list[int]] | None:
        """Families, each with its parents before their children. None at the end."""
        page = expiry.ended_after(tx, self._place, self._before, _PAGE)
        if not page:
            return None
        self._place = page[-1].ended or 0, page[-1].id
        families = _families(tx, [run for run in page if run.id not in self._ahead and self._is_old(tx, run)])
        numbers = [run.id for family in families for run in family]
        self._ahead = (self._ahead | set(numbers)) - {run.id for run in page}
        in_use = expiry.in_use(tx, numbers)
        return [
            [run.id for run in sorted(family, key=lambda run: (run.parent or 0, run.id))]
            for family in families
            if all(self._is_old(tx, run) and not (self._is_kept(run) or run.id in in_use) for run in family)
        ]

    def _is_kept(self, run: RunOutline) -> bool:
        return run.id in self._kept or run in self._needed

    def _is_old(self, tx: Transaction, run: RunOutline) -> bool:
        if run.ended is None or (run.ended, run.id) > self._collected:
            return False
        retention = self._by_job.get(run.job.partition("/")[0])
        if retention is None and run.parent:  # it goes by the run that submitted it
            return True
        seconds = retention or self._kept_for(definitions.get(tx, run.definition))
        return run.ended < self._clock.ago(seconds, self._now)

    def _kept_for(self, definition: Definition) -> float:
        return durations.seconds(definition.job.retention) if definition.job.retention else self._retention


def _outranked(tx: Transaction, some: Sequence[RunOutline]) -> list[tuple[int, int]]:
    pairs = expiry.other_outcomes(tx, [run.id for run in some])
    found = {run.id: run for run in runs.load_listed(tx, list({number for pair in pairs for number in pair}))}
    return [(one, other) for one, other in pairs if deciding([found[one], found[other]]).id == one]


def _families(tx: Transaction, first: Sequence[RunOutline]) -> list[list[RunOutline]]:
    known = {run.id: run for run in first}
    tied: dict[int, list[int]] = {}
    new = list(first)
    while new:
        ties = expiry.ties(tx, [run.id for run in new]) + _outranked(tx, new)
        ties += [(run.id, other) for run in new for other in (run.parent, run.origin) if other]
        for one, other in ties:
            tied.setdefault(one, []).append(other)
            tied.setdefault(other, []).append(one)
        new = expiry.load(tx, list({other for _, other in ties} - known.keys()))
        known |= {run.id: run for run in new}
    families = []
    while known:
        family = [known.popitem()[1]]
        for run in family:  # it grows meanwhile
            family += [known.pop(other) for other in tied.get(run.id, ()) if other in known]
        families.append(family)
    return families


class NeededOccurrences:
    """It stays true after the transaction, since due times only move forward."""

    def __init__(self, tx: Transaction) -> None:
        # Runs with `--alone` are there for the job itself, and not for its successors.
        self._tx, self._plan, self._releasing = tx, Plan(tx), Plan(tx, releasing=True)
        self._from: dict[str, float] = {}  # by job, the due time from which all are needed
        in_force = definitions.of_jobs(tx, jobs.every(tx).values())
        self._runs = {run.id for run in self._plan.last_runs(list(in_force)).values()}
        dependent = {
            name: each for name, each in in_force.items() if each.job.predecessors or each.job.in_order
        }
        dues = {(name, tx.now) for name in dependent}  # also for one that is disabled today
        for run in runs.open_of(tx, list(dependent)):
            if not run.started and definitions.get(tx, run.definition).is_job:
                dues |= {(run.job, due) for due in self._dues(run, dependent[run.job])}
        for name, due in dues:
            self._need_for(dependent[name], due)

    def __contains__(self, run: RunOutline) -> bool:
        return run.id in self._runs or (run.passed_until or run.for_due or -1) >= self._from.get(run.job, inf)

    def _dues(self, run: RunState, definition: Definition) -> Iterator[float]:
        """The run's own, and those that a follower has yet to be set going for."""
        start = definition.job.start
        if run.standing and run.not_before and run.for_due and definition.job.when_missed != "all":
            # One that is held for long passes over all but its latest time.
            yield max(run.for_due, (self._plan.latest(run.job) or Slot(0, "")).due)
        elif run.for_due:
            yield run.for_due
        if run.standing and start and start.followed and (awaits := series.awaits(start)):
            if (start.predecessors[1:] or definition.job.in_order) and (slot := self._plan.latest(run.job)):
                yield slot.due
            for event in events.matching(self._tx, events.Search(awaits, run.event_cursor)):
                self._need_from(start.followed.job, event.due or event.time)
                yield event.due or event.time

    def _need_for(self, definition: Definition, due: float) -> None:
        name, needs = definition.name, definition.job.matched
        if needs or definition.job.in_order:
            self._need(self._plan, name, self._plan.before(name, before_all_at(due)))
        for need in needs:
            self._need_match(definition, need, due)

    def _need_match(self, definition: Definition, need: After, due: float) -> None:
        plan = self._releasing
        own, theirs = JobTimes(plan, definition.name, before_applied=True), JobTimes(plan, need.job)
        # Where none matches, a run that is started by hand counts for the latest.
        found = [theirs.before(after_all_at(due)), *rules.match(need, due, definition, own, theirs).slots[:1]]
        for slot in filter(None, found):
            self._need_from(need.job, slot.due)
        # What the job's previous due time took has a say in what this one takes.
        if previous := rules.previous_due(own, due):
            self._need(plan, need.job, theirs.before(after_all_at(previous)))

    def _need_from(self, job: str, due: float) -> None:
        for each in self._plan.line(job):
            self._from[each.name] = min(due, self._from.get(each.name, inf))

    def _need(self, plan: Plan, job: str, slot: Slot | None) -> None:
        if slot:
            self._runs |= {run.id for each in plan.line(job) for run in plan.runs_of(each.name, slot)}
