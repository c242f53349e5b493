"""One object for each run in a write transaction, whose changes are stored without being asked."""

import pytest

from nightrun.model.run import Status
from nightrun.store.work import children, queue, runs


@pytest.fixture
def numbers(system):
    return system.client.submit_many("work:ok", [{}] * 4)


def stored(system, number):
    with system.database.transaction("read") as tx:
        return runs.get(tx, number)


def test_every_way_to_a_run_gives_the_same_object_and_its_changes_are_stored(system, numbers):
    with system.database.transaction("write") as tx:
        run = runs.get(tx, numbers[0])
        run.message = "changed"
        assert runs.select(tx, "message = 'changed'")[0] is runs.load(tx, numbers)[0] is run
        run.progress = 0.5
    assert (stored(system, run.id).message, stored(system, run.id).progress) == ("changed", 0.5)


def test_a_change_that_would_be_lost_is_refused(system, numbers):
    with system.database.transaction("write") as tx:
        committed = runs.get(tx, numbers[0])
    for run in (committed, stored(system, numbers[0])):
        with pytest.raises(AssertionError, match="only a write transaction"):
            run.message = "lost"


def test_an_attempt_that_fails_takes_the_objects_back_too(system, numbers):
    def fail():
        first.message = runs.get(tx, numbers[1]).message = "undone"
        runs.select(tx, "TRUE")
        first.progress = 1.0
        raise ValueError

    with system.database.transaction("write") as tx:
        first = runs.get(tx, numbers[0])
        first.message = "kept"
        assert tx.attempt(fail)
        assert [(run.message, run.progress) for run in runs.load(tx, numbers[:2])] == [
            ("kept", None),
            (None, None),
        ]
        first.held = True
    assert [(run.message, run.held) for run in (stored(system, n) for n in numbers[:2])] == [
        ("kept", 1),
        (None, 0),
    ]


def test_a_statement_for_many_runs_reaches_the_loaded_ones(system, numbers):
    with system.database.transaction("write") as tx:
        for run in runs.load(tx, numbers[1:]):
            run.parent = numbers[0]
    with system.database.transaction("write") as tx:
        loaded = runs.get(tx, numbers[1])
        assert queue.woken(tx, 10) == []
        children.stop(tx, numbers[0], "stopped")
        assert loaded.stop == "killed"
        assert [run.id for run in queue.woken(tx, 10)] == numbers[1:]


@pytest.mark.parametrize(
    ("changes", "wakes"),
    [({"message": "x"}, False), ({"wake_at": 1.0}, True), ({"queue": "two"}, True), ({"queue": None}, False)],
)
def test_wake_ups_follow_from_the_changes(system, numbers, changes, wakes):
    with system.database.transaction("write") as tx:
        for field, value in changes.items():
            setattr(runs.get(tx, numbers[0]), field, value)
    assert tx.wakes == wakes


def test_a_run_that_has_just_become_ready_passes_none_that_is_not_loaded(system, numbers):
    late = system.client.submit("work:ok", at="13:00")
    opening = queue.Opening([late], ["*"], 1)
    with system.database.transaction("write", first=opening.queries) as tx:
        opening.load(tx)
        runs.get(tx, numbers[0]).queue = None
        run = runs.get(tx, late)
        run.status, run.queue, run.queued, run.wake_at = Status.READY, "*", tx.now + 1, None
        assert numbers[1] in [each.id for each in queue.first(tx, ["*"], tx.now + 1, 1)]
