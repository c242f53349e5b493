"""Periodic duties go on whatever one of them does."""

import threading

from nightrun.instance.duties.watching import DORMANT, Duty, Watching
from nightrun.model.errors import Unavailable


def test_a_duty_outlasts_its_errors_and_another_that_blocks(caplog):
    errors = [Unavailable("the database is down")] * 3 + [ValueError("a fault")]
    blocked, through = threading.Event(), threading.Event()

    def fail_at_first():
        if blocked.is_set() and errors:
            raise errors.pop(0)
        if not errors:
            through.set()

    def block():
        blocked.set()
        through.wait()

    with Watching([Duty("Blocking", 0.001, block, blocks=True), Duty("Looking", 0.001, fail_at_first)]):
        assert through.wait(30)
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == [
        "Looking failed, and is tried again: the database is down.",
        "Looking failed, and is tried again: a fault.",
    ]
    assert "watching" not in [thread.name for thread in threading.enumerate()]


def test_a_dormant_duty_looks_again_only_when_it_is_roused():
    looks, ticks = threading.Semaphore(0), threading.Semaphore(0)
    watching = Watching(
        [Duty("Resting", 0, lambda: looks.release() or DORMANT), Duty("Ticking", 0.001, ticks.release)]
    )
    with watching:
        assert looks.acquire(timeout=30)
        assert all(ticks.acquire(timeout=30) for _ in range(5))
        assert not looks.acquire(blocking=False)
        watching.wake()
        assert looks.acquire(timeout=30)
