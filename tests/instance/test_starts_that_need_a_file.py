"""Starts by hand of a job that reads its file or event."""

import pytest
from watched_files import LOAD, loaded, look, put

from nightrun.model.errors import Refused

pytestmark = pytest.mark.databases("sqlite", "postgres")
NIGHTLY = LOAD % ('{time: "22:00", file: "in/{{ date }}.csv"}', "")
TODAYS = "in/2027-03-01.csv"


def begin(system, jobs):
    system.apply(jobs)
    system.start()
    system.settle()
    return system.runs("load")[0].id


def test_release_now_waives_the_time_and_takes_the_file(system):
    waiting = begin(system, NIGHTLY)
    time, file = system.client.why(waiting).causes
    assert time.purpose == "To start it as soon as its file has come"
    assert (file.subject, file.sentence) == (TODAYS, f"It waits for a file: {TODAYS}")
    system.client.release(waiting, now=True)
    look(system)
    assert system.statuses([waiting]) == ["released"]
    with pytest.raises(Refused, match=f"cannot start without one.*{TODAYS}"):
        system.client.release(waiting, now=True)
    put(system, TODAYS)
    look(system, 2)
    assert (loaded(system), system.outcomes("load")) == ([TODAYS], ["finished", "released"])


@pytest.mark.parametrize("how", [{}, {"date": "today"}])
def test_a_start_ahead_of_the_time_reads_the_days_file_and_leaves_it_to_the_night(system, how):
    begin(system, NIGHTLY)
    put(system, TODAYS)
    system.client.start("load", **how)
    look(system, 2)
    assert loaded(system) == [TODAYS]
    system.at("2027-03-01 22:00")
    look(system, 2)
    assert loaded(system) == [TODAYS, TODAYS]


@pytest.mark.parametrize("action", ["restart", "repeat"])
def test_a_night_whose_file_came_too_late_is_run_again_with_it(system, action):
    missed = begin(system, NIGHTLY)
    system.at("2027-03-01 22:00")
    system.at("2027-03-02 22:00")
    assert system.statuses([missed]) == ["missed"]
    put(system, TODAYS)
    getattr(system.client, action)(missed)
    look(system, 2)
    assert loaded(system) == [TODAYS]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("job", "way_out"),
    [
        ('start: {file: "in/*.csv"}, run: [cat, "{{ event.path }}"]', "a file that matches 'in/\\*.csv'"),
        ("start: {file: in/a}, steps: [{shell: 'cat \"$NIGHTRUN_EVENT_PATH\"'}]", "a file that matches"),
        ('start: {event: GO}, members: {a: {run: [echo, "{{ event.param }}"]}}', "nightrun event raise GO"),
    ],
)
def test_a_start_that_could_only_fail_is_refused(system, job, way_out):
    waiting = begin(system, f"jobs: {{load: {{{job}}}}}")
    with pytest.raises(Refused, match=way_out):
        system.client.start("load")
    with pytest.raises(Refused, match=way_out):
        system.client.release(waiting, now=True)
    assert system.outcomes("load") == ["released"]


@pytest.mark.databases("sqlite")
def test_a_start_that_does_not_read_the_file_goes_without(system):
    system.apply("""
        jobs:
          load: {start: {file: "in/*.csv"}, program: "work:ok", params: {value: "{{ event.path }}"}}
          flag: {start: {file: "done-{{ date }}"}, program: "work:ok"}
          wary:
            start: {file: in/a}
            steps: [{if: event.path is defined, run: [cat, "{{ event.path }}"]}, {program: "work:ok"}]
    """)
    system.start()
    started = [system.client.start("load", {"value": "x"}), *map(system.client.start, ("flag", "wary"))]
    system.settle()
    assert system.statuses(started) == ["finished"] * 3
