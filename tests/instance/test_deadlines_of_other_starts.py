"""The deadlines of successors when a night is started early, run again or backfilled."""

import pytest
from watched_files import look

JOBS = """
jobs:
  load: {start: {time: "22:00"%s}, program: "work:ok"}
  bill: {start: {after: load}, program: "work:ok"}
  report: {start: {after: bill}, deadline: "06:00", program: "work:ok"}
"""


def reports(system):
    return [
        (f"{run.date:%d}", f"{run.deadline:%d %H}", run.late) for run in system.runs("report") if run.ended
    ]


def test_a_backfill_gives_every_days_successor_the_same_deadline(system):
    system.apply(JOBS % "")
    system.start()
    system.client.backfill("load", from_="-3d", to="yesterday")
    system.settle()
    assert reports(system) == [(day, "02 06", False) for day in ("26", "27", "28")]


def test_a_night_that_was_done_in_time_is_not_late_when_it_is_run_again(system):
    system.apply(JOBS % "")
    system.start()
    system.at("2027-03-01 22:00")
    system.at("2027-03-02 12:00")
    system.client.repeat("load")
    system.settle()
    assert reports(system) == [("01", "02 06", False), ("01", "03 06", False)]


def test_a_night_that_is_started_early_keeps_its_deadline(system):
    system.clock.set("2027-03-01 05:50")
    system.apply(JOBS % "")
    system.start()
    system.client.release("load", now=True)
    system.settle()
    assert reports(system) == [("01", "02 06", False)]


@pytest.mark.parametrize("backfill", [False, True])
def test_a_start_that_waits_for_an_earlier_days_file_puts_no_successor_at_risk(system, backfill):
    system.apply(JOBS % ', file: "in/{{ date }}.csv"')
    system.start()
    system.client.cancel("load")
    if backfill:
        system.client.backfill("load", from_="-3d", to="yesterday")
    else:
        system.client.start("load", date="yesterday")
    look(system)
    assert [(run.deadline, run.at_risk) for run in system.runs("report")] == [(None, False)]
