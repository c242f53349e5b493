"""What `forecast` and `why` say of changed nights, and of the occurrences that timed jobs wait for."""

from itertools import pairwise

import pytest

NIGHT = """
    jobs:
      load:   {start: {time: "23:30"}, program: "work:block"}
      bill:   {start: {after: load}, program: "work:ok"}
      report: {start: {time: "23:45", after: bill}, program: "work:ok"}
"""


def outlooks(system, job=None, to="+3d"):
    found = {}
    for each in system.client.forecast(job, to=to):
        found.setdefault(each.job, []).append(each.outlook)
    return found


@pytest.mark.parametrize(
    ("action", "own", "following"),
    [
        ("cancel", [None, "cancelled", None], [None, "skipped", None]),
        ("bypass", [None, "bypassed", None], [None, None, None]),
        ("hold", [None, "held", "waits"], [None, "waits", "waits"]),
    ],
)
def test_a_changed_night_shows_with_what_it_means(system, action, own, following):
    system.apply(NIGHT)
    getattr(system.client, f"{action}_days")("load", date="tomorrow", reason="stocktaking")
    assert outlooks(system) == {"load": own, "bill": following, "report": following}
    assert outlooks(system, "report") == {"report": following}
    changed = system.client.forecast("load")[1]
    assert (changed.note, changed.start is None) == (f"{own[1]} by ada: stocktaking", action != "bypass")


def test_what_was_done_to_the_next_run_shows_too(system):
    system.apply(NIGHT)
    system.client.hold("load")
    assert outlooks(system, to="+2d") == {
        "load": ["held", "waits"],
        "bill": ["waits"] * 2,
        "report": ["waits"] * 2,
    }
    system.client.cancel("load")
    assert outlooks(system, "report") == {"report": ["skipped", None, None]}
    system.client.bypass("load")
    assert outlooks(system, "load") == {"load": ["bypassed", None]}


def test_a_timed_successor_starts_after_the_occurrence_that_it_takes(system):
    system.apply(
        NIGHT
        + '      close: {start: {after: [bill, late]}, run: "true"}\n      late: {start: {time: "01:00"}, run: "true"}'
    )
    system.start()
    system.at("2027-03-01 23:30")
    system.clock.advance(minutes=60)
    system.open_gate()
    report, close = (system.client.forecast(job, count=1)[0] for job in ("report", "close"))
    assert (f"{report.start:%d %H:%M}", report.note) == ("03 00:30", "waits for bill of Tue 2027-03-02 23:30")
    assert [(each.job, f"{each.due:%d %H:%M}") for each in close.waits_for] == [("late", "03 01:00")]
    assert f"{close.start:%d %H:%M}" == "03 01:00"


def test_a_failure_and_a_day_without_a_predecessor_show(system):
    system.apply("""
        jobs:
          load:   {start: {cron: "30 23 * * mon"}, program: "work:fail"}
          report: {start: {time: "06:00", after: load}, program: "work:ok"}
    """)
    system.start()
    system.at("2027-03-01 23:30")
    assert [each.note for each in system.client.forecast("report", count=2)] == [
        "fails, since load of 2027-03-01 is failed",
        "waits while load is not due",
    ]


def test_a_members_change_shows_for_its_chain(system):
    system.apply("""
        jobs:
          close:
            start: {time: "23:30"}
            members: {bank: {run: "true"}, report: {start: {after: bank}, run: "true"}}
          mail: {start: {after: close}, run: "true"}
    """)
    system.client.cancel_days("close/bank", date="today")
    system.client.cancel_days("close/report", date="tomorrow")
    system.client.hold_days("close/bank", date="+2d")
    assert outlooks(system, to="+4d") == {
        "close": ["fails", None, "waits", "waits"],
        "close/bank": ["cancelled", None, "held"],
        "close/report": ["fails", "cancelled", "waits"],
        "mail": ["fails", None, "waits", "waits"],
    }
    system.start()
    for day in (1, 2):
        system.at(f"2027-03-0{day} 23:30")
    assert system.outcomes("mail")[:2] == ["predecessor", "finished"]


def test_an_extra_run_is_listed_with_its_followers(system):
    system.apply(NIGHT)
    number = system.client.start("load", at="2027-03-01 15:00")
    first, second = system.client.forecast(count=2)
    assert (first.job, first.start.hour, first.note) == ("load", 15, f"extra run {number}")
    assert (second.job, second.start.hour) == ("bill", 15)


@pytest.mark.databases("sqlite")
def test_a_long_line_of_timed_jobs_is_followed_back(system):
    later = "".join(
        f'j{n}: {{start: {{time: "23:30", after: j{n - 1}}}, run: "true"}}, ' for n in range(1, 400)
    )
    system.apply(f'jobs: {{{later} j0: {{start: {{time: "23:30"}}, run: "true"}}}}')
    system.client.cancel_days("j0", date="tomorrow")
    assert outlooks(system, "j399") == {"j399": [None, "skipped", None]}


def test_a_user_with_patterns_learns_nothing_of_another_jobs_change(system):
    system.apply(NIGHT)
    system.client.cancel_days("load", date="today", reason="secret")
    system.client.add_user("bo", role="viewer", jobs=["report"])
    (start,) = system.web.connect(system.client.create_token("bo")).forecast(count=1)
    assert (start.note, start.waits_for) == ("is skipped, since another job does not run", ())


def test_why_tells_of_changed_nights(system):
    system.apply(NIGHT)
    system.client.cancel_days("load", date="today", reason="stocktaking")
    system.client.hold_days("load", from_="+3d", to="+4d")
    load = system.client.why("load")
    assert [each.cause for each in load.causes] == ["time", "ending", "no instance"]
    assert load.causes[1].command == "nightrun release --date 2027-03-01 load"
    assert load.causes[1].details == ["The jobs that wait for it are skipped then: bill."]
    assert "On 2 dates from 2027-03-04 to 2027-03-05 it will be held as ada asked" in load.text
    for job in ("bill", "report"):
        assert (
            "the one of 2027-03-01 is skipped, since load of 2027-03-01 is cancelled"
            in system.client.why(job).text
        )


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("theirs", ["*/7 * * * *", "30 6 * * *", "0 23 * * mon-fri", "0 3 * * sun"])
@pytest.mark.parametrize("own", ["10 */5 * * *", "0 6 * * *"])
def test_a_long_forecast_matches_as_a_short_one(system, own, theirs):
    system.apply(f"""
        jobs:
          load:   {{start: {{cron: "{theirs}"}}, run: "true"}}
          report: {{start: {{cron: "{own}", after: load}}, run: "true"}}
    """)
    starts = system.client.forecast("report", to="+10d")
    assert any(each.waits_for for each in starts)
    for earlier, start in pairwise(starts):
        assert system.client.forecast("report", from_=earlier.due, count=1) == [start]
