"""Runs that waited for a predecessor in 0.1.0 go on by the plan. `waiting_successors/make.py` tells their story."""

import datetime as dt
from contextlib import closing
from pathlib import Path

import pytest
from harness import System
from stored_data import opened

from nightrun.readiness.plan import Plan

DATA = Path(__file__).with_name("waiting_successors")


@pytest.fixture(params=["opened", "restored on postgres", "backed up again"])
def system(request, tmp_path):
    """It is 12:10 on 1 March."""
    url = request.getfixturevalue("postgres_url") if "postgres" in request.param else None
    with opened(DATA, tmp_path / "home", restored=bool(url), database_url=url) as upgraded:
        if request.param != "backed up again":
            yield serving(upgraded)
            return
        upgraded.client.backup(tmp_path / "new.backup")
        with closing(System(tmp_path / "other")) as other:
            other.clock.now = upgraded.clock.now
            other.client.restore(tmp_path / "new.backup")
            yield serving(other)


def serving(system):
    system.write("input", "")
    system.client.resume()
    system.start()
    system.settle()
    return system


def today(system, job):
    return [str(run.reason or run.status) for run in system.runs(job) if run.date == dt.date(2027, 3, 1)]


def test_a_waiting_successor_starts_when_its_own_night_is_finished(system):
    system.at("2027-03-01T13:00")
    assert today(system, "after-done") == today(system, "after-mended") == ["released"]
    system.at("2027-03-01T14:45")
    assert today(system, "after-done") == today(system, "after-mended") == ["finished"]

    client = system.client
    for job, let_it_finish in {
        "after-active": lambda: client.raise_event("GO"),
        "after-held": lambda: client.release("held"),
        "after-rehearsed": lambda: client.release("rehearsed"),
        "after-disabled": lambda: client.start("disabled"),
    }.items():
        assert today(system, job) == ["released"], job
        let_it_finish()
        system.settle()
        assert today(system, job) == ["finished"], job

    # This morning's starts by hand count for yesterday.
    assert today(system, "after-late") == today(system, "after-follower") == ["released"]
    system.at("2027-03-01T15:00")
    assert today(system, "after-late") == today(system, "after-follower") == ["finished"]


def test_a_cancelled_successor_is_set_going_again_once(system):
    system.client.restart(system.runs("restarted")[0].id)
    system.client.repeat(system.runs("repeated")[0].id)
    system.settle()
    for job in ("after-restarted", "follows-restarted", "after-repeated", "follows-repeated"):
        assert today(system, job) == ["predecessor", "finished"], job


def test_nights_that_were_passed_over_have_their_stand_in(system):
    with system.database.transaction("read") as tx:
        plan = Plan(tx)
        slots = [plan.latest("passed-over")]
        while earlier := plan.before("passed-over", slots[0]):
            slots.insert(0, earlier)
        found = [(slot.date[-2:], plan.get("passed-over", slot).state) for slot in slots]
    assert found == [("25", "missed"), ("26", "missed"), ("27", "finished"), ("28", "finished")]
    system.client.release("after-passed-over")
    system.settle()
    assert system.outcomes("after-passed-over") == ["finished"] * 4 + ["released"]
