"""Runs at risk of missing their deadline, and the deadlines of successors."""

import apsw
import pytest
from harness import System

from nightrun.explain.facts import Facts
from nightrun.explain.risk import Outlook
from nightrun.store.work import edges, runs
from nightrun.timing import wall_clock

BLOCK = 'program: "work:block"'


def usually(system, **minutes):
    """Give jobs a history. `__` stands for the slash in a member's name."""
    for job, duration in minutes.items():
        number = system.client.submit("work:ok")
        system.client.cancel(number)
        with system.database.transaction("write") as tx:
            sql = "UPDATE runs SET job = ?, status = 'finished', reason = NULL, started = ended - ? WHERE id = ?"
            tx.write(sql, (job.replace("__", "/"), duration * 60, number))


def at_risk(system, time):
    """Chains stay active, so `settle` would not return."""
    system.clock.set(f"2027-03-01T{time}")
    for _ in range(4):
        system.turn()
    system.instances[0].watching.step()
    return [run.job for run in system.runs() if run.at_risk]


def test_a_run_is_at_risk_once_its_predecessors_overrun_and_no_longer_when_they_catch_up(system):
    usually(system, load=30, bill=40, report=20)
    system.apply(f"""
        jobs:
          load: {{start: {{time: "13:00"}}, {BLOCK}}}
          bill: {{start: {{after: load}}, program: "work:ok"}}
          report: {{start: {{after: bill}}, deadline: "15:00", program: "work:ok"}}
    """)
    system.start()
    assert at_risk(system, "13:00") == at_risk(system, "14:00") == []
    assert at_risk(system, "14:10") == ["report"]
    text = system.client.why(system.runs("report")[-1].id).text
    assert "It is at risk" in text
    assert "it ends at 2027-03-01 15:10:00 UTC (in 1 h), 10 min too late." in text
    system.client.hold("report")
    system.open_gate()
    assert at_risk(system, "14:11") == []
    assert at_risk(system, "14:41") == ["report"]
    assert at_risk(system, "15:00") == []
    assert [run.late for run in system.runs("report")] == [False, True]


@pytest.mark.parametrize(("deadline", "expected"), [("14:10", []), ("14:09", ["close"])])
@pytest.mark.databases("sqlite")
def test_a_chain_is_judged_by_its_critical_path(system, deadline, expected):
    usually(system, close__a=10, close__short=20, close__long=50, close__z=10, close__mend=500)
    system.apply(f"""
        jobs:
          close:
            start: {{time: "13:00"}}
            deadline: "{deadline}"
            members:
              a: {{{BLOCK}}}
              short: {{start: {{after: a}}, {BLOCK}}}
              long: {{start: {{after: a}}, {BLOCK}}}
              z: {{start: {{after: [short, long]}}, {BLOCK}}}
              mend: {{start: {{after: {{job: a, when: failed}}}}, {BLOCK}}}
    """)
    system.start()
    assert at_risk(system, "13:00") == expected


@pytest.mark.parametrize(("capacity", "expected"), [(1, ["third"]), (2, [])])
@pytest.mark.databases("sqlite")
def test_a_locks_holder_and_those_ahead_in_line_count(system, capacity, expected):
    usually(system, first=60, second=30, third=10)
    system.apply(f"""
        locks: {{ledger: {capacity}}}
        jobs:
          first: &job {{locks: [ledger], {BLOCK}}}
          second: {{<<: *job, deadline: 90m}}
          third: {{<<: *job, deadline: 99m}}
    """)
    system.start()
    for job in ("first", "second", "third"):
        system.client.start(job)
        system.turn()
    assert at_risk(system, "12:00") == expected


@pytest.mark.databases("sqlite")
def test_a_serving_instance_marks_a_run_whose_retry_comes_too_late(system):
    system.apply('jobs: {load: {deadline: 3h, retry: {times: 1, delay: 4h}, program: "work:fail"}}')
    instance, number = system.start(), system.client.start("load")
    system.settle()
    instance.run(until=lambda: system.client.get(number).at_risk)
    assert system.client.get(number).attempt == 2


@pytest.mark.databases("sqlite")
def test_a_line_of_any_length_is_followed(system):
    usually(system, **{"work:ok": 1})
    *earlier, last = system.client.submit_many("work:ok", [{}] * 1101)
    with system.database.transaction("write") as tx:
        edges.add(tx, [edges.Edge(number, number + 1, "finished") for number in earlier])
        tx.write("UPDATE runs SET status = 'released', predecessors = 1 WHERE id > ?", (earlier[0],))
        outlook = Outlook(Facts(tx, system.database, wall_clock.zone("UTC")))
        assert outlook.span(runs.get(tx, last)).end == tx.now + 1101 * 60


LINE = """
    jobs:
      load: {start: {time: "13:00", event: GO}, program: "work:ok"}
      bill: {start: {after: load}, program: "work:ok"}
      report: {start: {after: bill}, deadline: 2h, program: "work:ok"}
      mend: {start: {after: {job: load, when: failed}}, deadline: 1h, program: "work:ok"}
"""


@pytest.mark.parametrize("held", [False, True])
def test_a_successor_is_late_even_if_the_head_of_its_line_never_starts(system, held):
    system.apply(LINE)
    system.start()
    if held:
        system.client.hold("load")
    system.at("2027-03-01T12:59")
    assert system.client.get("report").deadline is None
    system.at("2027-03-01T13:00")
    system.at("2027-03-01T15:00")
    assert [(run.job, run.deadline.hour) for run in system.runs() if run.late] == [("report", 15)]
    system.client.release("load", now=True)
    system.settle()
    assert [(run.status, run.late, bool(run.deadline)) for run in system.runs("report")] == [
        ("finished", True, True),
        ("released", False, False),
    ]


@pytest.mark.databases("sqlite")
def test_a_successor_loses_its_deadline_when_the_head_is_withdrawn(system):
    system.apply(LINE)
    system.start()
    system.at("2027-03-01T13:00")
    assert system.client.get("report").deadline
    system.client.cancel("load")
    system.at("2027-03-01T16:00")
    assert [(run.deadline, run.late) for run in system.runs("report")] == [(None, False)]


def test_a_look_does_not_touch_runs_whose_time_is_far_off(tmp_path, monkeypatch, request):
    steps = []
    monkeypatch.setattr(
        apsw, "connection_hooks", [lambda each: each.set_progress_handler(lambda: bool(steps.append(1)), 10)]
    )
    system = System(tmp_path)
    request.addfinalizer(system.close)
    system.client.submit_many("work:ok", [{}] * 10_000, at="2027-03-02 02:00")
    with system.database.transaction("write") as tx:
        tx.write("UPDATE runs SET deadline = not_before + 3600, ended = CASE WHEN id % 2 = 0 THEN 1 END")
    watching = system.start().watching
    assert steps
    steps.clear()
    watching.step()
    assert len(steps) < 50
