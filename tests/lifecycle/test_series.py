"""Jobs that start by time: the next run, missed times and overlap."""

import pytest

from nightrun import Refused


def dues(system, job, status):
    return [f"{run.due:%d %H:%M}" for run in system.runs(job) if status in (str(run.status), str(run.reason))]


def test_a_daily_job_always_shows_its_next_run(system):
    system.apply('jobs: {backup: {start: {time: "17:00"}, program: "work:ok"}}')
    system.start()
    system.at("2027-03-01 16:59:59")
    assert system.outcomes() == ["released"]

    system.at("2027-03-01 17:00")
    assert system.outcomes() == ["finished", "released"]
    assert dues(system, "backup", "released") == ["02 17:00"]


def test_a_single_time_runs_once_and_a_past_one_never(system):
    system.apply("""
        jobs:
          once: {start: {at: 2027-03-01 13:00}, program: "work:ok"}
          past: {start: {at: 2027-03-01 11:00}, program: "work:ok"}
    """)
    system.start()
    system.at("2027-03-05 00:00")
    assert [(run.job, run.status) for run in system.runs()] == [("once", "finished")]


def test_a_job_without_a_condition_is_scheduled_until_it_is_first_started(system):
    system.apply('jobs: {adhoc: {program: "work:ok"}}')
    system.start()
    system.settle()
    (scheduled,) = system.runs()
    assert scheduled.status == "scheduled"

    assert system.client.start("adhoc", {"value": "x"}) == scheduled.id
    system.settle()
    assert [(run.status, run.result) for run in system.runs()] == [("finished", "x")]


def test_the_date_is_the_planned_day_in_the_jobs_zone(system):
    system.apply('jobs: {late: {start: {time: "23:30"}, timezone: America/New_York, program: "work:ok"}}')
    system.start()
    system.at("2027-03-02 09:00")
    assert str(system.runs()[0].date) == "2027-03-01"


@pytest.mark.parametrize(
    ("missed", "finished", "passed_over"),
    [("once", ["02 08:00"], "719 starts"), ("skip", [], "720 starts")],
)
def test_720_missed_times_follow_the_rule_and_the_series_goes_on(system, missed, finished, passed_over):
    system.clock.set("2027-03-01 20:00:30")
    system.apply(f'jobs: {{poll: {{start: {{cron: "* * * * *"}}, missed: {missed}, program: "work:ok"}}}}')
    system.clock.set("2027-03-02 08:00:30")
    system.start()
    system.settle()
    assert dues(system, "poll", "finished") == finished
    (record,) = [run for run in system.runs() if run.failed]
    assert record.reason == "missed"
    assert passed_over in record.message

    system.at("2027-03-02 08:01")
    assert dues(system, "poll", "finished") == [*finished, "02 08:01"]


def test_missed_all_runs_each_time_in_order(system):
    system.apply('jobs: {poll: {start: {every: 1h}, missed: all, program: "work:ok"}}')
    system.clock.set("2027-03-01 16:30")
    system.start()
    system.settle()
    assert dues(system, "poll", "finished") == ["01 13:00", "01 14:00", "01 15:00", "01 16:00"]


def test_missed_skip_still_runs_a_time_that_has_just_come(system):
    system.apply('jobs: {poll: {start: {every: 1h}, missed: skip, program: "work:ok"}}')
    system.start()
    system.at("2027-03-01 15:00:01")  # as when the machine wakes from sleep
    assert system.outcomes() == ["missed", "finished", "released"]
    assert dues(system, "poll", "finished") == ["01 15:00"]


@pytest.mark.parametrize(
    ("overlap", "meanwhile", "afterwards"),
    [
        ("queue", ["active", "released"], ["finished", "finished", "released"]),
        ("skip", ["active", "missed", "released"], ["finished", "missed", "released"]),
        ("allow", ["active", "active", "released"], ["finished", "finished", "released"]),
    ],
)
def test_overlap(system, overlap, meanwhile, afterwards):
    system.apply(f'jobs: {{slow: {{start: {{every: 1h}}, overlap: {overlap}, program: "work:block"}}}}')
    system.start()
    system.at("2027-03-01 13:00")
    system.at("2027-03-01 14:00")
    assert system.outcomes() == meanwhile
    system.open_gate()
    assert system.outcomes() == afterwards


def test_times_that_pass_while_a_run_queues_follow_missed(system):
    system.apply('jobs: {slow: {start: {every: 1h}, program: "work:block"}}')
    system.start()
    for hour in range(13, 18):
        system.at(f"2027-03-01 {hour}:00")
    system.open_gate()
    assert dues(system, "slow", "finished") == ["01 13:00", "01 14:00", "01 17:00"]
    assert dues(system, "slow", "missed") == ["01 15:00"]


def test_a_start_by_hand_never_makes_a_second_copy(system):
    system.apply("""
        jobs:
          queued: {program: "work:block"}
          skipping: {program: "work:block", overlap: skip}
    """)
    system.start(work_processes=4)
    queued = [system.client.start("queued") for _ in range(2)]
    first = system.client.start("skipping")
    system.settle()
    assert system.statuses(queued) == ["active", "released"]
    with pytest.raises(Refused, match=f"'overlap: skip', and its run {first} has not ended"):
        system.client.start("skipping")


def test_a_cancelled_run_does_not_end_the_series(system):
    system.apply('jobs: {daily: {start: {time: "17:00"}, program: "work:fail"}}')
    system.start()
    system.client.cancel("daily")
    system.at("2027-03-02 17:00")
    assert system.outcomes() == ["withdrawn", "error", "released"]
    assert dues(system, "daily", "released") == ["03 17:00"]


def test_times_that_pass_while_a_job_is_disabled_are_dropped(system):
    system.apply('jobs: {daily: {start: {time: "17:00"}, program: "work:ok"}}')
    system.start()
    system.at("2027-03-01 16:50")
    system.client.disable("daily")
    system.at("2027-03-01 17:10")
    assert system.outcomes() == ["scheduled"]

    system.client.enable("daily")
    system.settle()
    assert system.outcomes() == ["released"]
    assert dues(system, "daily", "released") == ["02 17:00"]


def test_a_pause_drops_nothing_and_resume_goes_on_by_missed(system):
    system.apply("""
        jobs:
          once: {start: {every: 1h}, program: "work:ok"}
          skip: {start: {every: 1h}, missed: skip, program: "work:ok"}
    """)
    system.start()
    system.client.pause()
    submitted = system.client.submit("work:ok")
    system.at("2027-03-01 13:00")
    system.at("2027-03-01 14:01")
    assert system.outcomes() == ["released", "released", "ready"]

    system.client.resume()
    system.settle()
    assert system.statuses([submitted]) == ["finished"]
    assert system.outcomes("once") == ["missed", "finished", "released"]
    assert system.outcomes("skip") == ["missed", "released"]


def test_apply_updates_waiting_runs_but_not_started_ones_and_keeps_holds(system):
    system.apply('jobs: {job: {start: {time: "13:00"}, program: "work:block"}}')
    system.start()
    system.at("2027-03-01 13:00")
    system.client.hold("job")
    system.apply('jobs: {job: {start: {time: "15:00"}, class: A, program: "work:ok"}}')
    started, waiting = system.runs()
    assert (started.status, started.job_class) == ("active", "C")
    assert (waiting.status, waiting.job_class, f"{waiting.due:%d %H}") == ("scheduled", "A", "02 15")


def test_a_change_that_leaves_the_start_alone_keeps_the_rhythm(system):
    system.apply('jobs: {job: {start: {every: 1h}, program: "work:ok"}}')
    system.clock.set("2027-03-01 12:40")
    system.apply('jobs: {job: {start: {every: 1h}, program: "work:ok", params: {value: new}}}')
    system.start()
    system.at("2027-03-01 13:00")
    assert [run.result for run in system.runs()] == ["new", None]


def test_a_pruned_job_withdraws_its_next_run_and_keeps_its_history(system):
    system.apply('jobs: {job: {start: {every: 1h}, program: "work:ok"}}', project="night")
    system.start()
    system.at("2027-03-01 13:00")
    system.apply("jobs: {}", project="night", prune=True)
    system.at("2027-03-01 15:00")
    assert system.outcomes() == ["finished", "withdrawn"]


def test_three_instances_make_one_run_for_a_due_time(system):
    system.apply('jobs: {job: {start: {time: "13:00"}, program: "work:ok"}}')
    for name in ("one", "two", "three"):
        system.start(name)
    system.at("2027-03-01 13:00")
    assert system.outcomes() == ["finished", "released"]


def test_thirty_seconds_stay_thirty_seconds_when_the_clocks_change(system):
    system.clock.set("2026-03-08T01:59:00-08:00")
    system.apply('jobs: {job: {start: {every: 30s}, timezone: America/Los_Angeles, program: "work:ok"}}')
    system.start()
    for finished in (1, 2, 3):
        system.clock.advance(seconds=30)
        system.settle()
        assert system.outcomes() == ["finished"] * finished + ["released"]


def test_a_scheduler_interval_delays_starts_and_zero_stops_them(system):
    system.start()
    system.client.config_set("rdisp/btctime", "60")
    system.clock.set("2027-03-01 12:00:10")
    number = system.client.submit("work:ok")
    system.at("2027-03-01 12:00:59")
    assert system.statuses([number]) == ["ready"]
    system.at("2027-03-01 12:01")
    assert system.statuses([number]) == ["finished"]

    system.client.config_set("scheduler_interval", "0")
    number = system.client.submit("work:ok")
    system.at("2027-03-02 12:00")
    assert system.statuses([number]) == ["ready"]
    system.client.config_unset("scheduler_interval")
    system.settle()
    assert system.statuses([number]) == ["finished"]
