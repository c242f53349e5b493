"""The turn under lost answers and bad data; and instances beside each other."""

import time
from functools import partial

import pytest

from nightrun import Refused, Unavailable
from nightrun.lifecycle import record
from nightrun.model.messages import Report
from nightrun.store.database import PooledConnection


def test_commits_whose_answers_are_lost_neither_drop_nor_repeat_a_step(system, monkeypatch):
    system.apply("""
        jobs:
          job:
            overlap: allow
            steps: [{shell: echo a$NIGHTRUN_RUN >> trace; echo a}, {shell: echo b$NIGHTRUN_RUN >> trace; echo b}]
    """)
    numbers = [system.client.start("job") for _ in range(10)]
    system.start()
    commit, commits = PooledConnection.__exit__, []

    def lose_answers(pooled, *error):
        mode = pooled.tx.mode
        commit(pooled, *error)
        if mode != "read":
            commits.append(pooled)
            if len(commits) % 3:
                raise Unavailable("the connection broke")

    with monkeypatch.context() as patch:
        patch.setattr(PooledConnection, "__exit__", lose_answers)
        system.settle()
    assert system.statuses(numbers) == ["finished"] * 10
    lines = (system.folder / "trace").read_text().split()
    assert sorted(lines) == sorted(f"{step}{number}" for step in "ab" for number in numbers)
    assert {system.client.spool(number) for number in numbers} == {b"a\nb\n"}


def test_a_late_report_changes_nothing(system):
    system.start()
    number = system.submit_blocking(retry=1)
    system.settle()
    system.stop()
    system.start()
    system.settle()
    with system.database.transaction("write") as tx:
        record.record(tx, [Report(number, result='"late"')], {number: 1})
    run = system.client.get(number)
    assert (run.status, run.attempt, run.result) == ("active", 2, None)


def test_a_run_with_bad_data_stops_only_itself(system):
    bad = system.client.submit("work:ok", at="13:00")
    good = system.client.submit("work:ok", at="13:00")
    with system.database.transaction("write") as tx:
        tx.write("UPDATE runs SET definition = 1 WHERE id = ?", (bad,))
    system.start()
    system.clock.set("2027-03-01 13:00")
    system.settle()
    assert system.statuses([bad, good]) == ["error", "finished"]


@pytest.mark.databases("sqlite")
def test_two_live_instances_cannot_share_a_name(system):
    system.start("one")
    with pytest.raises(Refused, match="'one' is running already"):
        system.start("one")


def test_a_run_waits_for_its_target(system):
    system.start("one")
    named, grouped = (system.client.submit("work:ok", target=target) for target in ("two", "group:batch"))
    system.settle()
    assert system.statuses([named, grouped]) == ["ready", "ready"]
    system.start("two", groups=["batch"])
    system.settle()
    assert [(run.status, run.instance) for run in system.runs()] == [("finished", "two")] * 2


def test_a_drained_instance_finishes_its_runs_and_takes_no_more(system):
    system.start("one")
    first = system.submit_blocking()
    system.settle()
    system.client.drain("one")
    second = system.client.submit("work:ok")
    system.settle()
    (instance,) = system.client.status().instances
    assert (instance.state, [process.run for process in instance.processes]) == ("drained", [first, None])

    system.open_gate()
    assert system.statuses([first, second]) == ["finished", "ready"]
    system.client.drain("one", undo=True)
    system.settle()
    assert system.statuses([second]) == ["finished"]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("around", ["{%s}", "{chain: {members: {%s}}}"])
def test_a_lone_instance_does_not_leave_to_its_poll_what_a_start_has_woken(system, monkeypatch, around):
    monkeypatch.setattr("nightrun.instance.dispatcher.POLL_SECONDS", 3600)
    pair = "load: {program: 'work:block'}, watch: {program: 'work:ok', start: {after: {job: load, when: started}}}"
    system.apply("jobs: " + around % pair)
    dispatcher = system.start().dispatcher
    system.client.start("chain" if "chain" in around else "load")
    system.until(lambda: dispatcher.active)
    assert dispatcher._look_at < time.monotonic() + 60
    while "finished" not in system.outcomes("*watch"):
        dispatcher.turn()
    system.open_gate()


@pytest.mark.databases("sqlite")
def test_a_paused_or_drained_instance_still_hears_of_kills_and_of_its_release(system):
    client, dispatcher = system.client, system.start("one").dispatcher

    def wait_for(number, outcome):
        """Not `system.until`, which has everything reread in each turn."""
        for _ in range(30):
            if system.statuses([number]) == [outcome]:
                return
            dispatcher.turn()
        pytest.fail(f"the runs are {system.table()}")

    for stop, go_on in (
        (client.pause, client.resume),
        (partial(client.drain, "one"), partial(client.drain, "one", undo=True)),
    ):
        blocked = system.submit_blocking()
        wait_for(blocked, "active")
        stop()
        system.turn()
        waiting = client.submit("work:ok")
        client.kill(blocked)
        wait_for(blocked, "killed")
        assert not client.get(waiting).started
        go_on()
        wait_for(waiting, "finished")


@pytest.mark.databases("sqlite")
def test_a_timeout_is_not_left_to_the_poll(system, monkeypatch):
    monkeypatch.setattr("nightrun.instance.dispatcher.POLL_SECONDS", 3600)
    dispatcher = system.start().dispatcher
    system.submit_blocking(timeout="30s")
    system.until(lambda: dispatcher.active)
    for _ in range(2):
        assert dispatcher._look_at <= time.monotonic() + 30
        system.turn()
    system.open_gate()
