"""Lists in `after`, its keys `match` and `if_not_due`, `since`, and `in_order`."""

import pytest
from nights import begin, live, nights, remove

from nightrun import Refused

WEEKLY = 'cron: "0 3 * * sun"'
LIST = """
    jobs:
      bank: {start: {time: "23:00"}, program: "work:need", params: {file: bank}}
      stock: {start: {time: "01:00"}, program: "work:need", params: {file: stock}}
      close: {start: {%s after: [bank, stock]}, program: "work:ok"}
"""


@pytest.mark.parametrize(("key", "outcome"), [("run", "finished"), ("skip", "skipped")])
def test_if_not_due_decides_a_day_without_an_occurrence(system, key, outcome):
    begin(system, WEEKLY, f'time: "06:00", after: {{job: load, if_not_due: {key}}}')
    live(system, "2027-03-02 06:00")
    assert nights(system) == [("02", outcome, None)]


@pytest.mark.parametrize("missed", ["once", "all"])
def test_without_an_occurrence_only_a_start_by_hand_releases_it(system, missed):
    begin(system, WEEKLY, "06:00", f"missed: {missed}")
    live(system, "2027-03-03 07:00")
    system.client.start("load", alone=True)
    system.settle()
    assert nights(system) == [("02", "missed", None)]
    system.client.start("load")
    live(system, "2027-03-05 07:00")
    assert nights(system)[1:] == [("03", "finished", "03 07:00"), ("04", "finished", "03 07:00")]


@pytest.mark.parametrize(("match", "taken"), [("previous", "01 13:00"), ("next", "02 13:00")])
def test_match_says_which_side_is_meant(system, match, taken):
    begin(system, "13:00", f'time: "06:00", after: {{job: load, match: {match}}}')
    live(system, "2027-03-02 14:00")
    assert nights(system) == [("02", "finished", taken)]


def test_an_end_older_than_since_counts_as_none_and_the_next_end_releases(system):
    begin(system, "13:00", 'time: "22:00", after: load, since: 1h')
    live(system, "2027-03-02 12:00")
    assert nights(system) == []
    live(system, "2027-03-02 13:00")
    assert nights(system) == [("01", "finished", "02 13:00")]


def test_a_withdrawn_night_is_skipped_down_the_line(system):
    system.apply("""
        jobs:
          load: {start: {time: "06:30"}, program: "work:ok"}
          copy: {start: {after: load}, program: "work:ok"}
          report: {start: {time: "06:00", after: copy}, program: "work:ok"}
    """)
    system.start()
    live(system, "2027-03-02 06:10")
    assert nights(system) == []
    system.client.cancel("load")
    system.settle()
    assert [night[:2] for night in nights(system)] == [("02", "skipped")]


def test_a_waiting_run_takes_another_occurrence_when_its_predecessor_is_disabled(system):
    begin(system, "06:30", 'time: "06:00", after: {job: load, if_not_due: run}')
    live(system, "2027-03-02 06:10")
    assert nights(system) == []
    system.client.disable("load")
    system.settle()
    assert nights(system) == [("02", "finished", None)]


def test_a_predecessor_without_times_is_waited_for_while_its_newest_run_is_active(system):
    begin(system, "event: GO", "06:00")
    live(system, "2027-03-02 01:00")
    system.client.raise_event("GO")
    live(system, "2027-03-02 05:00")
    remove(system, "gate")
    system.client.raise_event("GO")
    live(system, "2027-03-02 06:10")
    assert nights(system) == []
    system.open_gate()
    assert nights(system) == [("02", "finished", "02 05:00")]


@pytest.mark.parametrize("time", ["", 'time: "02:00",'])
def test_a_list_goes_on_once_when_both_failures_are_mended(system, time):
    system.apply(LIST % time)
    system.start()
    live(system, "2027-03-02 03:00")
    for job in ("bank", "stock"):
        assert "finished" not in system.outcomes("close")
        system.write(job, "")
        system.client.restart(job)
        system.settle()
    assert system.outcomes("close").count("finished") == 1


def test_a_failure_in_a_list_is_noticed_while_another_is_still_awaited(system):
    system.apply(LIST % 'time: "23:30",')
    system.client.hold("bank")
    system.start()
    live(system, "2027-03-02 01:00")
    assert nights(system, "close") == [("01", "predecessor", "02 01:00")]
    with pytest.raises(Refused, match=r"\(stock\), which did not end as it needed"):
        system.client.restart(system.runs("close")[0].id)


def test_a_successor_that_was_run_by_hand_is_not_set_going_again(system):
    begin(system, "23:30", "06:00")
    remove(system, "input")
    live(system, "2027-03-02 07:00")
    system.client.start("report")
    system.settle()
    system.write("input", "")
    system.client.restart("load")
    system.settle()
    assert system.outcomes("report").count("finished") == 1


@pytest.mark.parametrize("start", ['time: "23:30"', "event: GO"])
def test_in_order_holds_later_nights_back_until_the_failure_is_mended(system, start):
    system.apply(
        f'jobs: {{job: {{start: {{{start}}}, in_order: true, program: "work:need", params: {{file: x}}}}}}'
    )
    system.start()
    for day in (1, 2, 3):
        system.at(f"2027-03-0{day} 23:30")
        system.client.raise_event("GO")
        system.settle()
        system.write("x", "")
    assert system.outcomes() == ["error", "released"]
    assert "'in_order'" in system.client.why(2).causes[0].sentence
    system.client.restart(1)
    system.settle()
    finished = sorted((run for run in system.runs() if run.status == "finished"), key=lambda run: run.due)
    assert [run.date.day for run in finished] == [1, 2, 3]


@pytest.mark.parametrize(
    "action", [lambda client: client.raise_event("GO"), lambda client: client.start("job")]
)
def test_starts_at_one_instant_are_occurrences_of_their_own(system, action):
    system.apply('jobs: {job: {start: {event: GO}, program: "work:need", params: {file: x}}}')
    system.start()
    for _ in range(2):
        action(system.client)
        system.settle()
        system.write("x", "")
    system.client.restart(system.client.runs(status="failed")[0].id)
    system.settle()
    assert system.outcomes().count("finished") == 2
