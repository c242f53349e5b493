import math
import random

import pytest

from nightrun.cli.layouts.system import stats as layout
from nightrun.delivery import incidents
from nightrun.model.figures import Spread
from nightrun.operations import stats


def work(system, minutes):
    system.turn()
    system.clock.advance(minutes=minutes)
    system.open_gate()
    (system.folder / "gate").unlink()


def test_figures_are_the_same_before_and_after_the_runs_are_collected_and_deleted(system, monkeypatch):
    monkeypatch.setattr(stats, "_BATCH", 2)
    system.apply("jobs: {load: {start: {time: '13:30', until: 2027-03-04}, program: 'work:block'}}")
    system.start()
    for day, minutes in enumerate([10, 10, 20, 60], 1):
        system.at(f"2027-03-0{day}T13:32")
        work(system, minutes)
    system.client.submit_many("work:fail", [{}] * 5)
    system.client.cancel(system.client.submit("work:ok"))
    system.settle()
    system.clock.advance(days=31)
    system.stop()
    incidents.route(system.database, system.home.settings)

    before = system.client.stats(since="90d")
    load, failing = before.jobs
    assert (load.job, load.runs, load.failed, failing.runs, failing.failed) == ("load", 4, 0, 5, 5)
    assert (load.delay.p50, load.duration.p50, load.duration.p90) == (120, 600, 3600)
    assert (load.delay_trend, load.duration_trend, failing.duration) == (0, 1, None)
    assert [day.duration.max for day in load.days] == [600, 600, 1200, 3600]
    brief = system.client.stats(since="90d", brief=True)
    assert (brief.hours, brief.jobs[0].days, brief.jobs[0].duration) == ([], [], load.duration)
    assert system.client.stats("load", since="90d", brief=True).jobs == [load]
    assert [(each.hour.hour, each.started, each.busy) for each in before.hours[-2:]] == [
        (13, 1, round(28 / 60, 3)),
        (14, 5, round(32 / 60, 3)),
    ]
    assert system.client.collect_figures() == 10
    assert system.client.collect_figures() == 0
    assert system.client.delete_runs() == 8
    assert system.client.stats(since="90d") == before
    assert system.client.stats("lo*", since="2027-03-03").jobs[0].runs == 2
    assert "10 min / 1 h / 1 h (+100%)" in "\n".join(layout(before))
    system.client.delete_figures(older_than="7d")
    emptied = system.client.stats(since="90d")
    assert (emptied.jobs, emptied.hours) == ([], [])


@pytest.mark.databases("sqlite")
def test_an_hour_shows_active_runs_and_how_long_runs_were_ready(system):
    system.start()
    for gate in ("first", "gate", "gate"):
        system.submit_blocking(gate)
    system.settle()
    system.clock.advance(minutes=15)
    system.open_gate("first")
    system.clock.advance(minutes=15)
    (hour,) = system.client.stats().hours
    assert (hour.started, hour.busy, hour.work_processes, hour.ready.max) == (3, 2, 2, 900)


@pytest.mark.databases("sqlite")
def test_busy_counts_every_attempt_but_not_the_wait_between_them(system):
    system.apply("""
        jobs:
          load:
            shell: touch begun; until test -e gate; do sleep 0.01; done; rm gate begun; exit 1
            retry: {times: 1, delay: 5m}
    """)
    system.start()
    number = system.client.start("load")
    for _ in range(2):
        system.until((system.folder / "begun").exists)
        system.clock.advance(minutes=15)
        (system.folder / "gate").touch()
        system.until(lambda: system.client.get(number).status != "active")
        system.clock.advance(minutes=5)
    system.clock.advance(hours=1)
    assert [hour.busy for hour in system.client.stats().hours] == [0.5]


@pytest.mark.databases("sqlite")
def test_runs_are_counted_again_after_a_clock_that_was_far_ahead(system):
    for time in ("2037-03-01T12:00", "2027-03-01T12:00"):
        system.clock.set(time)
        system.client.collect_figures()
        instance = system.start()
        system.clock.advance(minutes=11)  # until it accepts the time
        instance.clock_watch.look()
        system.client.submit("work:ok")
        system.settle()
        system.stop()
        system.clock.advance(hours=1)
        assert system.client.collect_figures() == 1


def test_percentiles_are_within_five_percent():
    chance = random.Random(1)
    values, halves = [chance.lognormvariate(3, 2) for _ in range(2000)], (Spread(), Spread())
    for value in values:
        chance.choice(halves).add(value)
    halves[0].merge(halves[1])
    for percent in (50, 90, 99):
        exact = sorted(values)[math.ceil(len(values) * percent / 100) - 1]
        assert halves[0].percentile(percent) == pytest.approx(exact, rel=0.05)
