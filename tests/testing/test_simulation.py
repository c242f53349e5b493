import datetime as dt
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nightrun
from nightrun import testing

NIGHT = """
load: {start: {time: "02:00"}, program: "absent:load", python: venv/bin/python, code: absent, timeout: 2h}
report: {start: {after: load}, run: [/absent/report, "{{ date }}"], env: {KEY: {from_env: ABSENT}}}
"""


@pytest.fixture
def play(tmp_path):
    def play(jobs, **options):
        (tmp_path / "jobs.yaml").write_text("jobs:" + jobs.replace("\n", "\n  "))
        return testing.play(tmp_path / "jobs.yaml", **{"start": dt.date(2027, 3, 1), "days": 3, **options})

    return play


def starts(played, job):
    return [f"{run.started:%d %H:%M}" for run in played.runs(job) if run.started]


def test_a_month_with_its_clock_change(play, tmp_path):
    played = play(NIGHT, days=31, durations={"load": "40m"}, timezone="America/New_York")
    assert starts(played, "report") == [f"{day:02} {'03' if day == 14 else '02'}:40" for day in range(1, 32)]
    assert played.steps[1].args == ["/absent/report", "2027-03-01"]
    assert os.listdir(tmp_path) == ["jobs.yaml"]


def test_failures_timeouts_and_an_operator(play):
    played = play(NIGHT, durations={"load@2027-03-02": "3h"}, failures={"load@2027-03-03": 1})
    assert list(played.outcomes("load").values()) == ["finished", "timeout", "error"]
    assert [f"{each.topic} {each.time:%d %H}" for each in played.alerts if each.job == "load"] == [
        "failed 02 04",
        "failed 03 02",
    ]
    played.client.restart(played.runs("load")[-1].id)
    assert played.play(until="2027-03-04 01:00").outcomes("report")["2027-03-03"] == "finished"


def test_the_homes_work_processes_count_and_its_database_does_not(play, tmp_path):
    (tmp_path / "nightrun.toml").write_text('work_processes = 2\nscheduler_interval = "7m"\n')
    played = play(
        "".join(f"\n{name}: {{start: {{time: '02:00'}}, run: x}}" for name in "abc"),
        days=1,
        default_duration="1h",
    )
    first, second, third = sorted(run.started for run in played.runs())
    assert (first, (third - first).total_seconds() >= 3600) == (second, True)
    assert not (tmp_path / ".nightrun").exists()


def test_files_and_events_start_jobs(play):
    jobs = """
take: {start: {file: {path: "in/*.csv", stable: 5m}}, run: [x, "{{ event.path }}"], target: far}
go: {start: {event: GO}, run: x, target: "group:near"}"""
    files = {"2027-03-01 02:10": ["in/a.csv", "in/a.txt"], "2027-03-02 05:00": "in/b.csv"}
    played = play(jobs, files=files, events={"2027-03-03 12:00": ("GO", "1")})
    assert starts(played, "take") == ["01 02:15", "02 05:05"]
    assert [Path(step.args[1]).name for step in played.steps if step.job == "take"] == ["a.csv", "b.csv"]
    assert starts(played, "go") == ["03 12:00"]


def test_members_steps_results_and_codes(play):
    jobs = """
night:
  start: {time: "01:00"}
  members:
    count: {program: "a:b"}
    post:
      start: {after: count}
      steps: [{name: one, run: [x, "{{ results.count.rows }}"], ok: [0, 4]}, {run: y}]"""
    played = play(
        jobs,
        results={"night/count": lambda step: {"rows": step.date.day}},
        return_codes={"night/post/one": 4, "night/post/one@2027-03-02": 8},
        skips=["night/count@2027-03-03"],
        durations={"night/post": "1h"},
    )
    assert [step.args for step in played.steps if step.step == "one"] == [["x", "1"], ["x", "2"]]
    assert [f"{run.ended:%H:%M}" for run in played.runs("night/post")[:2]] == ["02:00", "01:30"]
    assert list(played.outcomes("night/count").values()) == ["finished", "finished", "skipped"]


def test_a_name_may_hold_an_at_sign(play):
    played = play(
        '\nbackup@db1: {start: {time: "02:00"}, run: x}',
        failures=["backup@db1@2027-03-02"],
        durations={"backup@db1": "1h"},
    )
    assert list(played.outcomes("backup@db1").values()) == ["finished", "error", "finished"]
    assert f"{played.runs()[0].ended:%H:%M}" == "03:00"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"failures": ["laod"]}, "Did you mean 'load'"),
        ({"failures": ["load@tomorrow"]}, "needs a date"),
        ({"durations": {"load": "long"}}, "durations"),
        ({"durations": {"load": lambda step: -1}}, "takes a duration"),
        ({"files": {"2027-02-01 00:00": "a"}}, "has passed"),
        ({"events": ["GO"]}, "takes a time"),
        ({"days": None}, "how long"),
    ],
)
def test_a_wrong_scenario_is_refused(play, options, cause):
    with pytest.raises(nightrun.BadInput, match=cause):
        play(NIGHT, **options)


def test_the_manuals_tests_pass(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/testing.md").read_text()
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "3 passed" in done.stdout, done.stdout


def test_branches_follow_the_given_results_and_codes(play):
    jobs = """
load:
  start: {time: "02:00"}
  steps:
    - {name: count, run: x, skip_codes: [99]}
    - {name: post, if: results.count.rows > 0, run: y}
report: {start: {after: load}, program: "a:b", params: {last: "{{ results.load }}"}}"""
    results = {"load/count": {"rows": 0}, "load/count@2027-03-02": {"rows": 5}, "load/post": "posted"}
    played = play(jobs, results=results, return_codes={"load/count@2027-03-03": 99})
    assert [step.date.day for step in played.steps if step.step == "post"] == [2]
    assert [step.params["last"] for step in played.steps if step.job == "report"] == [{"rows": 0}, "posted"]
    assert played.outcomes("report")["2027-03-03"] == "skipped"
