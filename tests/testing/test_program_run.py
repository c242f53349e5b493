import datetime as dt
import logging
import os
import subprocess
import sys
from decimal import Decimal

import pytest

import nightrun
from nightrun import testing
from nightrun.testing import Event


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@nightrun.program
def child(number: int):
    raise AssertionError("a child does not run")


@nightrun.program
def busy(amount: Decimal, day: dt.date):
    run = nightrun.current()
    print("first")
    subprocess.run(["sh", "-c", "echo second; echo third >&2"], check=True)
    logging.info("noted")
    run.progress(1, 4, "a quarter")
    run.submit(child, {"number": 1}, timeout="1h")
    run.submit_many(child, [{"number": 2}], detached=True)
    run.raise_event("DONE", "x")
    run.client().raise_event("ALSO")
    run.attach(b"a,b", "list.csv")
    sent = [run.send(b"slip", name="slip.txt", to="ada@example.com", subject="Pay", key=1) for _ in range(2)]
    return {"twice": amount * 2, "day": day, "sent": sent}


@nightrun.program
async def look():
    run = nightrun.current()
    return [run.job, run.date, run.due, run.event]


@nightrun.program
def do(code: str):
    exec(code)


def test_all_that_a_program_does_is_given(tmp_path):
    outcome = testing.run(busy, {"amount": "1.10", "day": "2027-01-31"})
    assert outcome.result == {"twice": "2.20", "day": "2027-01-31", "sent": [True, False]}
    assert (outcome.status, outcome.failed, outcome.spool) == ("finished", False, "first\nsecond\n")
    assert outcome.log.startswith("third\nINFO noted\n")
    assert (outcome.progress, outcome.progress_text) == (0.25, "a quarter")
    assert [(each.params, each.detached) for each in outcome.submitted] == [
        ({"number": 1}, False),
        ({"number": 2}, True),
    ]
    assert outcome.submitted[0].definition.timeout == "1h"
    assert outcome.raised == [Event("DONE", "x"), Event("ALSO")]
    assert outcome.attached == {"list.csv": b"a,b"}
    assert [(each.to, each.subject, each.data) for each in outcome.sent] == [
        (["ada@example.com"], "Pay", b"slip")
    ]
    assert os.listdir(tmp_path) == []


def test_current_tells_the_given_run():
    outcome = testing.run(look, date="2020-03-01", event=("GO", "7"), timezone="Europe/Berlin", job="load")
    assert outcome.result == ["load", "2020-03-01", "2020-03-01T00:00:00+01:00", ["GO", "7", None]]
    assert testing.run(look, due="2027-03-01 02:00").result[1:] == [
        "2027-03-01",
        "2027-03-01T02:00:00Z",
        None,
    ]


@pytest.mark.parametrize(
    ("function", "params", "cause"),
    [
        (child, {"number": "x"}, "expected a whole number"),
        (child, {"numbr": 1}, "Did you mean 'number'"),
        (print, {}, "not a program"),
        ("absent:work", {}, "cannot be imported"),
        (do, {"code": "nightrun.current().submit(child, {'number': 'x'})"}, "expected a whole number"),
    ],
)
def test_what_a_real_run_refuses_is_refused(function, params, cause):
    with pytest.raises(nightrun.BadInput, match=cause):
        testing.run(function, params)


def test_an_exception_is_raised_again_and_nothing_is_left():
    before = sys.stdout, logging.root.level, logging.root.handlers[:]
    with pytest.raises(ZeroDivisionError):
        testing.run(do, {"code": "1 / 0"})
    assert (sys.stdout, logging.root.level, logging.root.handlers) == before
    with pytest.raises(nightrun.Refused, match=r"nightrun\.testing\.run"):
        nightrun.current()
    outcome = testing.run(do, {"code": "print(1); 1 / 0"}, check=False)
    assert (outcome.failed, type(outcome.error), outcome.spool) == (True, ZeroDivisionError, "1\n")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("raise nightrun.Skip('nothing new')", ("skipped", None)),
        ("sys.exit(3)", ("error", 3)),
        ("sys.exit()", (None, 0)),
        ("nightrun.current().set_return_code(4)", ("error", 4)),
    ],
)
def test_other_endings(code, expected):
    outcome = testing.run(do, {"code": code})
    assert (outcome.reason, outcome.return_code) == expected
    assert outcome.skipped == (outcome.message == "nothing new")


def test_job_files_give_what_the_program_refers_to(tmp_path):
    (tmp_path / "jobs.yaml").write_text("jobs: {report: {run: 'true', start: {time: '02:00'}}}")
    outcome = testing.run(do, {"code": "nightrun.current().client().start('report')"}, jobs="jobs.yaml")
    assert [each.job for each in outcome.submitted] == ["report"]
