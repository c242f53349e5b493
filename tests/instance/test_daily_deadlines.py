"""A job without a time that waits for an event or a file is expected by its deadline. March 1 is a Monday."""

import pytest
from watched_files import look, put

from nightrun.model.errors import BadInput

sqlite = pytest.mark.databases("sqlite")
LOAD = """
    calendars: {week: {}}
    jobs:
      load: {start: %s, program: "work:ok", %s}
"""
DAILY = 'deadline: "06:00"'
REPORT = f'      report: {{start: {{after: load}}, program: "work:ok", {DAILY}}}'


def marks(system, job="load"):
    return [(run.deadline and f"{run.deadline:%a}", run.late) for run in system.runs(job)]


def comes(system, time):
    system.at(time)
    system.client.raise_event("GO")
    system.settle()


@pytest.mark.parametrize("start", ["{file: in/*}", "{event: GO}"])
def test_it_is_late_and_alerts_when_nothing_comes(system, start):
    system.apply(LOAD % (start, DAILY))
    system.start()
    system.at("2027-03-02T05:59")
    assert marks(system) == [("Tue", False)]
    system.at("2027-03-02T06:00")
    assert marks(system) == [("Tue", True)]
    with system.database.transaction("read") as tx:
        assert tx.rows("SELECT envelope FROM outbox") == [('{"topic":"late"}',)]


def test_any_number_of_files_serve_one_day(system):
    system.apply(LOAD % ("{file: in/*}", DAILY))
    system.start()
    put(system, "in/a"), put(system, "in/b")
    look(system, 4)
    system.at("2027-03-02T07:00")
    assert marks(system) == [("Tue", False), ("Tue", False), ("Wed", False)]


@sqlite
@pytest.mark.parametrize(("time", "first"), [("02T06:10", ("Tue", True)), ("03T02:00", ("Wed", False))])
def test_what_comes_late_keeps_the_mark_but_the_next_night_s_is_in_time(system, time, first):
    system.apply(LOAD % ("{event: GO}", DAILY))
    system.start()
    system.at("2027-03-02T06:00")
    comes(system, f"2027-03-{time}")
    assert marks(system) == [first, ("Thu", False)]


@sqlite
@pytest.mark.parametrize(("time", "expected"), [("05T02:00", "Mon"), ("05T23:00", "Tue")])
def test_nothing_is_expected_on_a_closed_day(system, time, expected):
    system.clock.set("2027-03-04T12:00")
    system.apply(LOAD % ("{event: GO}", f"{DAILY}, calendar: week"))
    system.start()
    comes(system, f"2027-03-{time}")
    system.at("2027-03-08T05:00")
    assert marks(system)[1:] == [(expected, False)]


@sqlite
def test_a_change_keeps_the_day_that_was_served_and_a_new_deadline_counts_at_once(system):
    system.apply(LOAD % ("{event: GO}", ""))
    system.start()
    comes(system, "2027-03-02T02:00")
    system.apply(LOAD % ("{event: GO}", DAILY))
    assert marks(system)[1] == ("Wed", False)
    system.at("2027-03-03T06:00")
    assert marks(system)[1] == ("Wed", True)
    system.client.cancel(system.runs()[-1].id)
    assert marks(system)[2] == ("Thu", False)


def test_a_successor_is_expected_too_unless_its_head_is_disabled(system):
    system.apply(LOAD % ("{event: GO}", "") + REPORT)
    system.start()
    comes(system, "2027-03-02T02:00")
    system.at("2027-03-03T06:00")
    assert marks(system, "report") == [("Tue", False), ("Wed", True)]
    system.client.disable("load")
    system.at("2027-03-04T07:00")
    assert marks(system, "report")[1] == (None, False)
    system.client.enable("load")
    assert marks(system, "report")[1] == ("Fri", False)


@sqlite
@pytest.mark.parametrize(
    ("start", "keys"), [("{event: GO}", "deadline: 2h"), ("{window: 01:00-02:00}", DAILY)]
)
def test_a_duration_or_a_start_by_hand_expects_nothing(system, start, keys):
    system.apply(LOAD % (start, keys))
    system.start()
    system.at("2027-03-09T12:00")
    assert marks(system) == [(None, False)]


@sqlite
def test_two_jobs_can_change_places(system):
    jobs = "jobs: {a: {run: ls, %s}, b: {run: ls, %s}}"
    system.apply(jobs % ("", "start: {after: a}"))
    system.client.start("a")
    system.start()
    system.settle()
    system.apply(jobs % (f"start: {{after: b}}, {DAILY}", "start: {event: GO}"))
    assert marks(system, "a")[-1] == ("Wed", False)


@sqlite
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("run: ls, notify: {late: [a@example.com]}", "'late' has no effect without a 'deadline'"),
        ("run: ls, notify: {at_risk: [a@example.com]}", "'at_risk' has no effect without a 'deadline'"),
        ("notify: {late: [a@example.com]}, members: {m: {run: ls, deadline: 1h}}", "'late' has no effect"),
        (
            "program: 'work:ok', recipients: [{printer: p, subject: s}], "
            "parallel: {split: value, at_once: 1, worklist: {csv: a.csv}, spool_name: s}",
            "'subject' has no effect",
        ),
    ],
)
def test_a_key_without_effect_is_refused(system, keys, cause):
    with pytest.raises(BadInput, match=cause):
        system.apply(f"jobs: {{load: {{{keys}}}}}")
