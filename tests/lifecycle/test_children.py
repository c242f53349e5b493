"""Runs that a program submits are its children."""

import pytest

from nightrun.client.local import Client
from nightrun.lifecycle.claim import assignment
from nightrun.lifecycle.leases import reap
from nightrun.model.errors import Refused
from nightrun.operations.as_run import RunCall
from nightrun.operations.call import Parent
from nightrun.store.administration import instances
from nightrun.store.work import runs

PARENTS = """
import os

import nightrun

@nightrun.program
def spawn(child: str = "work:block", count: int = 1, detached: bool = False, then: str = ""):
    nightrun.current().submit_many(child, [{}] * count, detached=detached)
    if then:
        os.stat(then)

@nightrun.program
def keyed():
    run = nightrun.current()
    run.submit("work:ok", key="once")
    run.submit("work:need", {"file": "rates"}, key="again")

@nightrun.program
def handing_down():
    run = nightrun.current()
    run.submit(run=["sh", "-c", "echo $SITE $NIGHTRUN_DUE"], locks=["ledger"])
    run.raise_event("SPAWNED", "x")
"""


@pytest.fixture(autouse=True)
def parents(system):
    # A program's own client has the real clock, so the test's must be ahead of it.
    system.clock.set("2099-03-01 12:00")
    system.write("parents.py", PARENTS)
    system.start()


def begin(system, keys, **params):
    system.apply(f"locks: {{ledger: 1}}\njobs: {{parent: {{{keys}}}}}")
    number = system.client.start("parent", params)
    system.settle()
    return number


def test_a_parent_keeps_its_locks_but_no_process_and_then_goes_on(system):
    parent = begin(system, "locks: [ledger], steps: [{program: parents:spawn}, {shell: touch done}]")
    waiter, other = system.client.submit("work:ok", locks=["ledger"]), system.client.submit("work:ok")
    system.settle()
    assert system.statuses([parent, waiter, other]) == ["active", "released", "finished"]
    assert not (system.folder / "done").exists()
    system.open_gate()
    assert system.outcomes() == ["finished"] * 4
    assert (system.folder / "done").exists()


def test_there_may_be_more_parents_than_work_processes(system):
    system.client.submit_many("parents:spawn", [{"child": "work:ok", "count": 3}] * 6)
    system.settle()
    assert system.outcomes() == ["finished"] * 24


def test_a_parent_fails_with_its_child_and_restarts_at_that_step(system):
    parent = begin(
        system, "steps: [{run: 'true'}, {program: parents:spawn}, {run: 'true'}]", child="work:fail"
    )
    detail = system.client.show(parent)
    assert (detail.reason, detail.message) == ("error", f"Run {parent + 1} (work:fail, error) failed.")
    assert [step.status for step in detail.steps] == ["finished", "failed", "not run"]
    again = system.client.restart(parent, {"child": "work:ok"})
    system.settle()
    assert system.statuses([again.id]) == ["finished"]


def test_a_detached_run_is_no_child(system):
    begin(system, "program: parents:spawn", detached=True)
    assert [(run.status, run.parent) for run in system.runs()] == [("finished", None), ("active", None)]


def test_a_parent_that_failed_lets_its_children_finish(system):
    begin(system, "program: parents:spawn", then="absent")
    assert system.outcomes() == ["active", "active"]
    system.open_gate()
    assert system.outcomes() == ["error", "finished"]
    assert "absent" in system.client.get("parent").message


@pytest.mark.parametrize("then", ["", "absent"])
def test_a_timeout_ends_the_children(system, then):
    begin(system, "program: parents:spawn, timeout: 1h", count=3, then=then)
    system.at("2099-03-01 13:00")
    assert system.outcomes() == ["timeout", "killed", "killed", "killed"]


def test_kill_ends_the_children(system):
    system.client.kill(begin(system, "program: parents:spawn, retry: {times: 1}", count=3))
    system.settle()
    assert system.outcomes() == ["killed"] * 4


def test_under_retry_a_key_keeps_a_finished_child_from_running_twice(system):
    parent = begin(system, "program: parents:keyed, retry: {times: 1, delay: 1m}")
    system.write("rates", "")
    system.at("2099-03-01 12:01")
    assert system.statuses([parent]) == system.outcomes("work:ok") == ["finished"]
    assert system.outcomes("work:need") == ["error", "finished"]


def test_children_inherit_and_share_their_parents_locks(system):
    keys = "class: B, user: batch, target: one, timezone: Asia/Tokyo, env: {SITE: tokyo}, locks: [ledger]"
    begin(system, f"program: parents:handing_down, {keys}")
    child = system.client.get("sh")
    assert (child.job_class, child.user, child.target) == ("B", "batch", "one")
    assert system.client.read_output(child.id, "spool").data == b"tokyo 2099-03-01T21:00:00+09:00\n"
    assert [(event.param, event.user) for event in system.client.events("SPAWNED")] == [("x", "batch")]


@pytest.mark.parametrize("fate", ["killed", "lost"])
def test_a_run_that_was_killed_or_lost_can_submit_nothing(system, fate):
    number = begin(system, "program: work:block, retry: {times: 1, delay: 1h}")
    with system.database.transaction("read") as tx:
        given = assignment(tx, runs.get(tx, number))
    own = Client(RunCall(system.database, system.home, given, "UTC", Parent(number, {}, None)))
    own.raise_event("STILL_HERE")
    if fate == "killed":
        system.client.kill(number)
    else:
        with system.database.transaction("write") as tx:
            reap(tx, instances.every(tx)[0])
    for change in (lambda: own.submit("work:ok"), lambda: own.raise_event("GO")):
        with pytest.raises(Refused, match="can change nothing"):
            change()
    assert len(system.runs()) == 1
