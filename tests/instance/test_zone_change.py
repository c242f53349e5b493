import pytest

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
