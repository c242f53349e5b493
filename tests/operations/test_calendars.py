"""Factory calendars, and the jobs that start by them. The clock begins on Monday, 1 March 2027."""

import datetime as dt

import pytest

from nightrun import BadInput, Refused

pytestmark = pytest.mark.databases("sqlite")


def apply(system, start, calendar="holidays: DE-BY", more="", **options):
    job = f'calendar: c, start: {{{start}}}, program: "work:ok", {more}'
    return system.apply(f"calendars: {{c: {{{calendar}}}}}\njobs: {{j: {{{job}}}}}", **options)


def coming(system, count):
    return [
        f"{each.due:%m-%d %H:%M}" + (f" for {each.date:%m-%d}" if each.date != each.due.date() else "")
        for each in system.client.forecast("j", count=count)
    ]


def shown(system):
    return [
        (f"{run.due:%m-%d}" if run.due else None, str(run.reason or run.status)) for run in system.runs("j")
    ]


def closed_weekdays(system, years):
    days = (day for year in years for day in system.client.calendar("c", year))
    return [str(day.date) for day in days if not day.workday and day.date.weekday() < 5]


@pytest.mark.parametrize(
    ("market", "file", "years", "last"),
    [
        ("ECB", "target-closing-days.csv", range(2002, 2027), "2026-11-23"),
        ("NYSE", "xnys-closed.csv", range(2000, 2027), "2026-12-31"),
    ],
)
def test_a_market_is_closed_when_it_really_was(system, cases, market, file, years, last):
    system.apply(f"calendars: {{c: {{holidays: {market}}}}}")
    assert [day for day in closed_weekdays(system, years) if day <= last] == (
        cases / file
    ).read_text().split()[1:]


def test_the_bank_holidays_of_england_load(system, cases):
    applied = system.apply(f"calendars: {{c: {{ics: '{cases}/england-and-wales.ics'}}}}")
    assert "no year after 2019" in applied.warnings[0]
    assert len(closed_weekdays(system, range(2012, 2020))) == 65
    assert system.client.calendar("c", 2012)[1].name == "New Year\u2019s Day"
    with pytest.raises(BadInput, match="covers 2012 to 2019, not 2020"):
        system.client.calendar("c", 2020)


@pytest.mark.parametrize(
    ("code", "year"), [("ECB", 1998), ("IN", 2000), ("IN", 2036), ("MU", 2090), ("DE", 2101)]
)
def test_a_year_without_all_its_holidays_is_not_covered(system, code, year):
    system.apply(f"calendars: {{c: {{holidays: {code}}}}}")
    with pytest.raises(BadInput, match=f"not {year}"):
        system.client.calendar("c", year)


def test_closed_and_open_days_beat_holidays(system):
    apply(
        system,
        'time: "02:00"',
        "holidays: ECB, closed: [2027-12-23..2027-12-24], open: [2027-01-01, 2027-01-02]",
    )
    assert closed_weekdays(system, [2027]) == ["2027-03-26", "2027-03-29", "2027-12-23", "2027-12-24"]
    assert system.client.calendar("c")[1].workday


@pytest.mark.databases("sqlite", "postgres")
def test_an_ics_file_is_needed_only_to_apply_it(system):
    event = "BEGIN:VEVENT\nUID:1\nDTSTART:20270302\nSUMMARY:Stocktaking: all\nEND:VEVENT"
    file = system.write("plant.ics", f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR\n")
    apply(system, 'time: "02:00"', "ics: plant.ics, holidays: DE")
    assert apply(system, 'time: "02:00"', "ics: plant.ics, holidays: DE").changes == []
    file.unlink()
    assert coming(system, 1) == ["03-03 02:00"]
    assert "Stocktaking" in system.client.export("j")
    assert system.apply(system.client.export()).changes == []


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ('workday: 3, time: "02:00"', "03-03 02:00, 04-05 02:00, 05-05 02:00"),
        ('workday: -1, time: "22:00", every: 3mo', "03-31 22:00, 06-30 22:00, 09-30 22:00"),
        ('workday: 1, time: "02:00", every: 6mo, at: 2027-05-01', "05-03 02:00, 11-02 02:00"),
        ("workday: 22", "03-31 00:00, 04-30 00:00, 05-31 00:00"),
        ("workday: -22", "04-01 00:00, 05-03 00:00"),
        ('cron: "0 6 26 * *"', "04-26 06:00, 05-26 06:00, 07-26 06:00"),
        ('cron: "0 6 26 * *", on_closed_day: run', "03-26 06:00"),
        ('cron: "0 6 26 * *", on_closed_day: previous', "03-25 06:00 for 03-26, 04-26 06:00"),
        ('cron: "0 6,18 26 * *", on_closed_day: next', "03-30 06:00 for 03-26, 03-30 18:00 for 03-26"),
        ("at: 2027-03-05 06:00, every: 1d, on_closed_day: next", "03-05 06:00, 03-08 06:00, 03-09 06:00"),
        ('cron: "0 6 * * sat,sun", on_closed_day: next', "03-08 06:00 for 03-06, 03-08 06:00 for 03-07"),
        # 02:30 does not exist on 28 March, but does on the day that the start moves to.
        ("at: 2027-03-28 02:30, every: 1mo, on_closed_day: next", "03-30 02:30 for 03-28, 04-28 02:30"),
        ('every: 4h, time: "00:00", window: "22:00-06:00"', "03-02 00:00, 03-02 04:00, 03-03 00:00"),
        ("at: 2027-03-06 06:00", "03-06 06:00"),
    ],
)
def test_due_times(system, start, expected):
    apply(system, start, more="timezone: Europe/Berlin")
    assert coming(system, len(expected.split(","))) == expected.split(", ")


def test_a_series_that_ends_with_its_calendar_simply_ends(system):
    apply(system, "workday: 1, every: 3mo, until: 2027-12-31", "years: 2027")
    assert coming(system, 10) == ["06-01 00:00", "09-01 00:00", "12-01 00:00"]


@pytest.mark.parametrize(
    ("start", "calendar", "cause"),
    [
        ("workday: 1", "holidays: XX", "'XX' is no country or market"),
        ("workday: 1", "holidays: DE-XX", "DE has no subdivision 'XX'"),
        ("workday: 1", "ics: gone.ics", "gone.ics: cannot read it"),
        ("workday: 1", "closed: [2027-02-30]", "not a date"),
        ("workday: 1", "closed: [2027-03-01], open: [2027-03-01]", "both closed and open"),
        ("workday: 1", "holidays: ECB, years: 1980", "no year in common"),
        ("workday: 1", "_days: x", "unknown key"),
        ("workday: 0", "", "no workday 0"),
        ("workday: 1, every: 2w", "", "counts months"),
        ("event: GO, on_closed_day: next", "", "no effect"),
        ('cron: "0 12 * * *", window: "22:00-06:00"', "", "no due time ever lies inside"),
    ],
)
def test_what_cannot_work_is_refused(system, start, calendar, cause):
    with pytest.raises(BadInput, match=rf"jobs.yaml:\d: .*{cause}"):
        apply(system, start, calendar)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ("start: {workday: 1}, run: 'true'", "'workday' needs a calendar"),
        ("calendar: de, run: 'true'", "there is no calendar 'de'"),
        ("run: 'echo {{ date | add(workdays=1) }}'", "needs a calendar"),
    ],
)
def test_a_missing_calendar_is_refused(system, job, cause):
    with pytest.raises(BadInput, match=cause):
        system.apply(f"jobs: {{j: {{{job}}}}}")


def test_a_calendar_in_use_is_not_pruned(system):
    system.apply("calendars: {c: {}}", project="base")
    system.apply("jobs: {j: {calendar: c, run: 'true'}}")
    with pytest.raises(Refused, match="calendar 'c' cannot be pruned"):
        system.apply("vars: {a: b}", project="base", prune=True)


def test_a_member_counts_workdays_in_its_chains_calendar(system):
    system.apply("""
        calendars: {c: {holidays: ECB}}
        jobs:
          j:
            calendar: c
            members: {m: {program: "work:ok", params: {value: "on {{ date | add(workdays=1) }}"}}}
    """)
    system.start()
    system.client.start("j", date="2027-03-25")
    system.settle()
    assert system.client.get("j/m").result == "on 2027-03-30"


@pytest.mark.databases("sqlite", "postgres")
def test_a_job_waits_where_its_calendar_ends_until_a_longer_one_is_applied(system):
    system.clock.set("2027-12-31 00:00")
    apply(system, 'time: "02:00"', "years: 2027")
    system.start()
    system.at("2028-01-04 00:00")
    system.client.hold("j")
    system.client.release("j")
    system.settle()
    assert shown(system) == [("12-31", "finished"), (None, "released")]
    assert "covers 2027 to 2027, not 2028" in system.client.why(system.runs()[-1].id).text
    assert [each.due for each in system.client.forecast()] == [None]
    with pytest.raises(BadInput, match="not 2028"):
        system.client.forecast("j")

    apply(system, 'time: "02:00"', "years: 2027..2028")
    system.at("2028-01-04 02:00")
    assert shown(system)[1:] == [("01-04", "finished"), ("01-05", "released")]


def test_changing_a_calendar_moves_the_waiting_run(system):
    apply(system, 'workday: 3, time: "02:00"')
    change = "calendars: {c: {holidays: DE-BY, closed: [2027-03-02]}}"
    job = system.apply(change, dry_run=True).changes[-1]
    assert (job.name, job.starts_before[0].day, job.starts_after[0].day) == ("j", 3, 4)
    assert shown(system) == [("03-03", "released")]
    system.apply(change)
    assert shown(system) == [("03-04", "released")]


def test_changing_a_calendar_keeps_a_time_that_has_just_passed(system):
    apply(system, 'time: "13:00"')
    system.clock.set("2027-03-01 13:00:01")
    system.apply("calendars: {c: {closed: [2027-03-02]}}")
    system.start()
    system.settle()
    assert shown(system) == [("03-01", "finished"), ("03-03", "released")]


def test_a_run_that_has_its_time_and_waits_for_an_event_goes_on_waiting(system):
    apply(system, 'time: "13:00", event: GO', more="missed: skip")
    system.start()
    system.at("2027-03-01 13:00")
    system.at("2027-03-01 15:00")
    system.apply("calendars: {c: {closed: [2027-03-02]}}")
    system.at("2027-03-02 15:00")
    system.client.raise_event("GO")
    system.settle()
    assert shown(system) == [("03-01", "finished"), ("03-03", "released")]


@pytest.mark.parametrize("missed", ["once", "skip", "all"])
@pytest.mark.parametrize(
    ("start", "following"),
    [
        ('workday: 1, time: "02:00"', "04-01"),
        ('cron: "0 2,3,13 1 * *", on_closed_day: next', "03-01"),
    ],
)
def test_a_start_that_a_calendar_moves_into_the_past_follows_missed(system, start, following, missed):
    apply(system, start, "closed: [2027-03-01]", f"missed: {missed}")
    system.start()
    tried = system.apply("calendars: {c: {}}", dry_run=True)
    assert shown(system) == [("03-02", "released")]
    (warning,) = system.apply("calendars: {c: {}}").warnings
    assert tried.warnings == [warning]
    assert "back to 2027-03-01 02:00" in warning
    assert warning.endswith("nightrun start j --date 2027-03-01") == (missed == "skip")
    system.settle()
    assert shown(system)[-2:] == [
        ("03-01", "missed" if missed == "skip" else "finished"),
        (following, "released"),
    ]


def test_a_held_start_that_a_calendar_moves_into_the_past_keeps_its_hold(system):
    apply(system, 'workday: 1, time: "02:00"', "closed: [2027-03-01]")
    system.client.hold("j")
    assert "It stays held" in system.apply("calendars: {c: {}}").warnings[0]
    system.start()
    system.settle()
    assert shown(system) == [("03-01", "scheduled")]


@pytest.mark.parametrize(
    ("start", "before", "after"),
    [
        ('workday: 2, time: "02:00"', "", "closed: [2027-03-01]"),
        ('cron: "0 2 3 * *", on_closed_day: previous', "closed: [2027-03-03]", ""),
    ],
)
def test_a_start_that_has_run_does_not_come_again_on_its_new_day(system, start, before, after):
    apply(system, start, before)
    system.start()
    system.at("2027-03-02 02:00")
    apply(system, start, after)
    assert shown(system) == [("03-02", "finished"), ("04-02", "released")]
    assert system.client.forecast("j")[0].due.date() == dt.date(2027, 4, 2)


def test_changing_a_calendar_brings_no_withdrawn_time_back(system):
    apply(system, 'time: "13:00"')
    system.client.cancel("j")
    system.apply("calendars: {c: {closed: [2027-03-02]}}")
    assert shown(system) == [("03-01", "withdrawn"), ("03-03", "released")]


def test_a_start_that_waits_for_its_window_does_not_come_again_on_its_new_day(system):
    apply(system, 'workday: 2, time: "02:00", window: "20:00-22:00"', "")
    system.start()
    system.at("2027-03-02 02:00")
    system.apply("calendars: {c: {closed: [2027-03-01]}}")
    system.at("2027-03-02 20:00")
    assert shown(system) == [("03-02", "finished"), ("04-02", "released")]
