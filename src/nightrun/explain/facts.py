"""What `why` knows of the system, read at most once from one transaction."""

import datetime as dt
from functools import cached_property, partial
from zoneinfo import ZoneInfo

from nightrun.model.engine import EngineStep
from nightrun.model.event import Event
from nightrun.model.job import Definition
from nightrun.model.messages import Stream
from nightrun.model.state import InstanceRecord, RunState, System
from nightrun.readiness.awaited import find_event, search
from nightrun.readiness.by_sets import BySets
from nightrun.readiness.deadlocks import Deadlocks, find_deadlocks
from nightrun.readiness.plan import Plan
from nightrun.readiness.predecessors import Dependency, dependencies
from nightrun.rules import series
from nightrun.rules.modes import ModePlan
from nightrun.store.administration import audit, instances, system
from nightrun.store.applied import modes
from nightrun.store.database import Database
from nightrun.store.reports import figures
from nightrun.store.results import output
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events
from nightrun.store.work import definitions, engine_steps, runs
from nightrun.timing import wall_clock

_AUDIT_ENTRIES = 200
_FIRST_OF_LINE = 16


class Facts:
    def __init__(self, tx: Transaction, database: Database, zone: ZoneInfo) -> None:
        self.tx, self.now = tx, tx.now
        self._database, self._zone = database, zone
        self._raised: dict[int, Event | None] = {}
        self._dependencies: dict[int, list[Dependency]] = {}
        self._plan = Plan(tx, releasing=True)
        self._usual = BySets[tuple[str, int], float](partial(figures.usual_before, tx))
        self._last_runs = BySets[str, RunState](self._read_last_runs, _FIRST_OF_LINE)
        self._next_runs = BySets[str, RunState](self._read_next_runs, _FIRST_OF_LINE)

    @cached_property
    def system(self) -> System:
        return system.read(self.tx)

    @cached_property
    def modes(self) -> ModePlan:
        return modes.plan(self.tx, self._zone)

    @cached_property
    def instances(self) -> list[InstanceRecord]:
        return instances.every(self.tx)

    @cached_property
    def alive(self) -> list[InstanceRecord]:
        return self._database.living(self.instances, self.now)

    @cached_property
    def deadlocks(self) -> Deadlocks:
        return find_deadlocks(self.tx)

    def has_died(self, name: str | None) -> bool:
        """Whether that is certain without waiting for the instance's lease."""
        return all(self._database.has_died(instance) for instance in self.instances if instance.name == name)

    def answers(self, name: str | None) -> bool:
        return all(self._database.answers(instance) for instance in self.instances if instance.name == name)

    @cached_property
    def takers(self) -> list[InstanceRecord]:
        """The instances that take new runs."""
        return [instance for instance in self.alive if not (instance.stopping or instance.drained)]

    @cached_property
    def _in_process(self) -> list[RunState]:
        return runs.in_process(self.tx)

    def at_work(self, instance: InstanceRecord) -> list[RunState]:
        """The runs that hold its work processes, also under its predecessors."""
        names = {instance.name, *(each.name for each in self.instances if each.gave_way_to(instance))}
        return [run for run in self._in_process if run.process and run.instance in names]

    def on_engine(self, engine: str) -> list[RunState]:
        steps = engine_steps.going_on(self.tx, [run.id for run in self._in_process])
        return [run for run in self._in_process if run.id in steps and steps[run.id].engine == engine]

    def engine_step(self, run: RunState) -> EngineStep | None:
        return engine_steps.going_on(self.tx, [run.id]).get(run.id)

    def definition(self, run: RunState) -> Definition:
        return definitions.get(self.tx, run.definition)

    def raised(self, run: RunState) -> Event | None:
        """The event that the run waits for, if it has been raised."""
        if not self._awaits_event(run):
            return None
        if run.id not in self._raised:
            self._raised[run.id] = find_event(self.tx, run, self.definition(run))[0]
        return self._raised[run.id]

    def _awaits_event(self, run: RunState) -> bool:
        return bool(run.awaits) and not series.awaits_occurrences(run, self.definition(run))

    def dependencies(self, run: RunState) -> list[Dependency]:
        """The occurrences that it has to wait for, as they stand now."""
        definition = self.definition(run)
        if run.id not in self._dependencies:
            depends = run.due and series.awaits_occurrences(run, definition)
            self._dependencies[run.id] = found = (
                dependencies(self.tx, run, definition, self._plan) if depends else []
            )
            awaited = (each.occurrence.run for each in found if each.occurrence)
            self.expect([each for each in awaited if each and each.ended is None])
        return self._dependencies[run.id]

    def expect(self, coming: list[RunState]) -> None:
        """These runs will be asked about, so what is read for one of them is read for all."""
        definitions.fetch(self.tx, [run.definition for run in coming])
        self._usual.expect((run.job, run.id) for run in coming)
        self._plan.expect(need.job for run in coming for need in self.definition(run).job.matched)

    def last_run(self, job: str) -> RunState | None:
        """Whoever asks goes on up the job's line, so that is read along."""
        if job not in self._last_runs.known:
            line = [each.name for each in self._plan.line(job)]
            self._last_runs.expect(line)
            self._next_runs.expect(line)
        return self._last_runs.get(job)

    def next_run(self, job: str) -> RunState | None:
        return self._next_runs.get(job)

    def _read_last_runs(self, names: list[str]) -> dict[str, RunState]:
        return Plan(self.tx).last_runs(names)

    def _read_next_runs(self, names: list[str]) -> dict[str, RunState]:
        found = runs.standing(self.tx, names)
        self.expect(list(found.values()))
        waiting = [run for run in found.values() if self._awaits_event(run)]
        raises = events.matching_each(
            self.tx, [search(run, self.definition(run), run.event_cursor) for run in waiting]
        )
        self._raised |= {run.id: None for run, some in zip(waiting, raises, strict=True) if not some}
        return found

    def usual_duration(self, run: RunState) -> float | None:
        return self._usual.get((run.job, run.id))

    def tails(self, run: RunState, count: int, *streams: Stream) -> list[list[str]]:
        return output.last_lines(self.tx, run.id, streams, count)

    def last_action(self, action: str, subject: RunState | str) -> tuple[float, str, str | None] | None:
        """When, by whom and why, unless it is long ago."""
        run = None if isinstance(subject, str) else subject.id
        for time, user, done, done_to, reason in audit.recent(self.tx, _AUDIT_ENTRIES, run):
            if done == action and (run or done_to == subject):
                return time, user, reason
        return None

    def moment(self, instant: float) -> dt.datetime:
        return wall_clock.local(instant, self._zone)
