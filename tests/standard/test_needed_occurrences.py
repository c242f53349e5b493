"""Housekeeping keeps what a coming run will need, and changes the state of no occurrence that stays."""

import pytest

from nightrun.delivery import incidents

sqlite = pytest.mark.databases("sqlite")


def clean(system):
    incidents.route(system.database, system.home.settings)  # an alert that has yet to go keeps its run
    system.client.submit("work:ok", event="NEVER")  # the newest run always stays
    system.client.delete_runs(older_than="1d")


def dates(system, job):
    return [f"{run.date:%m-%d}" for run in system.runs(job) if run.ended]


def begin(system, jobs):
    system.apply(
        "jobs:\n" + "".join(f"  {name}: {{{keys}, program: 'work:ok'}}\n" for name, keys in jobs.items())
    )
    system.start()


@pytest.mark.parametrize(
    "start",
    ["after: {job: %s, match: previous}", "after: %s, since: 40d", "after: %s"],
    ids=["previous", "since", "plain"],
)
@pytest.mark.parametrize("predecessor", ["prices", "copy"])
@sqlite
def test_a_monthly_predecessor_stays_although_a_backfill_ran_last(system, start, predecessor):
    begin(
        system,
        {
            "prices": "start: {cron: '0 3 2 * *'}",
            "copy": "start: {after: prices}",
            "quotes": f"start: {{cron: '0 6 20 * *', {start % predecessor}}}",
        },
    )
    system.at("2027-03-02 03:00")
    for date in ("2027-01-02", "2027-02-02"):
        system.client.start("prices", date=date)
        system.settle()
    system.at("2027-03-19 12:00")
    clean(system)
    assert "01-02" not in dates(system, predecessor)
    system.at("2027-03-20 06:00")
    assert system.outcomes("quotes") == ["finished", "released"]


def test_all_since_the_previous_due_time_stay_and_a_failure_among_them_still_counts(system):
    system.write("input", "")
    system.apply("""
        jobs:
          load: {start: {time: "13:00"}, program: "work:need", params: {file: input}}
          week: {start: {cron: "0 14 3,9 * *", after: {job: load, match: all}}, program: "work:ok"}
    """)
    system.start()
    for day in range(1, 9):
        (system.folder / "input").unlink() if day == 4 else system.write("input", "")
        system.at(f"2027-03-0{day} 13:00")
        system.at(f"2027-03-0{day} 14:00")
    clean(system)
    assert dates(system, "load") == [f"03-0{day}" for day in range(3, 9)]
    system.at("2027-03-09 13:00")
    system.at("2027-03-09 14:00")
    assert system.outcomes("week") == ["finished", "predecessor", "released"]


def test_what_a_held_run_waits_for_stays(system):
    begin(
        system,
        {"load": "start: {time: '13:00'}", "report": "start: {time: '14:00', after: load}, missed: all"},
    )
    system.client.hold("report")
    for day in range(1, 6):
        system.at(f"2027-03-0{day} 13:00")
    clean(system)
    system.client.release("report")
    system.settle()
    assert system.outcomes("report") == ["finished"] * 4 + ["released"]
    system.at("2027-03-05 14:00")
    clean(system)
    assert dates(system, "load") == ["03-04", "03-05"]


@sqlite
def test_the_failure_that_holds_a_job_in_order_stays(system):
    system.apply("jobs: {post: {start: {time: '13:00'}, in_order: true, program: 'work:fail'}}")
    system.start()
    system.at("2027-03-01 13:00")
    system.client.start("post", no_deliver=True)
    system.settle()
    system.at("2027-03-05 12:00")
    clean(system)
    assert [each.state for each in system.client.days("post")][:2] == ["failed", "waiting"]


@pytest.mark.parametrize("saved", [True, False], ids=["job", "submitted"])
def test_a_finished_repeat_does_not_go_before_its_failure(system, saved):
    client = system.client
    system.apply("jobs: {load: {program: 'work:need', params: {file: input}}}")
    system.start()
    failed = client.start("load") if saved else client.submit("work:need", {"file": "input"})
    system.settle()
    system.write("input", "")
    system.clock.advance(minutes=1)
    repeated = client.repeat(failed)
    system.settle()
    system.at("2027-03-05 12:00")
    client.start("load")
    system.settle()
    client.delete_runs(older_than="1d")  # the failure's alert has yet to go, which keeps its run
    assert {failed, repeated} <= {run.id for run in system.runs()}
    clean(system)
    assert not {failed, repeated} & {run.id for run in system.runs()}


def test_a_day_that_was_made_up_for_does_not_become_missed_again(system):
    system.apply("jobs: {load: {start: {time: '13:00'}, missed: skip, program: 'work:ok'}}")
    system.clock.set("2027-03-04 12:00")
    system.start()
    system.settle()
    system.client.start("load", date="2027-03-02")
    system.settle()
    for day in (4, 5, 6):
        system.at(f"2027-03-0{day} 13:00")
    system.client.delete_runs(older_than="1d")  # the missed run's alert has yet to go, which keeps it
    assert [each.state for each in system.client.days("load")][:3] == ["missed", "finished", "missed"]


@sqlite
def test_no_event_is_kept_for_a_successor_with_a_time(system):
    begin(system, {"load": "start: {time: '13:00'}", "report": "start: {time: '14:00', after: load}"})
    for day in (1, 2, 3):
        system.at(f"2027-03-0{day} 13:00")
    system.clock.advance(days=3)
    system.client.raise_event("NEWEST")
    system.client.reorganise_events(older_than="1d")
    assert system.client.events("END_OF_JOB") == []
