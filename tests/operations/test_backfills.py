"""Runs for other days and other times: `start --date`, `start --at` and backfills."""

import datetime as dt

import pytest
from watched_files import LOAD, loaded, look, put

from nightrun.model.errors import BadInput, Refused
from nightrun.model.occurrence import slot_of
from nightrun.store.work import runs

sqlite = pytest.mark.databases("sqlite")

DAYS = """
import os
import time

import nightrun


@nightrun.program
def load(day: str):
    while os.path.exists(f"hold-{day}"):
        time.sleep(0.005)
    if os.path.exists(f"break-{day}"):
        raise ValueError("broken")
"""


def define(system, start='{time: "23:30"}', more="", others=""):
    system.write("days.py", DAYS)
    system.apply(
        f'jobs: {{load: {{start: {start}, program: "days:load", params: {{day: "{{{{ date }}}}"}}{more}}}{others}}}'
    )


def blocking(system, more=""):
    system.apply(f'jobs: {{load: {{start: {{time: "23:30"}}, program: "work:block"{more}}}}}')


def slot(system, number):
    with system.database.transaction("read") as tx:
        return slot_of(runs.get(tx, number))


def preview(system, first, last, job="load", **options):
    found = system.client.preview_backfill(job, from_=first, to=last, **options)
    return [(f"{each.date:%m-%d}", each.state) for each in found]


def test_a_dated_run_joins_the_recorded_occurrence_after_the_time_was_changed(system):
    define(system, others=', bill: {start: {after: load}, program: "work:ok"}')
    system.start()
    system.at("2027-03-01 23:30")
    night = slot(system, system.runs("load")[0].id)
    system.at("2027-03-02 09:00")
    define(system, '{time: "22:00"}', others=', bill: {start: {after: load}, program: "work:ok"}')
    client = system.client
    numbers = [
        client.start("load", date="-1d", alone=True),
        *client.backfill("load", from_="-1d", to="-1d", alone=True),
        client.start("bill", date="2027-03-01"),
    ]
    assert {slot(system, each) for each in numbers} == {night}
    assert f"{client.get(client.start('bill', date='2027-02-10')).due:%d %H:%M}" == "10 22:00"


@sqlite
def test_a_day_that_was_begun_halfway_has_all_its_times(system):
    define(system, '{cron: "0 6,18 * * *"}')
    assert preview(system, "today", "today") == [("03-01", None), ("03-01", "planned")]
    assert preview(system, "today", "today", only="missing") == [("03-01", None)]


@sqlite
def test_a_dated_run_of_an_event_job_joins_the_days_only_occurrence_with_its_event(system):
    system.apply(
        'jobs: {load: {start: {event: GO}, program: "work:ok", params: {value: "{{ event.param }}"}}}'
    )
    system.start()
    for moment, param in (("01 13:00", "a"), ("02 13:00", "b"), ("02 14:00", "c")):
        system.at(f"2027-03-{moment}")
        system.client.raise_event("GO", param)
        system.settle()
    system.at("2027-03-05 09:00")
    before = [slot(system, run.id) for run in system.runs()[:3]]
    with pytest.raises(Refused, match="reads its event, and has none for 2027-03-02"):
        system.client.backfill("load", from_="2027-03-01", to="2027-03-02")
    first = system.client.start("load", date="2027-03-01")
    second = system.client.start("load", {"value": "d"}, date="2027-03-02")
    system.settle()
    assert (slot(system, first), system.client.get(first).result) == (before[0], "a")
    assert slot(system, second) not in before


def test_only_takes_what_is_missing_or_failed(system):
    define(system)
    system.write("break-2027-03-02", "")
    system.start()
    for day in (1, 2):
        system.at(f"2027-03-0{day} 23:30")
    system.stop()
    system.clock.set("2027-03-05 09:00")
    system.start()
    system.settle()
    span = {"from_": "2027-02-28", "to": "+2d"}
    assert preview(system, *span.values(), only="missing") == [("02-28", None), ("03-03", "missed")]
    assert preview(system, *span.values(), only="failed") == [("03-02", "failed")]
    (system.folder / "break-2027-03-02").unlink()
    for only, days in (("missing", [28, 3]), ("failed", [2])):
        numbers = system.client.backfill("load", **span, only=only)
        assert [system.client.get(each).date.day for each in numbers] == days
        assert system.client.backfill("load", **span, only=only) == []
        system.settle()
    assert {state for _, state in preview(system, "2027-02-28", "2027-03-04")} == {"finished"}


def test_only_refuses_days_that_housekeeping_has_deleted(system):
    define(system)
    system.start()
    for day in range(1, 9):
        system.at(f"2027-03-0{day} 23:30")
    system.at("2027-03-09 12:00")
    assert system.client.delete_runs(older_than="5d") == 3
    with pytest.raises(Refused, match=r"up to 2027-03-03.*--from 2027-03-04"):
        system.client.backfill("load", from_="2027-03-03", to="yesterday", only="missing")
    assert system.client.backfill("load", from_="2027-03-04", to="yesterday", only="missing") == []
    assert len(system.client.backfill("load", from_="2027-03-03", to="2027-03-03")) == 1


@pytest.mark.parametrize("overlap", ["queue", "skip", "allow"])
def test_the_jobs_next_run_goes_ahead_of_the_rest(system, overlap):
    blocking(system, f", overlap: {overlap}")
    system.start()
    tonight = system.runs()[0].id
    numbers = system.client.backfill("load", {"gate": "old"}, from_="-9d", to="-1d")
    system.at("2027-03-01 23:30")
    system.client.kill(numbers[0])
    system.until(lambda: system.client.get(tonight).status == "active")
    assert system.statuses(numbers[3:]) == ["released"] * 6


@sqlite
def test_under_in_order_the_next_run_waits_until_the_rest_is_cancelled(system):
    blocking(system, ", in_order: true")
    system.start()
    tonight = system.runs()[0].id
    numbers = system.client.backfill("load", {"gate": "old"}, from_="-3d", to="-1d")
    system.client.hold(numbers[2])
    system.at("2027-03-01 23:30")
    system.open_gate("old")
    assert system.statuses([*numbers, tonight]) == ["finished", "finished", "scheduled", "released"]
    system.client.cancel_backfill("load")
    system.settle()
    assert system.statuses([tonight]) == ["active"]


def test_at_once_and_cancelling_the_rest(system):
    blocking(system, ", overlap: allow")
    system.start(work_processes=4)
    (done,) = system.client.backfill("load", {"gate": "."}, from_="-1d", to="-1d")
    system.settle()
    numbers = system.client.backfill("load", from_="-5d", to="-1d", at_once=2)
    system.settle()
    system.client.kill(numbers[1])
    system.settle()
    assert system.statuses(numbers) == ["active", "killed", "active", "released", "released"]
    assert f"nightrun cancel-backfill {numbers[3]}" in system.client.why(numbers[3]).text
    assert system.client.cancel_backfill(done) == []
    assert [run.id for run in system.client.cancel_backfill(numbers[0])] == numbers[3:]
    assert preview(system, "-2d", "-1d") == [("02-27", None), ("02-28", "finished")]
    again = system.client.restart(numbers[3]).id
    assert slot(system, again).date == "2027-02-27"
    with pytest.raises(Refused, match="not part of a backfill"):
        system.client.cancel_backfill(again)


@sqlite
def test_at_once_is_checked(system):
    define(system)
    for at_once, error, cause in ((0, BadInput, "from 1 to"), (2, Refused, "overlap: allow")):
        with pytest.raises(error, match=cause):
            system.client.backfill("load", from_="-2d", to="-1d", at_once=at_once)
    assert len(system.runs()) == 1


def test_stop_on_failure_withdraws_the_rest(system):
    define(system)
    system.write("break-2027-02-26", "")
    system.start()
    numbers = system.client.backfill("load", from_="-4d", to="-1d", stop_on_failure=True)
    system.settle()
    assert system.statuses(numbers) == ["finished", "error", "withdrawn", "withdrawn"]
    assert preview(system, "-4d", "-1d", only="missing") == [("02-27", None), ("02-28", None)]


def test_a_run_at_a_time_counts_for_what_is_due_when_it_starts(system):
    define(system)
    system.write("break-2027-03-01", "")
    system.start()
    number = system.client.start("load", at="tomorrow 01:00")
    undone = system.client.start("load", at=dt.datetime(2027, 3, 2, 2, tzinfo=dt.UTC))
    system.client.cancel(undone)
    system.at("2027-03-01 23:30")
    assert system.statuses([number]) == ["released"]
    assert preview(system, "today", "today") == [("03-01", "failed")]
    system.at("2027-03-02 01:00")
    assert system.client.get(number).date.day == 2
    assert preview(system, "-1d", "today") == [("03-01", "finished"), ("03-02", "planned")]
    assert slot(system, undone) is None
    with pytest.raises(BadInput, match="has passed"):
        system.client.start("load", at="-1h")


@sqlite
def test_an_extra_run_that_had_to_wait_counts_for_what_was_due_by_its_start(system):
    define(system)
    number = system.client.start("load")
    system.clock.set("2027-03-01 23:40")
    system.start()
    system.settle()
    assert slot(system, number).date == "2027-03-01"


@sqlite
def test_a_job_without_a_condition_starts_at_a_time_too(system):
    system.apply('jobs: {load: {program: "work:ok"}}')
    system.start()
    number = system.client.start("load", at="+1h")
    system.settle()
    assert system.statuses([number]) == ["released"]
    system.at("2027-03-01 13:00")
    assert preview(system, "today", "today") == [("03-01", "finished")]


def on_files(system, more=""):
    system.apply(LOAD % ('{file: "in/sales-{{ date }}.csv"}', more))
    system.start()


def test_a_backfill_takes_each_days_file_or_waits_for_it(system):
    on_files(system)
    put(system, "in/sales-2027-01-01.csv", hours_old=1400)
    numbers = system.client.backfill("load", from_="2027-01-01", to="2027-01-02")
    look(system, 3)
    assert system.statuses(numbers) == ["finished", "released"]
    assert "sales-2027-01-02.csv" in system.client.why(numbers[1]).text
    system.client.cancel(numbers[1])
    system.client.restart(numbers[1])
    put(system, "in/sales-2027-01-02.csv")
    look(system, 3)
    assert loaded(system) == ["in/sales-2027-01-01.csv", "in/sales-2027-01-02.csv"]


def test_a_file_that_is_asked_for_starts_no_second_run_but_can_be_asked_for_again(system):
    on_files(system)
    first = system.client.start("load", date="today")
    put(system, "in/sales-2027-03-01.csv")
    look(system, 5)
    assert [run.id for run in system.runs() if run.started] == [first]
    second = system.client.start("load", date="today")
    look(system, 5)
    assert loaded(system) == ["in/sales-2027-03-01.csv"] * 2
    assert slot(system, first) == slot(system, second)


@sqlite
def test_a_rehearsal_or_a_cancelled_backfill_leaves_the_file_to_the_job(system):
    system.client.apply([system.write("locks.yaml", "locks: {ledger: 1}")])
    on_files(system, ", locks: [ledger]")
    system.submit_blocking(locks=["ledger"])
    put(system, "in/sales-2027-03-01.csv")
    (number,) = system.client.backfill("load", from_="today", to="today")
    rehearsal = system.client.start("load", date="today", no_deliver=True)
    look(system, 4)
    system.client.cancel_backfill(number)
    system.open_gate()
    look(system, 4)
    assert system.statuses([rehearsal]) == ["finished"]
    assert loaded(system) == ["in/sales-2027-03-01.csv"] * 2


@sqlite
def test_a_dated_run_stops_waiting_once_its_job_no_longer_starts_on_files(system):
    on_files(system)
    number = system.client.start("load", date="-20d")
    system.apply('jobs: {load: {program: "work:ok"}}')
    look(system)
    assert system.statuses([number]) == ["finished"]
