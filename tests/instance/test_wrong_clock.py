"""The database's clock jumps, while no time passes."""

import datetime as dt
import random
from contextlib import ExitStack, closing

import pytest

from nightrun.client.local import Client
from nightrun.instance.duties.clock import ClockWatch
from nightrun.operations.call import Call
from nightrun.store.opening import open_home
from nightrun.store.results import outbox
from nightrun.store.work import runs

JOBS = """
jobs:
  daily: {start: {time: "12:30"}, program: "work:ok"}
  report: {start: {after: daily}, program: "work:ok"}
  often: {start: {every: 2s}, program: "work:ok"}
"""


def look(system):
    system.clock.elapsed += 1.1  # for the poll
    system.turn()
    for instance in system.instances:
        instance.clock_watch.look()
    system.settle()


def jump(system, **duration):
    system.clock.jump(**duration)
    look(system)


def wait(system, **duration):
    system.clock.advance(**duration)
    look(system)


def start(system):
    system.start()
    look(system)


def next_due(system, job):
    return f"{system.runs(job)[-1].due:%Y-%m-%d %H:%M}"


def finished(system, job):
    return system.outcomes(job).count("finished")


def alerts(system):
    with system.database.transaction("read") as tx:
        rows = outbox.load(tx, list(range(1, 50)))
    return [row.opened().about for row in rows if row.opened().topic == "clock"]


class Machine:
    """It reads the system's clock, and has an uptime of its own."""

    def __init__(self, clock, boot):
        self._clock, self.boot, self._booted = clock, boot, clock.uptime() - 1000 * len(boot)

    def __call__(self):
        return self._clock()

    def uptime(self):
        return self._clock.uptime() - self._booted

    def stand_still(self, seconds):
        self._booted += seconds


def new_client(system):
    """On a machine without an instance."""
    return Client(Call(open_home(system.home, clock=Machine(system.clock, "desk")), system.home, "ada"))


def assert_often_runs(system):
    before = finished(system, "often")
    wait(system, seconds=2)
    assert finished(system, "often") == before + 1


@pytest.fixture
def running(system):
    system.apply(JOBS)
    start(system)
    system.client.submit("work:ok")
    wait(system, seconds=2)
    return system


@pytest.mark.parametrize("days", [365, -365])
def test_a_short_jump_changes_nothing(running, days):
    system = running
    active = system.submit_blocking(timeout="1h")
    system.settle()
    jump(system, days=days)
    wait(system, seconds=8)
    with new_client(system) as client:
        assert "has jumped 365 d" in client.status().clock
        assert "has jumped 365 d" in client.why("daily").text
        assert client.delete_runs() == client.delete_audit(older_than="30d") == 0
        submitted = client.submit("work:ok")
    assert_often_runs(system)
    jump(system, days=-days)
    assert system.statuses([active, submitted]) == ["active", "finished"]
    assert system.client.status().clock is None
    assert alerts(system) == [f"has jumped 365 d {'ahead' if days > 0 else 'back'}"]
    assert {run.created.year for run in system.runs()} == {2027}
    assert next_due(system, "daily") == "2027-03-01 12:30"
    assert_often_runs(system)


def test_what_is_done_before_an_instance_notices_does_no_harm(running):
    system = running
    system.clock.jump(days=365)
    with new_client(system) as client:
        assert client.delete_runs() == 0
        at_once, later = client.submit("work:ok"), client.submit("work:ok", at="+1m")
        client.start("daily")
    look(system)
    assert system.statuses([at_once, later]) == ["finished", "released"]
    jump(system, days=-365)
    wait(system, seconds=61)
    assert system.statuses([later]) == ["finished"]
    wait(system, minutes=30)
    assert finished(system, "daily") == 2
    assert next_due(system, "daily") == "2027-03-02 12:30"


@pytest.mark.parametrize("case", ["accepted", "started under it", "corrected while down"])
def test_schedules_recover_from_a_clock_that_was_used(running, case):
    system = running
    if case == "accepted":
        jump(system, days=365)
        wait(system, minutes=10)
    else:
        system.stop()
        system.clock.boot = "after a reboot"
        system.clock.jump(days=365)
        start(system)
    assert next_due(system, "daily").startswith("2028")
    assert system.client.delete_runs() == system.client.delete_audit(older_than="30d") == 0
    system.apply(JOBS + '  new: {start: {every: 10m}, program: "work:ok"}')
    later = system.client.submit("work:ok", at="+1m")
    if case == "corrected while down":
        system.stop()
        system.clock.jump(days=-365)
        start(system)
    else:
        jump(system, days=-365)
    assert "back, and the new time is in use" in alerts(system)[-1]
    assert next_due(system, "daily") == "2027-03-01 12:30"
    assert next_due(system, "new").startswith("2027-03-01 12:")
    assert_often_runs(system)
    wait(system, minutes=30)
    assert system.statuses([later]) == ["finished"]
    for job in ("daily", "report"):
        assert [day.state for day in system.client.days(job, from_="today", to="today")] == ["finished"]
        then = system.client.days(job, from_="2028-02-27", to="2028-03-01")
        assert {day.state for day in then} == {"planned"}


def test_an_hour_back_stalls_nothing_and_repeats_no_daily_job(running):
    system = running
    wait(system, minutes=31)
    jump(system, hours=-1)
    assert_often_runs(system)
    wait(system, minutes=10)
    assert system.client.status().clock is None
    assert system.runs("often")[-1].due.time() < dt.time(11, 45)
    assert_often_runs(system)
    wait(system, hours=1)
    assert finished(system, "daily") == finished(system, "report") == 1


def test_two_instances_tell_of_a_jump_once(running):
    system = running
    jump(system, hours=5)
    system.start("two")
    wait(system, minutes=5)
    assert finished(system, "daily") == 0
    wait(system, minutes=5)
    assert finished(system, "daily") == 1
    assert alerts(system) == ["has jumped 5 h ahead", "was set 5 h ahead, and the new time is in use"]


def test_an_instance_that_started_before_the_doubt_was_stored_joins_it(running):
    system = running
    system.clock.jump(days=365)
    system.start("two")
    look(system)
    assert next_due(system, "daily") == "2027-03-01 12:30"
    assert alerts(system) == ["has jumped 365 d ahead"]


def test_a_downtime_follows_missed_and_does_not_age_the_history(running):
    system = running
    system.stop()
    system.clock.advance(days=40)
    start(system)
    assert system.outcomes("daily") == ["missed", "finished", "released"]
    assert (alerts(system), system.client.delete_audit(older_than="30m")) == ([], 0)
    wait(system, minutes=31)
    assert system.client.delete_audit(older_than="30m") > 0


def test_a_run_that_was_submitted_by_a_jumped_clock_keeps_its_true_start_and_timeout(running):
    system = running
    system.apply("jobs: {slow: {program: 'work:block', timeout: 1h}}", project="other")
    number = system.client.start("slow")
    system.settle()
    with system.database.transaction("write") as tx:
        (run,) = runs.load(tx, [number])
        run.created, before = run.created + 7200, (run.started, run.expires)
    jump(system, hours=2)
    with system.database.transaction("read") as tx:
        (run,) = runs.load(tx, [number])
    assert (run.created, run.started, run.expires) == (tx.now, *before)


def test_an_instance_that_starts_under_a_clock_that_is_behind_ends_no_run_before_its_start(system):
    start(system)
    system.clock.advance(seconds=20)
    number = system.submit_blocking()
    system.settle()
    system.instances[0].member.leave = lambda: None  # as if it were killed
    system.stop()
    system.clock.advance(seconds=5)
    system.clock.jump(hours=-1)
    system.start()
    run = system.client.get(number)
    assert (run.reason, (run.ended - run.started).total_seconds()) == ("lost", 5)


def test_a_mode_that_was_switched_on_by_a_jumped_clock_is_in_force_at_once(running):
    system = running
    system.apply(JOBS + "modes: {quiet: {}}")
    system.clock.jump(hours=2)
    with new_client(system) as client:
        client.switch_mode("quiet")
    look(system)
    jump(system, hours=-2)
    assert [each.mode for each in system.client.status().instances] == ["quiet"]


def test_a_clock_that_is_set_after_a_reboot_is_used_at_once(running):
    system = running
    system.stop()
    system.clock.boot = "after a reboot"
    system.clock.advance(hours=8)
    system.clock.jump(days=-20000)
    start(system)
    assert_often_runs(system)
    jump(system, days=20000)
    assert system.client.status().clock is None
    assert next_due(system, "daily") == "2027-03-02 12:30"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("are_known", [True, False])
def test_instances_that_come_and_go_under_a_jumping_clock_agree_on_the_time(system, seed, are_known):
    """Machines that have had an instance all along keep the true time. New ones at least come back to it."""
    dice, clock, instances = random.Random(seed), system.clock, {}
    machines = [Machine(clock, "m" * size) for size in (1, 2, 3)]

    def restart(place):
        machine = machines[place] if are_known else Machine(clock, str(dice.random()))
        database = stack.enter_context(closing(open_home(system.home, clock=machine)))
        instances[place] = database, ClockWatch(database, lambda: None)
        instances[place][1].look()

    def times():
        for database, _ in instances.values():
            with database.transaction("read") as tx:
                yield round(tx.now)

    with ExitStack() as stack:
        for place in range(3):
            restart(place)
        for turn in range(60):
            clock.advance(seconds=dice.choice([1, 5, 20]))
            if turn % 3 == 0:
                wrong_by = dice.choice([3600, -3600, 365 * 86400, -365 * 86400]) if turn % 2 == 0 else 0
                clock.jump(seconds=wrong_by - clock.jumped)
            if dice.random() < 0.25:
                restart(dice.randrange(3))
            looking = dice.sample(list(instances.values()), dice.randint(1, 3))
            for _, watch in looking:
                watch.look()
            used = set(times())
            if are_known:
                assert used == {round(clock.uptime())}
            elif len(looking) == 3:
                assert len(used) == 1
        for _ in range(25):
            clock.advance(seconds=30)
            for _, watch in instances.values():
                watch.look()
        assert set(times()) == {round(clock.uptime())}


@pytest.mark.parametrize(("paused", "most_alerts"), [(31, 1), (120, 0), (7200, 0)])
def test_a_machine_whose_uptime_stood_still_goes_by_the_time_of_the_others(system, paused, most_alerts):
    clock = system.clock
    virtual = Machine(clock, "virtual")
    with (
        closing(open_home(system.home, clock=virtual)) as one,
        closing(open_home(system.home, clock=Machine(clock, "other"))) as two,
    ):
        watch, other = ClockWatch(one, lambda: None), ClockWatch(two, lambda: None)
        watch.look()
        other.look()
        clock.advance(seconds=paused)
        virtual.stand_still(paused)
        for _ in range(10):
            other.look()
            watch.look()
            clock.advance(seconds=10)
        with one.transaction("read") as tx:
            assert tx.now == clock()
    assert len(alerts(system)) <= most_alerts
