"""A user who is limited to some jobs neither sees nor touches the others."""

import re

import pytest
from msgspec.json import encode

from nightrun.client.local import every_operation
from nightrun.model.errors import Forbidden, NightrunError, NotFound
from nightrun.operations.described import describe

JOBS = """
vars: {salary: high}
locks: {ledger: 1}
jobs:
  secret: {start: {time: "23:00"}, program: "work:block", locks: [ledger]}
  secret-event: {start: {event: SECRET}, program: "work:ok", params: {value: "{{ vars.salary }}"}}
  own-lock: {start: {time: "22:00"}, program: "work:ok", locks: [ledger]}
  own-event: {start: {event: OWN}, members: {part: {program: "work:ok"}}}
"""
OPERATIONS = {each.name: each for each in every_operation()}
LIMITED = {name for name, each in OPERATIONS.items() if each.patterns}
FILLERS = {"stream": "log", "from_": "2027-01-01", "to": "2027-01-02", "at_once": 1, "name": "a"}


def test_no_answer_tells_of_another_job(system, as_):
    system.apply(JOBS)
    system.start()
    sam, hidden = as_("scheduler", "own-*"), system.client.start("secret")
    system.client.raise_event("SECRET", "secret")
    sam.raise_event("OWN", "mine")
    system.settle()
    waiting = sam.start("own-lock")
    system.settle()

    answers = {
        name: sam._perform(each)
        for name, each in OPERATIONS.items()
        if name in LIMITED and not each.changes and not any(p.required for p in describe(each).parameters)
    }
    answers |= {"why": sam.why(waiting), "show": sam.show(waiting), "ends": sam.events("END_OF_JOB")}
    for name, answer in answers.items():
        assert not re.search(b"(?i)secret|salary", encode(answer)), name
    assert {run.job for run in answers["runs"]} == {"own-lock", "own-event", "own-event/part"}
    assert [job.name for job in answers["jobs"]] == ["own-event", "own-lock"]
    assert {each.job for each in answers["forecast"]} == {"own-lock"}
    assert [each.param for each in answers["events"] + answers["next_events"]] == ["mine", "mine"]
    assert [each.action for each in answers["audit"]] == ["start", "apply", "apply"]
    assert f"Held by: {hidden} (of another job)" in answers["why"].text
    assert sam.runs(job="secret") == sam.runs(job="s*") == []

    tried = set()
    for name in LIMITED:
        parameters = describe(OPERATIONS[name]).parameters
        rest = {
            each.name: FILLERS[each.name] for each in parameters if each.required and each.name in FILLERS
        }
        for key, value in (("run", hidden), ("run", "secret"), ("job", "secret"), ("parent", hidden)):
            if key in [each.name for each in parameters] and (name, key) not in [
                ("runs", "job"),
                ("stats", "job"),
                ("submit", "run"),
            ]:
                tried.add(name)
                with pytest.raises(NotFound):
                    sam._perform(OPERATIONS[name], **{key: value}, **rest)
    assert {"kill", "read_output", "start", "audit", "forecast", "approve"} <= tried
    with pytest.raises(NotFound) as caught:
        sam.start("secre")
    assert "secret" not in str(caught.value)
    with pytest.raises(NotFound):
        sam.submit("work:ok", name="own-1", after=[hidden])


@pytest.mark.databases("sqlite")
def test_why_does_not_follow_a_failure_into_another_job(system, as_):
    system.apply(
        "jobs: {first: {shell: 'echo salary >&2; exit 1'}, own: {start: {after: first}, run: 'true'}}"
    )
    sam = as_("viewer", "own")
    assert "no start condition" in system.client.why("own").text
    assert "no start condition" not in sam.why("own").text
    system.start()
    system.client.start("first")
    system.settle()
    assert "salary" in system.client.why("own").text
    assert "salary" not in sam.why("own").text


@pytest.mark.databases("sqlite")
def test_a_limited_user_sets_no_other_job_going(system, as_):
    system.apply(JOBS)
    sam = as_("scheduler", "own-*")
    for ask in (
        lambda: sam.raise_event("SECRET"),
        lambda: sam.raise_event("NOBODYS"),
        lambda: sam.submit("work:ok"),
        lambda: sam.submit("work:ok", name="own-1", event="END_OF_JOB"),
        lambda: sam.set_var("salary", "low"),
        lambda: sam.send("jobs: {other: {program: 'work:ok'}}"),
        lambda: sam.send("jobs: {own-2: {program: 'work:ok', start: {after: secret}}}"),
        sam.pause,
        sam.variables,
    ):
        with pytest.raises(Forbidden):
            ask()
    sam.send("jobs: {own-2: {program: 'work:ok', start: {event: SECRET}}}")
    with pytest.raises(Forbidden):
        sam.raise_event("SECRET")
    assert sam.get(sam.submit("work:ok", name="own-1")).job == "own-1"


@pytest.mark.databases("sqlite")
def test_no_refusal_of_a_job_file_names_another_job(system, as_):
    system.apply("jobs: {own-a: {program: 'work:ok'}}", project="p")
    system.apply("""
        locks: {a: 1, b: 1, wide: 2}
        jobs:
          secret: {start: {after: own-a}, program: "work:ok"}
          own-b: {start: {after: secret}, program: "work:ok"}
          secret-chain: {locks: [a], members: {part: {locks: [b], program: "work:ok"}}}
        """)
    system.client.submit("work:ok", name="secret-run", locks={"wide": 2}, event="NEVER")
    for text, options, cause in [
        ("jobs: {own-c: {start: {after: own-ecret}, program: 'work:ok'}}", {}, "no job 'own-ecret'"),
        ("jobs: {own-a: {start: {after: own-b}, program: 'work:ok'}}", {}, "cycle"),
        ("jobs: {own-c: {locks: [b], members: {part: {locks: [a], program: 'work:ok'}}}}", {}, "forever"),
        ("jobs: {}", {"project": "p", "prune": True}, "removing"),
        ("locks: {wide: 1}", {}, "could never start"),
    ]:
        with pytest.raises(NightrunError, match=cause) as caught:
            as_("scheduler", "own-*").send(text, **options)
        assert "secret" not in str(caught.value)
