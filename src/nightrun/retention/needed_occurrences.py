"""Which occurrences a waiting or coming run has yet to look at, however old they are."""

from collections.abc import Iterator
from math import inf

from nightrun.model.job import Definition
from nightrun.model.occurrence import Slot, after_all_at, before_all_at
from nightrun.model.start import After
from nightrun.model.state import RunState
from nightrun.readiness.plan import JobTimes, Plan
from nightrun.rules import occurrences as rules
from nightrun.rules import series
from nightrun.store.applied import jobs
from nightrun.store.maintenance.expiry import Kin
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.work import definitions, runs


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

    def __contains__(self, run: Kin) -> bool:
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
            for event in events.matching(self._tx, awaits, run.event_cursor):
                self._need_from(start.followed.job, event.due or event.time)
                yield event.due or event.time

    def _need_for(self, definition: Definition, due: float) -> None:
        start, name = definition.job.start, definition.name
        needs = start.predecessors[not start.timed :] if start else []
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
