"""The forecast, what a dry run says of the next starts, and backfills."""

import pytest

from nightrun import BadInput, Refused
from nightrun.explain.forecast.dependants import Dependants
from nightrun.readiness.plan import Plan

NIGHT = """
    jobs:
      load:   {start: {time: "20:00"}, program: "work:block"}
      rescue: {start: {after: {job: load, when: failed}}, program: "work:ok"}
      close:
        start: {after: load}
        members:
          bank:   {program: "work:ok"}
          mend:   {start: {after: {job: bank, when: failed}}, program: "work:ok"}
          report: {start: {after: bank, time: "21:00"}, program: "work:ok"}
      backup: {start: {after: close, window: "22:00-06:00"}, program: "work:ok"}
"""


def test_it_lists_dependants_with_the_times_that_history_suggests(system):
    system.apply(NIGHT)
    assert [each.end for each in system.client.forecast(to="+1d")] == [None] * 5
    system.start()
    system.at("2027-03-01 20:00")
    system.clock.advance(minutes=30)
    system.open_gate()
    system.at("2027-03-01 21:00")
    system.at("2027-03-01 22:00")
    assert [
        f"{each.job} {each.due:%d %H:%M} {each.start:%H:%M}-{each.end:%H:%M}"
        for each in system.client.forecast(to="+1d")
    ] == [
        "load 02 20:00 20:00-20:30",
        "close 02 20:00 20:30-21:00",
        "close/bank 02 20:00 20:30-20:30",
        "close/report 02 20:00 21:00-21:00",
        "backup 02 20:00 22:00-22:00",
    ]
    assert [(each.job, each.due.day) for each in system.client.forecast("backup", count=2)] == [
        ("backup", 2),
        ("backup", 3),
    ]


def test_it_promises_nothing_that_was_withdrawn_started_early_or_disabled(system):
    system.apply(NIGHT + '      once: {start: {at: 2027-03-09}, program: "work:ok"}')
    system.client.cancel("once")
    system.client.cancel("load")
    system.client.release("load", now=True)
    system.start()
    system.settle()
    assert system.client.forecast("once") == []
    assert system.client.forecast("load")[0].due.day == 3
    system.client.disable("close")
    assert {each.job for each in system.client.forecast()} == {"load"}
    assert system.client.forecast("backup") == []


def test_a_successor_is_listed_until_its_series_ends(system, monkeypatch):
    looked_at, starts = [], Dependants.starts
    monkeypatch.setattr(Dependants, "starts", lambda *given: looked_at.append(given) or starts(*given))
    system.apply("""
        jobs:
          poll: {start: {every: 1h}, run: "true"}
          load: {start: {after: poll, until: 2027-03-01 14:00}, run: "true"}
    """)
    assert [each.due.hour for each in system.client.forecast("load")] == [13, 14]
    assert len(looked_at) < 5


def test_a_dry_run_shows_how_the_next_starts_would_change(system):
    system.apply('jobs: {a: {start: {time: "20:00"}, run: "true"}, b: {start: {every: 1h}, run: "true"}}')
    changed = 'jobs: {a: {start: {time: "21:00"}, run: "true"}, b: {start: {every: 1h}, run: "false"}}'
    a, b = system.apply(changed, dry_run=True).changes
    assert [due.hour for due in a.starts_before + a.starts_after] == [20, 20, 20, 21, 21, 21]
    assert b.starts_before == b.starts_after == []


def test_a_date_has_its_own_due_time(system):
    system.apply('jobs: {j: {start: {cron: "0 2 * * mon"}, run: "true"}}')
    dues = [system.client.get(system.client.start("j", date=day)).due for day in ("2027-02-22", "2027-02-23")]
    assert [f"{due:%d %H:%M}" for due in dues] == ["22 02:00", "23 12:00"]


def test_a_backfill_runs_each_due_time_in_order(system):
    system.apply("""
        calendars: {c: {}}
        jobs: {j: {calendar: c, start: {cron: "0 2,14 12,14,20 * *", on_closed_day: next}, program: "work:block"}}
    """)
    numbers = system.client.backfill("j", from_="2027-02-12", to="2027-02-14")
    assert [f"{run.date:%d} {run.due:%d %H}" for run in map(system.client.get, numbers)] == [
        "12 12 02",
        "12 12 14",
        "14 15 02",
        "14 15 14",
    ]
    system.start()
    system.settle()
    assert system.statuses(numbers) == ["active", "released", "released", "released"]
    system.client.kill(numbers[0])
    system.settle()
    assert system.statuses(numbers) == ["killed", "active", "released", "released"]


def test_a_job_without_times_is_backfilled_day_by_day(system):
    system.apply('jobs: {j: {overlap: skip, program: "work:ok"}}')
    system.client.backfill("j", from_="2027-02-26", to="2027-02-28")
    with pytest.raises(Refused, match="overlap: skip"):
        system.client.backfill("j", from_="2027-02-26", to="2027-02-28")
    system.start()
    system.settle()
    assert [(run.date.day, run.status) for run in system.runs()] == [
        (day, "finished") for day in (26, 27, 28)
    ]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [
        ("2027-02-02", "2027-02-01", "Swap"),
        ("2027-02-01", "2027-02-02", "more than 1,000 runs"),
        ("1990-01-01", "2027-02-02", "more than 3,660 days"),
        ("2027-02-06", "2027-02-07", "no due time"),
        ("2026-02-02", "2026-02-02", "not 2026"),
    ],
)
def test_a_bad_backfill_makes_no_run(system, first, last, cause):
    system.apply(
        '{calendars: {c: {years: 2027}}, jobs: {j: {calendar: c, start: {cron: "* * * * *"}, run: "true"}}}'
    )
    with pytest.raises(BadInput, match=cause):
        system.client.backfill("j", from_=first, to=last)
    assert len(system.runs()) == 1


def test_a_date_may_be_a_word_which_counts_in_the_jobs_zone(system):
    system.apply("jobs: {far: {timezone: Pacific/Kiritimati, run: 'true'}}")  # there it is 2 March
    numbers = [
        system.client.start("far", date="yesterday"),
        *system.client.backfill("far", from_="2027-03-01", to="today"),
    ]
    assert [system.client.get(each).date.day for each in numbers] == [1, 1, 2]


@pytest.mark.databases("sqlite")
def test_a_long_line_of_followers_is_not_walked_once_for_each_of_them(system, monkeypatch):
    followers = "".join(f"  j{n}: {{run: 'true', start: {{after: j{n - 1}}}}}\n" for n in range(1, 200))
    system.apply(f"jobs:\n  j0: {{run: 'true', start: {{time: '18:00'}}}}\n{followers}")
    asked, definition = [], Plan.definition
    monkeypatch.setattr(Plan, "definition", lambda plan, job: asked.append(job) or definition(plan, job))
    assert [start.job for start in system.client.forecast(job="j199", count=1)] == ["j199"]
    assert 200 <= len(asked) < 2000
