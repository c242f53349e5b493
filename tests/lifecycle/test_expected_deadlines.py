"""Other days and rehearsals neither meet nor spoil the deadline that a follower has tonight."""

import pytest

JOBS = """
jobs:
  load:  {start: %s, overlap: allow, program: "work:block", params: {gate: gate}}
  stock: {start: {time: "21:00"}, program: "work:ok"}
  bill:  {start: {after: load}, deadline: "06:00", program: "work:ok"}
  close: {start: {after: [bill, {job: stock, if_not_due: run}]}, deadline: %s, program: "work:ok"}
"""
TIMED = JOBS % ('{time: "23:00"}', "7h")
ASIDE = pytest.mark.parametrize(
    "how", [{"date": "2027-02-01"}, {"no_deliver": True}], ids=["old", "rehearsal"]
)


def begin(system, jobs):
    system.write("open", "")
    system.apply(jobs)
    system.start()
    system.at("2027-03-01 21:00")


def expected(system):
    waiting = [run for run in system.runs() if run.job in ("bill", "close") and not run.ended]
    return [(run.deadline and f"{run.deadline:%d %H:%M}", run.late) for run in waiting]


@ASIDE
@pytest.mark.parametrize("jobs", [TIMED, JOBS % ("{event: GO}", '"06:00"')], ids=["time", "event"])
def test_it_does_not_meet_tonights_deadline(system, jobs, how):
    begin(system, jobs)
    system.at("2027-03-01 23:00")
    for time, late in (("02:00", False), ("06:30", True)):
        system.at(f"2027-03-02 {time}")
        system.client.start("load", {"gate": "open"}, **how)
        system.settle()
        assert expected(system) == [("02 06:00", late)] * 2
    assert [run.late for run in system.runs() if run.job in ("bill", "close") and run.ended] == [False] * 4


@pytest.mark.databases("sqlite")
@ASIDE
def test_it_does_not_bring_tonights_deadline_forward(system, how):
    begin(system, TIMED)
    system.client.start("load", **how)
    system.at("2027-03-01 23:00")
    assert expected(system) == [("02 06:00", False)] * 2


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("how", [{"date": "2027-02-01"}, {"no_deliver": True}, {}])
def test_withdrawing_another_run_leaves_tonights_deadline(system, how):
    begin(system, TIMED)
    system.at("2027-03-01 23:00")
    other = system.client.start("load", target="absent", **how)
    system.client.cancel(other)
    system.settle()
    assert expected(system) == [("02 06:00", False)] * 2


@pytest.mark.databases("sqlite")
@ASIDE
def test_it_does_not_undo_that_todays_event_has_come(system, how):
    jobs = JOBS % ("{event: GO}", '"06:00"')
    begin(system, jobs)
    system.client.raise_event("GO")
    system.open_gate()
    system.client.start("load", **how)
    system.settle()
    assert expected(system) == [("03 06:00", False)] * 2
