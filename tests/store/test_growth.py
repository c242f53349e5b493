"""No work grows with the queue, with a lock's holders or with the intercept rules, unless the answer does.

As in test_query_plans.py, the work is counted in steps of SQLite's virtual machine, or in rows on PostgreSQL.
"""

import itertools
import json
from contextlib import closing

import apsw
import pytest
from harness import System
from postgres_server import execute
from store import test_postgres_plans
from store.test_query_plans import Meter

from nightrun.explain import facts
from nightrun.lifecycle import advance
from nightrun.readiness import awaited
from nightrun.rules.locks import Request
from nightrun.store.administration import system as stored_system
from nightrun.store.applied import catalog
from nightrun.store.work import locks, queue

MANY = 3000

FAMILY = """
import nightrun

@nightrun.program
def parent():
    nightrun.current().submit("work:block")
"""


@pytest.fixture
def metered(tmp_path, monkeypatch):
    meter = Meter()
    monkeypatch.setattr(apsw, "connection_hooks", [meter.watch])
    with closing(System(tmp_path)) as system:
        yield system, meter


def queue_many(system):
    system.client.submit_many("work:ok", [{}] * MANY, target="absent")
    system.client.submit_many("work:ok", [{}] * MANY, at="23:00")


def look_at_active_runs(system):
    assert system.client.runs(status="active") == system.client.runs(status="active", sort="took") == []
    assert system.client.status(brief=True).runs == {}


def test_active_runs_are_found_without_reading_those_that_wait(metered):
    system, meter = metered
    queue_many(system)
    meter.most.clear()
    look_at_active_runs(system)
    assert max(meter.most.values()) < 500


@pytest.mark.databases("postgres")
def test_active_runs_are_found_without_reading_those_that_wait_on_postgres(system, monkeypatch):
    queue_many(system)
    execute(system.home.database, "ANALYZE")
    meter = test_postgres_plans.Meter(monkeypatch)
    look_at_active_runs(system)
    assert meter.excess() == []


def test_ready_runs_are_counted_in_the_index_and_passed_over_for_other_statuses(metered):
    system, meter = metered
    system.client.submit_many("work:ok", [{}] * MANY)
    meter.most.clear()
    assert system.client.runs(status="scheduled") == []
    assert max(meter.most.values()) < 500
    assert system.client.status().runs == {"scheduled": 0, "released": 0, "ready": MANY, "active": 0}
    assert max(meter.most.values()) < 4 * MANY


def test_a_parent_is_active_while_it_waits_for_its_child_and_then_for_a_work_process(system):
    def active():
        counts = system.client.status().runs
        listed = [run.id for run in system.client.runs(status="active")]
        assert (counts["active"], counts["ready"]) == (len(listed), len(system.client.runs(status="ready")))
        return listed

    system.write("family.py", FAMILY)
    system.apply('jobs: {two: {steps: [{program: "family:parent"}, {program: "work:ok"}]}}')
    system.start()
    parent = system.client.start("two")
    system.until(
        lambda: (
            [each.job for each in system.client.status().instances[0].processes if each.run] == ["work:block"]
        )
    )
    assert active() == [parent + 1, parent]

    system.client.drain("one")
    system.client.submit("work:ok")
    system.turn()
    system.open_gate()
    system.until(lambda: system.client.get(parent + 1).ended)
    system.turn()
    assert active() == [parent]

    system.client.drain("one", undo=True)
    system.until(lambda: system.statuses([parent, parent + 2]) == ["finished"] * 2)
    assert active() == []


def test_each_of_many_holders_takes_a_lock_at_the_same_cost(metered, monkeypatch):
    (system, meter), fetched, size = metered, [], 600

    def take_all():
        with system.database.transaction("write") as tx:
            advance.advance(tx, queue.woken(tx, 2 * size))

    system.apply("locks: {pool: 1}")
    system.client.submit_many("work:ok", [{}] * size, locks=["pool"])
    take_all()
    system.apply(f"locks: {{pool: {size - 1}}}")  # now nearly all have their turn at once
    monkeypatch.setattr(locks, "Request", lambda *row: fetched.append(row) or Request(*row))
    meter.most.clear()
    take_all()
    assert max(steps for sql, steps in meter.most.items() if "lock" in sql) < 500
    assert len(fetched) < 10 * size
    assert system.client.locks()[0].used == size - 1


@pytest.mark.databases("sqlite")
def test_a_held_run_is_released_without_reading_the_rules(system, monkeypatch):
    system.client.add_intercept(job="*")
    system.start()
    held = system.client.submit(run=["true"])
    system.until(lambda: system.client.runs(status="intercepted"))
    monkeypatch.delattr(stored_system, "_decode_intercepts")
    system.client.release(held)
    system.until(lambda: system.statuses([held]) == ["finished"])


def test_each_way_through_the_indexes_gives_the_same_pages(system):
    """With `since`, the runs are picked out whole and sorted. Without it, an index is walked."""
    client = system.client
    for number in range(24):
        program = "work:fail" if number % 7 == 0 else "work:ok"
        made = client.submit(program, name=f"job-{number % 3}", job_class="AC"[number % 2])
        if number % 5 == 0:
            client.cancel(made)
    filters = [{}, {"job": "job-?"}, {"job": "job-1"}, {"program": "*fail"}, {"status": "cancelled"}]
    for sort, wanted in itertools.product(("newest", "oldest", "job", "status", "start"), filters):
        ask = {"sort": sort, "job_class": "A", **wanted}
        pages = client.runs(limit=1, **ask)
        while more := client.runs(limit=2, before=pages[-1].id, **ask):
            pages += more
        assert pages == client.runs(since="1d", **ask), ask


def test_a_name_is_looked_up_in_its_latest_run(metered):
    system, meter = metered
    numbers = system.client.submit_many("work:ok", [{}] * 100, name="many")
    meter.most.clear()
    assert system.client.get("many").id == numbers[-1]
    assert max(meter.most.values()) < 500


@pytest.mark.databases("sqlite")
def test_one_job_is_shown_without_fetching_the_others(system, monkeypatch):
    jobs = {f"job-{number}": {"run": "true"} for number in range(20)}
    jobs["next"] = {"run": "true", "start": {"after": "job-1"}}
    system.apply(json.dumps({"jobs": jobs}))
    fetched, select = [], catalog._select
    monkeypatch.setattr(catalog, "_select", lambda *given: fetched.extend(found := select(*given)) or found)
    assert [each.job for each in system.client.job_show("job-1").successors] == ["next"]
    assert [entry.name for entry in fetched] == ["job-1", "next"]


@pytest.mark.databases("sqlite")
def test_why_looks_for_an_event_once(system, monkeypatch):
    looks = []
    waiting = system.client.submit("work:ok", event="GO")
    monkeypatch.setattr(facts, "find_event", lambda *given: looks.append(1) or awaited.find_event(*given))
    assert "GO" in system.client.why(waiting).text
    assert len(looks) == 1


def test_a_raise_with_a_parameter_is_found_without_reading_the_others_of_its_name(metered):
    system, meter = metered
    for number in range(300):
        system.client.raise_event("ITEM", str(number))
    meter.most.clear()
    assert [each.param for each in system.client.next_events("ITEM", "299")] == ["299"]
    assert max(meter.most.values()) < 500
