"""When start conditions fall due."""

import csv
import datetime as dt

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrun.checks.starts import check_start
from nightrun.model.start import Start
from nightrun.timing.recurrence import Recurrence
from nightrun.timing.series import Passed
from nightrun.timing.start_words import describe
from nightrun.timing.wall_clock import local, zone

UTC = zone("UTC")


def instant(text):
    return dt.datetime.fromisoformat(text).timestamp()


def due_times(zone_name, after, count, **start):
    """The next due times of a job that was applied at `after`."""
    assert check_start(Start(**start), zone(zone_name)) == []
    due = instant(after)
    recurrence = Recurrence(Start(**start), zone(zone_name), anchor=due)
    times = []
    while len(times) < count and (due := recurrence.next_after(due)) is not None:
        times.append(local(due, zone(zone_name)).isoformat())
    return times


def test_every_published_cron_case(cases):
    rows = list(csv.DictReader((cases / "cron-next.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        [due] = due_times(row["zone"], row["after"], 1, cron=row["expression"])
        assert instant(due) == instant(row["expected_next"]), row


# A start, its zone, an instant, and the due times that follow that instant.
SERIES = [
    ({"cron": "0 2 * * *"}, "Europe/Berlin", "2023-10-28T12:00+02 2023-10-29T02:00+02 2023-10-30T02:00+01"),
    ({"cron": "30 2 * * *"}, "Europe/Berlin", "2023-10-29T02:10+01 2023-10-30T02:30+01"),
    (
        {"cron": "30 2 * * *"},
        "America/New_York",
        "2021-03-13T12:00-05 2021-03-14T03:00-04 2021-03-15T02:30-04",
    ),
    (
        {"cron": "30 * * * *"},
        "Europe/Helsinki",
        "2017-10-29T03:45+02 2017-10-29T04:30+02 2017-10-29T05:30+02",
    ),
    ({"cron": "30 * * * *"}, "Europe/Helsinki", "2017-10-29T03:45+03 2017-10-29T03:30+02"),
    (
        {"cron": "0 7-8 * * *"},
        "America/Los_Angeles",
        "2020-03-07T08:00-08 2020-03-08T07:00-07 2020-03-08T08:00-07 2020-03-09T07:00-07",
    ),
    (
        {"every": "30s"},
        "America/Los_Angeles",
        "2026-03-08T01:59-08 2026-03-08T01:59:30-08 2026-03-08T03:00-07 2026-03-08T03:00:30-07",
    ),
    (
        {"every": "1m"},
        "Europe/Berlin",
        "2016-10-30T02:58+02 2016-10-30T02:59+02 2016-10-30T02:00+01 2016-10-30T02:01+01",
    ),
    (
        {"every": "1d", "at": "2025-03-01T02:30:00+01:00"},
        "Europe/Amsterdam",
        "2025-03-29T12:00+01 2025-03-30T03:00+02 2025-03-31T02:30+02",
    ),
    (
        {"every": "1d", "at": "2025-03-01 02:30"},
        "Europe/Amsterdam",
        "2025-04-01T02:00+02 2025-04-01T02:30+02",
    ),
    (
        {"every": "1d", "at": "2025-03-30 02:30"},
        "Europe/Amsterdam",
        "2025-01-01T00:00+01 2025-03-30T03:00+02 2025-03-31T02:30+02",
    ),
    ({"cron": "0 0 */10 * *"}, "UTC", "2021-02-21T00:00Z 2021-03-01T00:00Z 2021-03-11T00:00Z"),
    ({"cron": "30 7 * * 4"}, "UTC", "2018-02-05T00:00Z 2018-02-08T07:30Z"),
    ({"cron": "30 7 * * 0"}, "UTC", "2018-02-05T00:00Z 2018-02-11T07:30Z"),
    ({"cron": "30 7 * * 7"}, "UTC", "2018-02-05T00:00Z 2018-02-11T07:30Z"),
    ({"cron": "0 0 1 * fri"}, "UTC", "2027-01-28T00:00Z 2027-01-29T00:00Z 2027-02-01T00:00Z"),
    ({"cron": "@weekly"}, "UTC", "2018-02-05T00:00Z 2018-02-11T00:00Z"),
    ({"cron": "@daily", "at": "2027-03-01"}, "UTC", "2027-01-01T00:00Z 2027-03-01T00:00Z 2027-03-02T00:00Z"),
    (
        {"every": "1mo", "at": "2024-01-31 06:00"},
        "UTC",
        "2024-01-31T06:00Z 2024-02-29T06:00Z 2024-03-31T06:00Z 2024-04-30T06:00Z 2024-05-31T06:00Z",
    ),
    ({"time": "02:00"}, "UTC", "2027-01-01T01:00Z 2027-01-01T02:00Z 2027-01-02T02:00Z"),
    ({"time": "22:00", "every": "6h"}, "UTC", "2027-01-01T09:00Z 2027-01-01T10:00Z 2027-01-01T16:00Z"),
    (
        {"at": "2027-03-01", "time": "02:00", "every": "1w"},
        "UTC",
        "2027-01-01T00:00Z 2027-03-01T02:00Z 2027-03-08T02:00Z",
    ),
]


@pytest.mark.parametrize(("start", "zone_name", "times"), SERIES)
def test_due_times(start, zone_name, times):
    after, *expected = times.split()
    expected = [dt.datetime.fromisoformat(text).isoformat() for text in expected]
    assert due_times(zone_name, after, len(expected), **start) == expected


def test_at_is_due_once_and_an_event_never():
    assert due_times("UTC", "2027-01-01T00:00Z", 5, at="2027-03-01 02:00") == ["2027-03-01T02:00:00+00:00"]
    assert due_times("UTC", "2027-01-01T00:00Z", 5, event="GO") == []


def test_a_daily_time_can_be_asked_about_before_the_job_was_applied():
    daily = Recurrence(Start(time="02:00"), UTC, anchor=instant("2027-01-01T00:00Z"))
    assert daily.next_after(instant("2020-05-05T12:00Z")) == instant("2020-05-06T02:00Z")


@pytest.mark.parametrize(("start", "exact"), [(Start(every="1m"), True), (Start(cron="* * * * *"), False)])
def test_a_night_of_downtime_is_counted_and_years_still_find_the_latest_times(start, exact):
    first = instant("2027-01-01T20:01Z")
    recurrence = Recurrence(start, UTC, anchor=first - 60)
    morning, years_on = instant("2027-01-02T08:00Z"), instant("2047-01-02T08:00Z")
    assert recurrence.passed(first, morning + 30) == Passed(720, morning, morning - 60, True)
    assert recurrence.next_after(morning + 30) == morning + 60
    assert recurrence.passed(first, years_on)[1:] == (years_on, years_on - 60, exact)


STARTS = [
    *(Start(cron=text) for text in ("*/20 * * * *", "0,30 2 * * *", "*/10 0-2 * * *", "15 0-23 * * *")),
    *(Start(every=text) for text in ("1000.1s", "90m", "1d", "1mo")),
    Start(time="02:15"),
    Start(time="00:00", every="5h"),
]
CLOCK_CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    ("Europe/Berlin", "2027-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2023-04-01T15:00Z"),
    ("Australia/Lord_Howe", "2023-09-30T15:30Z"),
    ("America/Sao_Paulo", "2017-10-15T03:00Z"),
    ("America/Sao_Paulo", "2018-02-18T02:00Z"),
]


@settings(max_examples=300)
@given(st.sampled_from(STARTS), st.sampled_from(CLOCK_CHANGES), st.floats(-2, 0.1), st.floats(0, 3))
def test_times_rise_and_passed_agrees_with_stepping(start, change, days_off, days):
    anchor = instant(change[1]) + days_off * 86400
    recurrence = Recurrence(start, zone(change[0]), anchor)
    times = [recurrence.next_after(anchor)]
    assert times[0] > anchor
    now = times[0] + days * 86400
    while (due := recurrence.next_after(times[-1])) <= now:
        assert due > times[-1]
        times.append(due)
    assert recurrence.passed(times[0], now) == Passed(len(times), times[-1], [None, *times][-2], True)


@pytest.mark.parametrize(
    ("start", "path", "message"),
    [
        ({}, (), "is empty"),
        ({"every": "0"}, ("every",), "1s or more"),
        ({"every": "500ms"}, ("every",), "1s or more"),
        ({"time": ""}, ("time",), "HH:MM"),
        ({"at": "tomorrow"}, ("at",), "2027-03-01 02:00"),
        ({"cron": "0 12 31 4 *"}, ("cron",), "never due"),
        ({"cron": "0 0 */31 2 mon#5"}, ("cron",), "never due"),
        ({"cron": "* 2 * 3 0L"}, ("cron",), "never due"),  # always inside the gap
        ({"cron": "0 24 * * *"}, ("cron",), "bad hour, '24'"),
        ({"cron": "0 0 2 * * *"}, ("cron",), "five fields"),
        ({"cron": "@dayly"}, ("cron",), "@daily"),
        ({"cron": "@reboot"}, ("cron",), "SYSTEM_START"),
        ({"cron": "@daily", "every": "1h"}, ("every",), "Keep one"),
        ({"at": "2027-03-01 01:00", "time": "02:00"}, ("time",), "Keep one"),
        ({"at": "2027-03-01", "time": "02:00"}, ("time",), "once or daily"),
        ({"event": "E" * 33}, ("event",), "32"),
    ],
)
def test_bad_starts(start, path, message):
    [problem] = check_start(Start(**start), zone("Europe/Berlin"))
    assert problem.path == path
    assert message in problem.cause


FIELD = st.sampled_from(["*", "1", "5"]) | st.text("*0123,-/L#W", min_size=1, max_size=4)


@given(st.lists(FIELD, min_size=5, max_size=5).map(" ".join) | st.text())
def test_a_cron_expression_is_refused_or_has_a_due_time(text):
    start = Start(cron=text)
    assert check_start(start, UTC) or Recurrence(start, UTC, 0).next_after(1.8e9) > 1.8e9


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (Start(at="2027-03-01 02:00"), "at 2027-03-01 02:00"),
        (Start(time="02:00", event="GO"), "daily at 02:00 and on event GO"),
        (Start(after="billing"), "after billing"),
        (Start(every="15m", time="02:00"), "every 15m from 02:00"),
        (Start(cron="0 2 * * *"), "cron 0 2 * * *"),
    ],
)
def test_descriptions(start, words):
    assert describe(start) == words
