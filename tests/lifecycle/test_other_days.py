"""A run by hand for another day, and the successor that waits for tonight's."""

import pytest

JOBS = """
jobs:
  load:   {start: {time: "%s"}, program: "work:need", params: {file: input}}
  copy:   {start: {after: load}, program: "work:ok"}
  report: {start: {time: "06:00", after: %s}, program: "work:ok"}
"""


def begin(system, load="07:00", after="load"):
    system.write("input", "")
    system.clock.set("2027-03-01 19:00")
    system.apply(JOBS % (load, after))
    system.start()


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("after", ["load", "copy"])
def test_it_neither_releases_nor_cancels_a_successor_with_a_time(system, after):
    begin(system, after=after)
    system.client.start("load", date="2027-02-10")
    system.settle()
    system.at("2027-03-02 06:10")
    system.client.start("load", date="yesterday")
    system.client.start("load", date="tomorrow")
    failed = system.client.start("load", {"file": "absent"}, date="2027-02-11")
    system.settle()
    system.client.restart(failed, {"file": "input"})
    system.settle()
    assert system.outcomes("report") == ["released"]
    assert "2027-02-10" in [str(run.date) for run in system.runs("copy")]
    assert "It takes the one of 2027-03-02" in " ".join(system.client.why("report").causes[0].details)
    system.at("2027-03-02 07:00")
    assert system.outcomes("report") == ["finished", "released"]


def test_it_does_not_hide_how_tonights_run_ended(system):
    begin(system, load="02:00")
    system.at("2027-03-02 02:00")
    system.client.backfill("load", {"file": "absent"}, from_="2027-02-01", to="2027-02-10")
    system.settle()
    system.at("2027-03-02 06:00")
    assert system.outcomes("report") == ["finished", "released"]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("date", [None, "today"])
def test_a_start_for_the_same_night_counts(system, date):
    begin(system, load="02:00")
    system.client.disable("load")
    system.at("2027-03-02 06:10")
    system.client.start("load", date=date)
    system.settle()
    assert system.outcomes("report") == ["finished", "released"]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("day", ["03", "04"])
def test_a_restart_by_hand_counts_while_the_predecessor_is_disabled(system, day):
    begin(system, load="17:00")
    system.client.cancel("report")
    (system.folder / "input").unlink()
    system.at("2027-03-02 17:00")
    system.client.disable("load")
    system.write("input", "")
    system.at(f"2027-03-{day} 05:00")
    system.client.restart("load")
    system.settle()
    system.at(f"2027-03-{day} 06:00")
    assert [run.status for run in system.runs("report") if str(run.date) == f"2027-03-{day}"] == ["finished"]


def evening_load_fails(system):
    """It starts before `since` reaches, and ends after."""
    begin(system, load="17:00")
    system.at("2027-03-02 06:00")
    system.client.cancel("report")
    (system.folder / "input").unlink()
    system.at("2027-03-02 19:00")
    assert system.outcomes("load") == ["error", "released"]
    system.write("input", "")
    system.at("2027-03-03 05:00")


def report_of(system, day):
    return [str(run.reason or run.status) for run in system.runs("report") if str(run.date) == day]


AGAIN = {
    "restart": lambda client, day: client.restart("load"),
    "repeat": lambda client, day: client.repeat("load"),
    "date": lambda client, day: client.start("load", date=day),
}


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("how", AGAIN)
def test_last_evenings_work_counts_however_it_is_mended(system, how):
    evening_load_fails(system)
    AGAIN[how](system.client, "2027-03-02")
    system.settle()
    system.at("2027-03-03 06:00")
    assert report_of(system, "2027-03-03") == ["finished"]


@pytest.mark.parametrize("how", AGAIN)
def test_work_that_an_earlier_run_has_followed_does_not_release_the_next(system, how):
    begin(system)
    (system.folder / "input").unlink()
    system.at("2027-03-02 07:00")
    system.write("input", "")
    system.at("2027-03-02 20:00")
    AGAIN[how](system.client, "2027-03-02")
    system.settle()
    system.at("2027-03-03 06:00")
    assert report_of(system, "2027-03-03") == ["released"]


@pytest.mark.databases("sqlite")
def test_an_old_day_of_a_daily_job_does_not_cancel_its_weekly_successor(system):
    system.clock.set("2027-03-01 19:00")
    system.apply((JOBS % ("02:00", "load")).replace('time: "06:00"', 'cron: "0 6 * * sat"'))
    system.start()
    system.at("2027-03-02 02:00")
    system.write("input", "")
    system.at("2027-03-06 02:00")
    system.client.restart(system.runs("load")[0].id, {"file": "absent"})
    system.settle()
    system.at("2027-03-06 06:00")
    assert report_of(system, "2027-03-06") == ["finished"]
