"""The state of each job on each day, and a day's runs."""

import datetime as dt

import pytest

from nightrun.cli import terminal
from nightrun.cli.layouts.days import days as layout
from nightrun.model import limits
from nightrun.model.errors import BadInput, NotFound
from nightrun.model.night_change import NightChange
from nightrun.model.views.days import JobDay
from nightrun.store.work import night_changes

pytestmark = pytest.mark.databases("sqlite", "postgres")
sqlite = pytest.mark.databases("sqlite")
JOBS = """
jobs:
  load:   {start: {time: "23:30"}, program: "work:need", params: {file: input}}
  bill:   {start: {after: load}, program: "work:ok"}
  report: {start: {time: "06:00", after: load}, program: "work:ok"}
"""


def states(system, job, **span):
    return {each.date.day: str(each.state) for each in system.client.days(job, **span)}


@pytest.mark.databases("sqlite", "postgres", "http")
def test_past_passed_over_and_coming_days(system):
    system.write("input", "")
    system.apply(JOBS)
    system.start()
    system.at("2027-03-01 23:30")
    (system.folder / "input").unlink()
    system.at("2027-03-02 23:30")
    system.stop()
    system.write("input", "")
    system.clock.set("2027-03-06 01:00")
    system.start()
    system.settle()
    wanted = {1: "finished", 2: "failed", 3: "missed", 4: "missed", 5: "finished", 6: "planned", 7: "planned"}
    assert states(system, "load") == states(system, "bill") == wanted
    assert states(system, "load", from_="2027-03-04", to="2027-03-04") == {4: "missed"}
    assert states(system, "bill", from_="2027-03-04", to="-1d") == {4: "missed", 5: "finished"}
    again = system.client.start("load", date="2027-03-04")
    system.settle()
    found = system.client.days(from_="2027-03-03", to="2027-03-07")
    assert [each.job for each in found] == ["bill"] * 5 + ["load"] * 5 + ["report"] * 5
    due = dt.datetime(2027, 3, 4, 23, 30, tzinfo=dt.UTC)
    assert found[6] == JobDay(job="load", date=due.date(), due=due, state="finished", run=again)
    assert [(each.state, bool(each.run)) for each in found[:5]] == [
        ("missed", False),
        ("finished", True),
        ("finished", True),
        ("planned", False),
        ("planned", False),
    ]


def test_a_moved_start_goes_by_its_date(system):
    system.apply("""
        calendars: {plant: {closed: [2027-03-03, 2027-03-04, 2027-03-05]}}
        jobs:
          weekly: {start: {cron: "0 6 * * 3", on_closed_day: next}, calendar: plant, program: "work:ok"}
    """)
    span = {"from_": "2027-03-03", "to": "2027-03-03"}
    assert [(each.due.day, each.state) for each in system.client.days(**span)] == [(8, "planned")]
    system.start()
    system.at("2027-03-08 06:00")
    assert [(each.due.day, each.state) for each in system.client.days(**span)] == [(8, "finished")]
    assert system.client.days(from_="2027-03-08", to="2027-03-08") == []
    assert [run.job for run in system.client.runs(date="2027-03-03")] == ["weekly"]


@sqlite
def test_rehearsals_and_disabled_times_are_no_occurrences(system):
    system.apply(JOBS + '  manual: {program: "work:ok"}')
    system.start()
    system.client.start("manual", no_deliver=True), system.client.disable("load")
    system.settle()
    assert {each.job for each in system.client.days()} == {"report"}
    system.client.start("manual")
    system.settle()
    assert states(system, "man*") == {1: "finished"}


@sqlite
def test_a_bypass_shows_and_so_do_changes_to_coming_nights(system):
    system.apply(JOBS)
    system.start()
    system.at("2027-03-01 23:30")
    bypass = system.client.bypass("load").id
    system.settle()
    with system.database.transaction("write") as tx:
        for date, action in (("2027-03-03", "cancel"), ("2027-03-04", "bypass"), ("2027-03-05", "hold")):
            night_changes.save(tx, [NightChange("load", "", date, action, None, "ada", tx.now, None)])
    found = system.client.days("load", to="2027-03-05")
    assert (found[0].run, system.client.jobs("load")[0].last_status) == (bypass, "finished/bypassed")
    assert [each.state for each in found] == ["finished", "planned", "skipped", "planned", "planned"]
    assert [each.bypassed for each in found] == [True, False, False, True, False]
    assert states(system, "bill", from_="2027-03-03", to="2027-03-04") == {3: "skipped", 4: "planned"}


@sqlite
def test_many_jobs_are_read_together(system):
    system.apply(
        JOBS + "".join(f'  j{n}: {{start: {{after: bill}}, program: "work:ok"}}\n' for n in range(20))
    )
    assert {(each.date.day, each.state) for each in system.client.days("j*")} == {
        (1, "planned"),
        (2, "planned"),
    }


@sqlite
def test_what_is_refused(system, monkeypatch):
    system.apply(JOBS)
    with pytest.raises(NotFound, match="Did you mean 'load'"):
        system.client.days("laod")
    with pytest.raises(BadInput, match="Swap"):
        system.client.days(from_="today", to="yesterday")
    with pytest.raises(BadInput, match="more than 400 days"):
        system.client.days(from_="2020-01-01")
    assert list(states(system, "load", from_="2027-04-01")) == [1, 2, 3, 4, 5, 6, 7]
    for most in (0, 3):
        monkeypatch.setattr(limits, "DAYS_OCCURRENCES", most)
        with pytest.raises(BadInput, match=f"more than {most} occurrences"):
            system.client.days()


def test_a_days_runs_whenever_they_ran(system):
    client = system.client
    system.apply(JOBS)
    system.start()
    quick, slow = client.submit("work:ok"), system.submit_blocking()
    waiting, old = (
        client.submit("work:ok", target="absent"),
        client.start("load", date="2027-02-01", alone=True),
    )
    client.disable("load")
    system.settle()
    system.at("2027-03-09 12:00")
    system.open_gate()
    client.submit("work:ok")
    assert [run.id for run in client.runs(date="2027-03-01", job="work:*")] == [waiting, slow, quick]
    assert [run.id for run in client.runs(date="-8d", status="finished", before=slow)] == [quick]
    assert [run.id for run in client.runs(date=dt.date(2027, 2, 1), job="l*", since="30d")] == [old]


def test_a_cell_has_the_gravest_state_and_a_narrow_terminal_gets_signs(monkeypatch):
    def day(job, number, state, **more):
        due = dt.datetime(2027, 3, number, tzinfo=dt.UTC)
        return JobDay(job=job, date=due.date(), due=due, state=state, run=None, **more)

    found = [day("a", 1, "finished"), day("a", 1, "failed"), day("a", 1, "planned"), day("b", 3, "planned")]
    found += [day("a", 2, "finished"), day("a", 2, "finished", bypassed=True)]
    monkeypatch.setattr(terminal, "width", lambda: None)
    assert list(layout(found)) == [
        "JOB  Mon 03-01  Tue 03-02  Wed 03-03",
        "a    failed     bypassed   -",
        "b    -          -          planned",
    ]
    monkeypatch.setattr(terminal, "width", lambda: 33)
    assert list(layout(found))[1:] == [
        "JOB 01 02 03",
        "a   F  B  -",
        "b   -  -  p",
        "",
        "F failed, p planned, B bypassed",
    ]
