"""Ordinary schedules with default settings, and the occurrence that each successor has to take."""

import datetime as dt

import pytest
from nights import begin, jobs, live, nights, remove

from nightrun import Refused


def test_1_the_morning_takes_last_evenings(system):
    begin(system, "23:30", "06:00")
    live(system, "2027-03-03 06:00")
    assert nights(system) == [("02", "finished", "01 23:30"), ("03", "finished", "02 23:30")]


def test_2_yesterdays_mended_load_does_not_release_todays_report(system):
    begin(system, "06:30", "06:00")
    remove(system, "input")
    live(system, "2027-03-02 20:00")
    system.write("input", "")
    system.client.restart("load")
    live(system, "2027-03-03 06:29")
    assert [night for night in nights(system) if night[0] == "03"] == []
    live(system, "2027-03-03 06:30")
    assert sorted(nights(system)) == [
        ("02", "finished", "02 06:30"),
        ("02", "predecessor", "02 06:30"),
        ("03", "finished", "03 06:30"),
    ]


def test_3_the_same_time_waits_for_todays(system):
    begin(system, "02:00", "02:00")
    live(system, "2027-03-02 12:00")
    remove(system, "gate")
    live(system, "2027-03-03 02:00")
    assert nights(system) == [("02", "finished", "02 02:00")]
    system.open_gate()
    assert nights(system)[1:] == [("03", "finished", "03 02:00")]


def test_4_an_early_start_by_hand_does_not_stand_for_tonights(system):
    begin(system, "05:00", "06:00")
    live(system, "2027-03-01 20:00")
    system.client.start("load")
    system.settle()
    remove(system, "gate")
    remove(system, "input")
    live(system, "2027-03-02 06:00")
    assert nights(system) == []
    system.open_gate()
    assert nights(system) == [("02", "predecessor", "02 05:00")]


def test_5_a_start_by_hand_mends_the_night(system):
    begin(system, "23:30", "06:00")
    remove(system, "input")
    live(system, "2027-03-02 01:00")
    system.write("input", "")
    system.client.start("load")
    live(system, "2027-03-02 05:59")
    assert nights(system) == []
    live(system, "2027-03-02 06:00")
    assert nights(system) == [("02", "finished", "02 01:00")]


def test_6_a_rehearsal_releases_nothing(system):
    begin(system, "23:30", "06:00")
    system.client.hold("load")
    live(system, "2027-03-02 01:00")
    system.client.start("load", no_deliver=True)
    live(system, "2027-03-02 07:00")
    assert system.outcomes("load") == ["scheduled", "finished"]
    assert system.outcomes("report") == ["released"]


def test_7_a_daily_job_follows_a_weekly_one_within_since(system):
    begin(system, 'cron: "0 3 * * sun"', 'time: "06:00", after: load, since: 7d', at="2027-03-06 12:00")
    live(system, "2027-03-13 12:00")
    assert nights(system) == [(f"{day:02}", "finished", "07 03:00") for day in range(7, 14)]


def test_8_without_since_it_runs_on_sunday_and_check_warns(system):
    begin(system, 'cron: "0 3 * * sun"', "06:00", at="2027-03-06 12:00")
    (warning,) = system.client.check([system.folder / "jobs.yaml"]).warnings
    assert "such as Mon 2027-03-08 06:00, 'load' is not due" in warning
    live(system, "2027-03-14 12:00")
    assert [night[:2] for night in nights(system)] == [
        (f"{day:02}", "finished" if day in (7, 14) else "missed") for day in range(7, 15)
    ]


def test_9_mondays_takes_fridays(system):
    applied = begin(system, 'cron: "0 23 * * mon-fri"', 'cron: "0 6 * * mon-fri"', at="2027-03-05 12:00")
    live(system, "2027-03-09 12:00")
    assert nights(system) == [("08", "finished", "05 23:00"), ("09", "finished", "08 23:00")]
    assert applied.warnings == []


@pytest.mark.parametrize(
    ("back", "reports"),
    [
        ("2027-03-03 09:00", [("03", "finished", "02 23:30")]),
        ("2027-03-04 00:30", [("03", "finished", "03 23:30"), ("04", "finished", "03 23:30")]),
    ],
)
def test_10_after_a_downtime_the_report_takes_the_load_that_caught_up(system, back, reports):
    begin(system, "23:30", "02:30")
    system.stop()
    system.clock.set(back)
    system.start()
    system.settle()
    live(system, "2027-03-04 03:00" if "00:30" in back else back)
    assert system.outcomes("load") == ["missed", "finished", "released"]
    assert nights(system) == [("02", "missed", None), *reports]


def test_11_with_missed_all_each_report_takes_its_own_night(system):
    system.apply("""
        jobs:
          load: {start: {time: "23:30"}, missed: all, program: "work:ok"}
          report: {start: {time: "02:30", after: load}, missed: all, program: "work:block"}
    """)
    system.clock.set("2027-03-05 09:00")
    system.start()
    system.settle()
    assert (system.outcomes("load").count("finished"), nights(system)) == (4, [])
    system.open_gate()
    live(system, "2027-03-06 02:30")
    assert nights(system) == [(f"{day + 1:02}", "finished", f"{day:02} 23:30") for day in range(1, 6)]
    assert system.client.get("report").started == dt.datetime(2027, 3, 6, 2, 30, tzinfo=dt.UTC)


def test_12_of_an_hourly_job_the_latest_is_taken(system):
    begin(system, 'cron: "0 * * * *"', "06:10", at="2027-03-02 03:30")
    live(system, "2027-03-02 06:10")
    assert nights(system) == [("02", "finished", "02 06:00")]


def test_12_with_match_all_each_of_the_24_is_needed(system):
    begin(system, 'cron: "0 * * * *"', 'time: "06:10", after: {job: load, match: all}', at="2027-03-01 06:30")
    remove(system, "input")
    live(system, "2027-03-01 07:00")
    failed = system.client.get("load").id
    system.write("input", "")
    live(system, "2027-03-02 06:10")
    assert nights(system) == [("02", "predecessor", "01 07:00")]
    system.client.restart(failed)
    system.settle()
    assert [night[1] for night in nights(system)] == ["predecessor", "finished"]


def test_13_an_older_run_that_ends_later_does_not_count(system):
    system.clock.set("2027-03-02 04:30")
    system.apply("""
        jobs:
          load:
            start: {cron: "0 * * * *"}
            overlap: allow
            shell: 'case $NIGHTRUN_DUE in *T05:*) until [ -e gate ]; do sleep 0.01; done;; *) exit 1;; esac'
          report: {start: {time: "06:10", after: load}, program: "work:ok"}
    """)
    system.start()
    for time, outcomes in (("05:00", ["active", "released"]), ("06:00", ["active", "error", "released"])):
        system.clock.set(f"2027-03-02 {time}")
        system.until(lambda outcomes=outcomes: system.outcomes("load") == outcomes)
    system.clock.set("2027-03-02 06:10")
    system.until(lambda: nights(system))
    system.clock.set("2027-03-02 06:20")
    system.open_gate()
    assert system.outcomes("load")[0] == "finished"
    assert nights(system) == [("02", "predecessor", "02 06:00")]


def test_14_a_list_falls_due_with_its_first_and_waits_for_the_other(system):
    system.apply("""
        jobs:
          bank: {start: {time: "23:00"}, program: "work:ok"}
          stock: {start: {time: "01:00"}, program: "work:ok"}
          close: {start: {after: [bank, stock]}, program: "work:ok"}
    """)
    system.start()
    live(system, "2027-03-03 12:00")
    closes = [(str(run.date), f"{run.started:%d %H:%M}") for run in system.runs("close") if run.started]
    assert closes == [("2027-03-01", "02 01:00"), ("2027-03-02", "03 01:00")]


def test_15_a_repeated_failure_is_not_restarted(system):
    begin(system, "23:30", "after: load")
    remove(system, "input")
    live(system, "2027-03-02 01:00")
    failed = system.client.get("load").id
    system.write("input", "")
    again = system.client.repeat(failed)
    system.settle()
    with pytest.raises(Refused, match=f"repeated as run {again}"):
        system.client.restart(failed)
    assert system.outcomes("report") == ["predecessor", "finished", "released"]


def test_18_the_evening_takes_that_mornings(system):
    applied = begin(system, "08:00", "22:00", at="2027-03-01 07:00")
    live(system, "2027-03-02 22:00")
    assert nights(system) == [("01", "finished", "01 08:00"), ("02", "finished", "02 08:00")]
    assert applied.warnings == []


def test_19_the_night_on_which_the_clocks_go_back_is_as_any_other(system):
    begin(system, "18:00", "06:00", "timezone: Europe/Berlin", at="2027-10-29 12:00")
    live(system, "2027-11-01 12:00")
    assert nights(system) == [
        ("30", "finished", "29 16:00"),
        ("31", "finished", "30 16:00"),
        ("01", "finished", "31 17:00"),
    ]


def test_20_a_changed_time_leaves_the_recorded_night_as_it_was(system):
    begin(system, "23:30", "06:00")
    live(system, "2027-03-02 03:00")
    system.apply(jobs('time: "22:00"', 'time: "06:00", after: load'))
    live(system, "2027-03-03 06:00")
    assert nights(system) == [("02", "finished", "01 23:30"), ("03", "finished", "02 22:00")]
