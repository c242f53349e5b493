import datetime as dt

import pytest
from msgspec import structs

from nightrun.client.local import Client
from nightrun.operations.call import Call

JOBS = """
jobs:
  daily:  {start: {time: "11:00"}, program: "work:ok"}
  often:  {start: {cron: "*/15 * * * *"}, program: "work:ok"}
  once:   {start: {at: "2027-03-01 11:00"}, program: "work:ok"}
  own:    {start: {time: "11:00"}, timezone: UTC, program: "work:ok"}
"""


def serve_then_stop(system):
    system.clock.set("2027-03-01 10:59")
    system.apply(JOBS)
    system.start()
    system.at("2027-03-01 11:00")
    system.stop()


def dues(system, job):
    return [run.due.strftime("%d %H:%M") for run in system.runs(job)]  # in UTC


def test_jobs_follow_the_setting_when_an_instance_starts_and_no_day_runs_twice(system):
    serve_then_stop(system)
    system.start(timezone="America/New_York")
    system.settle()
    assert dues(system, "daily") == ["01 11:00", "02 16:00"]
    assert dues(system, "often") == ["01 11:00", "01 11:15"]
    assert dues(system, "once") == ["01 11:00"]
    assert dues(system, "own") == ["01 11:00", "02 11:00"]


@pytest.mark.databases("sqlite")
def test_a_time_that_the_move_puts_into_the_past_is_not_dropped(system):
    serve_then_stop(system)
    system.clock.set("2027-03-02 05:00")
    system.start(timezone="Asia/Tokyo")
    system.settle()
    assert dues(system, "daily") == ["01 11:00", "02 02:00", "03 02:00"]
    assert system.outcomes("daily") == ["finished", "finished", "released"]


@pytest.mark.databases("postgres")
def test_a_further_machine_with_another_zone_moves_nothing(system):
    serve_then_stop(system)
    (system.home.state / "timezone").unlink()
    system.start(timezone="Asia/Tokyo")
    assert dues(system, "daily") == ["01 11:00", "02 11:00"]


def apply_and_serve(system, start, now, more=""):
    system.clock.set(now)
    system.apply(f'jobs: {{job: {{start: {start}, program: "work:ok"{more}}}}}\nlocks: {{ledger: 1}}')
    system.start()


def move(system, how, zone):
    if how == "serve":
        system.stop()
        system.start(timezone=zone)
    else:
        system.home.settings = structs.replace(system.home.settings, timezone=zone)
        Client(Call(system.database, system.home, "ada")).apply([system.folder / "jobs.yaml"])
    system.settle()


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("how", ["serve", "apply"])
@pytest.mark.parametrize(
    ("start", "applied", "ran", "zone", "coming"),
    [
        ('{time: "11:00"}', "01 10:00", "01 11:00", "America/New_York", "02 16:00"),
        ('{cron: "0 6,18 * * *"}', "01 05:00", "01 06:00", "America/New_York", "01 23:00"),
        ("{every: 1d}", "01 23:30", "02 23:30", "Europe/Berlin", "03 23:30"),
        ("{every: 24h}", "01 01:00", "02 01:00", "America/New_York", "03 01:00"),
        ('{time: "11:00", every: 1w}', "01 23:30", "08 11:00", "Europe/Berlin", "15 10:00"),
        ('{time: "11:00", every: 1w}', "01 01:00", "01 11:00", "America/New_York", "08 16:00"),
    ],
)
def test_the_series_goes_on_with_the_start_that_was_next(system, how, start, applied, ran, zone, coming):
    apply_and_serve(system, start, f"2027-03-{applied}")
    system.at(f"2027-03-{ran}")
    move(system, how, zone)
    assert [f"{run.due.astimezone(dt.UTC):%d %H:%M}" for run in system.runs("job")] == [ran, coming]


@pytest.mark.databases("sqlite")
def test_a_start_that_applying_moves_into_the_past_follows_missed(system):
    apply_and_serve(system, '{time: "11:00"}', "2027-03-01 05:00")
    move(system, "apply", "Asia/Tokyo")
    assert system.outcomes("job") == ["finished", "released"]
    assert [str(run.date) for run in system.runs("job")] == ["2027-03-01", "2027-03-02"]


@pytest.mark.databases("sqlite")
def test_a_run_that_waits_for_a_lock_during_the_move_uses_up_its_day(system):
    apply_and_serve(system, '{time: "11:00"}', "2027-03-01 10:00", ", locks: [ledger]")
    system.client.submit("work:ok", locks=["ledger"], target="later")
    system.at("2027-03-01 11:00")
    move(system, "serve", "America/New_York")
    system.clock.advance(minutes=5)
    system.start("later", timezone="America/New_York")
    system.settle()
    assert dues(system, "job") == ["01 11:00", "02 16:00"]


@pytest.mark.databases("sqlite")
def test_a_job_that_is_disabled_for_the_move_does_not_repeat_its_day(system):
    apply_and_serve(system, '{time: "11:00"}', "2027-03-01 10:00")
    system.at("2027-03-01 11:00")
    system.client.disable("job")
    move(system, "serve", "America/New_York")
    system.client.enable("job")
    assert dues(system, "job") == ["01 11:00", "02 16:00"]


@pytest.mark.databases("postgres")
def test_the_modes_follow_a_changed_setting_but_not_a_further_machine(system):
    system.clock.set("2027-03-01 19:00")
    system.apply("""
        modes: {day: {from: "06:00"}, night: {from: "20:00"}}
        jobs: {job: {start: {mode: night}, program: "work:ok"}}
    """)
    system.start()
    system.at("2027-03-01 20:00")
    (system.home.state / "timezone").unlink()
    system.start("two", timezone="America/New_York")
    system.settle()
    system.at("2027-03-02 01:00")
    assert system.outcomes("job") == ["finished", "released"]
    system.instances.pop().__exit__()
    system.start("two", timezone="Europe/Berlin")
    system.at("2027-03-02 19:00")
    assert system.outcomes("job") == ["finished", "finished", "released"]
