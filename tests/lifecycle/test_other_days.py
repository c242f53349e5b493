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
    assert "for another day does not count" in " ".join(system.client.why("report").causes[0].details)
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
@pytest.mark.parametrize(("day", "outcome"), [("03", "finished"), ("04", "released")])
def test_a_restart_counts_for_the_first_time_after_its_own(system, day, outcome):
    begin(system, load="17:00")
    (system.folder / "input").unlink()
    system.at("2027-03-02 17:00")
    system.client.disable("load")
    system.write("input", "")
    system.at(f"2027-03-{day} 05:00")
    system.client.restart("load")
    system.settle()
    system.at(f"2027-03-{day} 06:00")
    assert [run.status for run in system.runs("report") if str(run.date) == f"2027-03-{day}"] == [outcome]
