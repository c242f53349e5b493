"""Random operations against the real lifecycle and store. Only the work processes are left out."""

import json
import os
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness import System, claim
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from msgspec import structs

from nightrun.client.local import Client
from nightrun.instance.membership import Membership
from nightrun.lifecycle.advance import BATCH, advance
from nightrun.lifecycle.claim import assignment
from nightrun.lifecycle.leases import reap
from nightrun.lifecycle.record import record
from nightrun.model.errors import BadInput, Refused
from nightrun.model.messages import Report
from nightrun.model.run import WAITING, Reason
from nightrun.model.state import IN_PROCESS
from nightrun.operations.as_run import RunCall
from nightrun.operations.call import Parent
from nightrun.rules import blockers, outcome
from nightrun.rules.locks import HOLDING
from nightrun.store.administration import instances, presence, system
from nightrun.store.applied import jobs
from nightrun.store.loaded_runs import StoredRun
from nightrun.store.reports import history
from nightrun.store.work import definitions, edges, queue, runs

LEGAL = {
    "scheduled": {"released", "cancelled"},
    "released": {"scheduled", "ready", "cancelled"},
    # Back to released when its job is applied anew or its window closes; finished when a restart has no step left.
    "ready": {"scheduled", "released", "active", "finished", "cancelled"},
    "active": {"released", "finished", "cancelled"},
}
GROUPS = {"one": [], "two": ["batch"]}
JOBS = ("a", "b", "c")
WHEN = ("finished", "failed", "ended", "started")

one_of = st.sampled_from
picks = st.integers(0, 30)
classes = one_of("CAB")
targets = one_of([None, None, None, "two", "group:batch"])
locks = one_of([{}, {"ledger": 1}, {"pool": 1}, {"pool": 2}, {"ledger": 1, "pool": 2}])
outcomes = one_of([None, None, Reason.ERROR, Reason.ERROR, Reason.LOST, Reason.KILLED, Reason.TIMEOUT])


limits = one_of([{}, {}, {}, {"window": "12:15-12:45"}, {"window": "12:30-12:10"}, {"start_within": "7m"}])
STEP = {"shell": "true"}


def given(keys):
    return {key: value for key, value in keys.items() if value}


@st.composite
def members(draw, names="xyz", nests=True):
    """Each comes after some of those before it."""
    made = {}
    for name in names:
        earlier = draw(st.lists(one_of(list(made)), unique=True)) if made else []
        after = [{"job": job, "when": draw(one_of(["finished", *WHEN]))} for job in earlier]
        event = draw(one_of([None, None, None, "GO"]))
        work = {"members": draw(members("pq", False))} if nests and draw(picks) % 4 == 3 else STEP
        start = given({"after": after, "event": event, **draw(limits)})
        # Only ever this lock, so that no two chains can wait for each other.
        keys = {
            "start": start,
            "locks": draw(one_of([[], ["ledger"]])),
            "retry": draw(one_of([None, {"times": 1}])),
        }
        made[name] = work | given(keys)
    return made


def job_bodies(name):
    starts = [{"every": "10m"}, {"event": "GO"}, None, {"every": "10m", "event": "GO"}]
    starts += [{"event": {"name": "GO", "param": "x"}}, {"at": "2027-03-01 12:20"}]
    for earlier in JOBS[: JOBS.index(name)]:
        starts += [{"after": {"job": earlier, "when": when}} for when in WHEN]
        starts += [{"every": "10m", "after": earlier}]
    keys = {
        "start": st.builds(lambda start, limit: start and start | limit, one_of(starts), limits),
        "deadline": one_of([None, "12m"]),
        "class": classes,
        "target": targets,
        "locks": locks,
        "overlap": one_of(["queue", "skip", "allow"]),
        "missed": one_of(["once", "skip", "all"]),
        "retry": one_of([None, {"times": 1}, {"times": 2, "delay": "5m"}]),
        "timeout": one_of([None, "5m"]),
    }
    work = one_of([{"steps": [STEP]}, {"steps": [STEP] * 2}]) | st.fixed_dictionaries({"members": members()})

    def body(job, work):
        is_timed = {"every", "at"} & set(job["start"] or ())
        return given(job | work | ({} if is_timed else {"missed": None}))

    return st.builds(body, st.fixed_dictionaries(keys), work)


class Scheduler(RuleBasedStateMachine):
    def __init__(self, folder, changes):
        super().__init__()
        self.system = System(Path(tempfile.mkdtemp(dir=folder)))
        self.client, self.database = self.system.client, self.system.database
        self.jobs, self.members, self.ended = {}, {}, {}
        self.capacities, self.used = {"ledger": 1, "pool": 3}, Counter()
        self.changes = changes

    def teardown(self):
        for _, lock in self.members.values():
            os.close(lock)
        self.system.close()

    def runs(self, *statuses):
        with self.database.transaction("read") as tx:
            return [
                run for run in runs.select(tx, "TRUE ORDER BY id") if not statuses or run.status in statuses
            ]

    def pick(self, pick, *statuses):
        found = self.runs(*statuses)
        return [found[-1 - pick % len(found)]] if found else []

    def at_work(self, pick):
        found = [run for run in self.runs("active") if run.queue == IN_PROCESS]
        return [found[-1 - pick % len(found)]] if found else []

    # What users do

    @initialize(bodies=st.tuples(*map(job_bodies, JOBS)), both=st.booleans())
    def set_up(self, bodies, both):
        self.apply(dict(zip(JOBS, bodies, strict=True)))
        for name in list(GROUPS)[: 1 + both]:
            self.serve(name)

    @rule(changed=one_of(JOBS).flatmap(lambda name: st.fixed_dictionaries({name: job_bodies(name)})))
    def apply(self, changed):
        self.jobs |= changed
        self.system.apply(json.dumps({"locks": self.capacities, "jobs": self.jobs}))

    @rule(ledger=st.integers(1, 2), pool=st.integers(2, 4))
    def change_capacities(self, **capacities):
        self.capacities = capacities
        self.apply({})

    @rule(
        count=st.integers(1, 3),
        job_class=classes,
        where=targets,
        locks=locks,
        retry=st.integers(0, 1),
        at=one_of([None, None, "+7m"]),
        event=one_of([None, None, None, "GO"]),
        after=st.lists(picks, max_size=2),
    )
    def submit(self, count, after, where, **options):
        numbers = [run.id for pick in after for run in self.pick(pick)]
        for _ in range(count):
            self.client.submit(run=["true"], after=numbers, target=where, **options)

    @rule(pick=picks, count=st.integers(1, 2), locks=one_of([[], ["ledger"]]))
    def submit_children(self, pick, count, locks):
        for run in self.at_work(pick):
            with self.database.transaction("read") as tx:
                call = RunCall(
                    self.database, self.system.home, assignment(tx, run), "UTC", Parent(run.id, {}, None)
                )
            for _ in range(count):
                self.refusable(Client(call).submit, run=["true"], locks=locks)

    @rule(job=one_of(JOBS), alone=st.booleans())
    def start(self, job, alone):
        with suppress(Refused):
            self.client.start(job, alone=alone)

    @rule(action=one_of(["hold", "release", "cancel", "kill"]), pick=picks)
    def control(self, action, pick):
        for run in self.pick(pick, *WAITING, "active"):
            self.refusable(getattr(self.client, action), run.id)

    @rule(pick=picks)
    def release_now(self, pick):
        for run in self.pick(pick, *WAITING):
            self.refusable(self.client.release, run.id, now=True)

    @rule(
        how=one_of(
            [("restart", {}), ("restart", {"skip": [1]}), ("restart", {"skip": ["x"]}), ("repeat", {})]
        ),
        pick=picks,
    )
    def run_again(self, how, pick):
        for run in self.pick(pick, "cancelled", *["finished"] * (how[0] == "repeat")):
            self.refusable(getattr(self.client, how[0]), run.id, **how[1])

    def refusable(self, operation, *args, **options):
        before = self.runs()
        refusals = (Refused, BadInput) if "skip" in options else Refused  # it may have no such step or member
        try:
            operation(*args, **options)
        except refusals:
            assert self.runs() == before

    @rule(action=one_of(["enable", "disable"]), job=one_of(JOBS))
    def switch_job(self, action, job):
        getattr(self.client, action)(job)

    @rule(
        change=one_of(
            [
                ("resume",),
                ("resume",),
                ("pause",),
                *(("config_set", "work_processes", number) for number in (2, 3)),
                *(("config_set", "reserved_for_a", number) for number in (0, 1)),
                *(("config_set", "scheduler_interval", value) for value in ("0", "2m")),
                *[("config_unset", "scheduler_interval")] * 2,
            ]
        )
    )
    def switch_system(self, change):
        getattr(self.client, change[0])(*change[1:])

    @rule(param=one_of([None, "x"]))
    def raise_event(self, param):
        self.client.raise_event("GO", param)

    @rule(pick=picks)
    def follow_advice(self, pick):
        """What `why` advises about a run's own condition is never refused, and clears that cause."""
        for run in self.pick(pick, *WAITING):
            for found in self.client.why(run.id).causes[:1]:
                match (found.command or "").split()[1:]:
                    case ["release", *options, number]:
                        self.client.release(number, now=options == ["--now"])
                    case ["event", "raise", *words]:
                        self.client.raise_event(*words)
                    case ["enable" | "resume" as action, *words]:
                        getattr(self.client, action)(*words)
                    case _:
                        return
                assert found.cause not in [each.cause for each in self.client.why(run.id).causes]

    # What instances and the clock do

    @rule(name=one_of(list(GROUPS)), fate=one_of(["die", "leave", "drain", "undo drain"]))
    def serve(self, name, fate=None):
        if name not in self.members:
            lock = presence.hold(self.database.instance_folder, name, 0)
            own = structs.replace(self.system.home.settings, work_processes=2)
            self.members[name] = Membership(self.database, name, GROUPS[name], own), lock
            self.members[name][0].join()
        elif fate.endswith("drain"):
            self.client.drain(name, undo=fate != "drain")
        else:
            member, lock = self.members.pop(name)
            if fate == "leave":
                member.leave()
            os.close(lock)

    @rule(minutes=one_of([1, 5, 10, 10, 25]))
    def time_passes(self, minutes):
        self.system.clock.advance(minutes=minutes)
        self.turn()

    @rule(results=st.lists(st.tuples(picks, outcomes), min_size=1, max_size=3))
    def steps_end(self, results):
        chosen = {run.id: (run, reason) for pick, reason in results for run in self.at_work(pick)}
        self.report([(run, reason) for run, reason in chosen.values() if run.instance in self.members])
        self.turn()

    def report(self, results):
        reports = [Report(run.id, reason, reason and "It went wrong.") for run, reason in results]
        claims = {run.id: run.claim for run, _ in results}
        with self.database.transaction("write") as tx:
            record(tx, reports, claims)
            # A report that comes a second time is fenced off.
            once = runs.load(tx, list(claims))
            record(tx, reports, claims)
            assert runs.load(tx, list(claims)) == once

    @rule()
    def turn(self):
        """As the dispatchers do, but between the rules and the claims, ask `why` of every waiting run."""
        members = [self.members[name][0] for name in sorted(self.members)]
        if members:
            self.advance(members)
        answers = [self.client.why(run.id) for run in self.runs(*WAITING)]
        started = set()
        with self.database.transaction("write") as tx:
            for member in members:
                own, at_work = member.record, runs.in_process(tx, member.record.name)
                free = sorted(set(range(1, own.work_processes + 1)) - {run.process for run in at_work})
                if member.takes_runs and (idle := free[: max(own.work_processes - len(at_work), 0)]):
                    for run in claim(tx, own, idle, {}):
                        started.add(run.id)
                        if run.claim == 1:
                            assert not blockers.shut_window(run, definitions.get(tx, run.definition), tx.now)
                            assert run.start_by is None or run.start_by > tx.now
        for answer in answers:
            assert (not answer.causes) == (answer.id in started), answer.text

    def advance(self, members):
        with self.database.transaction("write") as tx:
            for instance in instances.every(tx):
                if instance.name not in self.members:
                    reap(tx, instance)
            for member in members:
                member.refresh(tx, may_rejoin=False)
            passes = 0
            while woken := queue.woken(tx, BATCH):
                advance(tx, woken)
                passes += 1
                assert passes < 1000, "the rules never come to rest"
            # Nothing is stranded: a look at every released run moves none, so no wake-up was lost.
            released = runs.select(tx, "status = 'released'")
            moved = []

            def look_and_undo():
                advance(tx, released)
                moved.extend(structs.replace(run) for run in released if run.status != "released")
                raise InterruptedError

            assert isinstance(tx.attempt(look_and_undo), InterruptedError)
            # One that an older run of its job has since passed in line is skipped only if it is looked at.
            assert [run for run in moved if "'overlap: skip'" not in (run.message or "")] == []

    @rule()
    def everything_that_is_due_gets_done(self):
        self.client.resume()
        self.client.config_unset("scheduler_interval")
        for name in GROUPS:
            self.serve(name, "undo drain")
        for _ in range(1000):
            self.turn()
            if active := [run for run in self.runs("active") if run.queue == IN_PROCESS]:
                self.report([(run, None) for run in active])
            elif waiting := [run for run in self.runs(*WAITING) if self.needs_a_push(run)]:
                self.client.release(waiting[0].id, now=True)
            else:
                break
        assert [run for run in self.runs("released", "ready", "active") if run.fell_due or run.parent] == []

    def needs_a_push(self, run):
        """It waits for a retry or its window, or keeps its parent waiting by a hold or for an event."""
        if run.parent and (run.held or run.awaits):
            return True
        with self.database.transaction("read") as tx:
            shut = blockers.shut_window(run, definitions.get(tx, run.definition), tx.now)
        return run.status == "released" and run.fell_due and (run.not_before or shut)

    # What always holds

    @invariant()
    def status_changes_are_legal_and_ends_are_final(self):
        for number, old, new in self.changes:
            assert new in LEGAL.get(old, ()), f"run {number} went from {old} to {new}"
        self.changes.clear()
        for run in self.runs():
            assert (run.ended is not None) == (run.status in ("finished", "cancelled"))
            assert (run.reason is not None) == (run.status == "cancelled")
            assert not (run.held and run.status in ("released", "ready", "active"))
            # A later run may come to wait for it, and a wake-up that finds it ended is dropped.
            run = structs.replace(run, followed=None, wake_at=None)
            if run.ended is not None or run.id in self.ended:
                assert self.ended.setdefault(run.id, run) == run

    @invariant()
    def no_lock_is_over_its_capacity_and_no_job_overlaps(self):
        used = Counter()
        holding = self.runs("ready", "active")
        with self.database.transaction("read") as tx:
            # A run that waits for a retry keeps its locks.
            holding += runs.select(
                tx, "status = 'released' AND id IN (SELECT run FROM lock_requests WHERE rank = ?)", (HOLDING,)
            )
            for run in holding:
                definition = definitions.get(tx, run.definition)
                shared = {
                    name
                    for each in runs.ancestors(tx, run)
                    for name in definitions.get(tx, each.definition).job.lock_units
                }
                used.update(
                    {name: units for name, units in definition.job.lock_units.items() if name not in shared}
                )
                used[run.job] += definition.is_job and definition.job.overlap != "allow"
            in_line = runs.select(tx, "id IN (SELECT run FROM lock_requests)")
            summed = "SELECT name, sum(units) FROM lock_requests WHERE rank = ? GROUP BY name"
            assert dict(tx.rows("SELECT name, units FROM locks_held")) == {
                name: units for name, units in tx.rows(summed, (HOLDING,)) if not name.startswith("job:")
            }
        # A lowered capacity takes nothing from those who hold the lock.
        assert all(
            units <= max(self.capacities.get(name, 1), self.used[name]) for name, units in used.items()
        )
        self.used = used
        assert all(run.locking and run.status in ("released", "ready", "active") for run in in_line)

    @invariant()
    def the_indexes_find_and_count_each_open_run(self):
        with self.database.transaction("read") as tx:
            for status, count in history.count_open(tx).items():
                found = history.page(tx, history.Filter(statuses=[status]), 10_000)
                assert found == runs.select(tx, "status = ? ORDER BY id DESC", (status,))
                assert count == len(found)

    @invariant()
    def a_parent_counts_its_open_children_and_outlasts_them(self):
        every = self.runs()
        open_children = Counter(run.parent for run in every if run.ended is None)
        for run in every:
            assert run.children == open_children[run.id]
            assert run.status == "active" or not run.children
            if run.status == "active" and run.queue is None and not run.children:
                assert run.wake_at is not None
                assert run.wake_at <= self.system.clock.now

    @invariant()
    def a_deadline_marks_a_run_late_and_nothing_else_does(self):
        for run in self.runs():
            if run.late and run.deadline:  # one whose job is disabled keeps the mark without the deadline
                assert run.deadline <= (run.ended or self.system.clock.now)
            elif run.deadline and run.ended is None:
                assert run.wake_at is not None
                assert run.wake_at <= max(run.deadline, self.system.clock.now)

    @invariant()
    def each_repeating_job_has_one_next_run(self):
        standing = Counter(run.job for run in self.runs() if run.standing)
        assert standing == Counter(run.job for run in self.runs("scheduled", "released") if run.standing)
        for name, job in self.jobs.items():
            repeats = "start" in job and "at" not in job["start"]
            assert standing[name] == 1 if repeats else standing[name] <= 1

    @invariant()
    def every_wait_can_end(self):
        waiting = self.runs(*WAITING)
        with self.database.transaction("read") as tx:
            paused = system.read(tx).paused
            for run in waiting:
                if run.status == "scheduled":
                    job = jobs.get(tx, run.job) if run.standing else None
                    assert run.held or (job and (job.disabled or "start" not in self.jobs[run.job]))
                elif run.predecessors and not run.stop:
                    needs = [
                        (runs.get(tx, each.predecessor), each.needs) for each in edges.arriving(tx, run.id)
                    ]
                    assert run.predecessors == sum(not outcome.is_settled(*need) for need in needs)
                elif run.not_before and not (paused and run.not_before <= tx.now):
                    assert run.wake_at is not None
                    assert run.wake_at <= max(run.not_before, tx.now)

    @invariant()
    def why_answers_for_the_latest_runs(self):
        for run in self.runs()[-3:]:
            answer = self.client.why(run.id)
            assert answer.causes or run.status in ("released", "ready")


def test_random_operations_keep_every_rule(tmp_path, monkeypatch):
    changes, assign = [], StoredRun.__setattr__

    def watch(run, field, value):
        """Also the changes that a later one in the same transaction hides from the database."""
        if field == "status" and value != run.status:
            changes.append((run.id, run.status, value))
        assign(run, field, value)

    monkeypatch.setattr(StoredRun, "__setattr__", watch)
    examples = int(os.environ.get("NIGHTRUN_MODEL_EXAMPLES", "20"))
    phases = [Phase.generate]  # shrinking would outlast the test's timeout, which then hides the failure
    options = settings(
        phases=phases, max_examples=examples, stateful_step_count=50, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(lambda: Scheduler(tmp_path, changes), settings=options)
