"""What makes a job's definition wrong."""

import pytest

from nightrun.checks.jobs import check_job
from nightrun.checks.names import check_job_name
from nightrun.formats.job_file import read_job_file
from nightrun.model.job import Job


def problems(keys):
    return check_job(read_job_file(f"jobs:\n  a: {{{keys}}}", "jobs.yaml").content.jobs["a"], "UTC")


@pytest.mark.parametrize("name", ["backup", "month end", "2027-close", "Übertrag", "billing:invoices"])
def test_good_names(name):
    assert check_job_name(name) is None


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "empty"),
        ("a/b", "'/'"),
        ("12", "digits"),
        ("a\nb", "control"),
        ("a ", "space"),
        ("a" * 129, "128"),
    ],
)
def test_bad_names(name, cause):
    assert cause in check_job_name(name)


@pytest.mark.parametrize(
    "keys",
    [
        "run: ls, ok: [0, 1], stdin: x, os_user: backup, params: {day: 1}",
        "program: pkg.billing:invoices, env: {A_1: ''}, cwd: out",
        "shell_program: /bin/sh, os_user: backup, steps: [{shell: ls}, {run: ls}]",
        "command: c, args: [a], target: group:batch, user: wf, owner: finance, timeout: 2h, memory: 1GB",
        "run: ls, start: {time: 02:00, after: b, since: 6h}, retry: {times: 2, delay: 5m}",
        "run: ls, timezone: Europe/Berlin, start: {time: 02:00}",
        "run: ls, recipients: [{printer: office}, {email: a.b+c@example.com}]",
    ],
)
def test_good_jobs(keys):
    assert problems(keys) == []


@pytest.mark.parametrize(
    ("keys", "path", "cause"),
    [
        ("class: A", (), "nothing to run"),
        ("steps: [{name: a}]", ("steps", 0), "nothing to run"),
        ("run: a, shell: b", ("shell",), "cannot share a step"),
        ("run: a, steps: [{run: b}]", ("run",), "beside 'steps'"),
        ("ok: 1, steps: [{run: b}]", ("ok",), "beside 'steps'"),
        ("program: m:f, ok: 256", ("ok",), "from 0 to 255"),
        ("steps: [{program: m:f, stdin: ''}]", ("steps", 0, "stdin"), "is for 'run' and 'shell'"),
        ("os_user: x, steps: [{program: m:f}]", ("os_user",), "cannot serve a 'program' step"),
        ("run: a, shell_program: /bin/sh", ("shell_program",), "no effect"),
        ("program: billing", ("program",), "module:function"),
        ("program: billing.py:f", ("program",), "module:function"),
        ("run: a > b", ("run",), "Use 'shell'"),
        ("shell: ' '", ("shell",), "empty"),
        ("env: {A-B: c}, steps: [{run: a}]", ("env", "A-B"), "cannot name a variable"),
        ("run: a, params: {a=b: c}", ("params", "a=b"), "cannot name a parameter"),
        ("run: a, os_user: ''", ("os_user",), "empty"),
        ('steps: [{run: [a, "\\0"]}]', ("steps", 0, "run", 1), "NUL"),
        ("run: a, ok: [256]", ("ok",), "0 to 255"),
        ("run: a, ok: []", ("ok",), "0 to 255"),
        ("steps: [{name: x, run: a}, {name: x, run: b}]", ("steps", 1, "name"), "step 1 is also named"),
        ("run: a, variant: v", ("variant",), "without 'program'"),
        ("run: a, args: [b]", ("args",), "without 'command'"),
        ("run: a, env: {A: {}}", ("env", "A"), "exactly one"),
        ("run: a, env: {A: {from_env: 'a b'}}", ("env", "A", "from_env"), "cannot name"),
        ("run: a, locks: [x, x]", ("locks",), "twice"),
        ("run: a, locks: {x: 0}", ("locks", "x"), "1 unit or more"),
        ("run: a, retry: {times: 0}", ("retry", "times"), "from 1"),
        ("run: a, retry: {times: 1, delay: 5}", ("retry", "delay"), "needs a unit"),
        ("run: a, timeout: 0s", ("timeout",), "longer than 0"),
        ("run: a, memory: much", ("memory",), "not a size"),
        ("run: a, python: venv/bin/python", ("python",), "no effect"),
        ("run: a, user: ' '", ("user",), "empty"),
        ("run: a, target: '*'", ("target",), "group:NAME"),
        ("run: a, target: 'group:'", ("target",), "group:NAME"),
        ("run: a, start: {after: b, event: E}", ("start", "event"), "Keep one"),
        ("run: a, start: {after: b, since: 1h}", ("start", "since"), "no effect"),
        ("run: a, start: {event: {name: E, param: ''}}", ("start", "event"), "empty"),
        ("run: a, timezone: Mars", ("timezone",), "unknown time zone"),
        ("run: a, start: {time: 25:00}", ("start", "time"), "25:00"),
        ("run: a, recipients: [{email: 'a@b, c@d'}]", ("recipients", 0, "email"), "not a mail address"),
    ],
)
def test_bad_jobs(keys, path, cause):
    [problem] = problems(keys)
    assert problem.path == path
    assert cause in problem.cause


def test_an_argument_that_is_not_text_is_refused():
    [problem] = check_job(Job(run=["cat", "caf\udce9"]), "UTC")
    assert "not UTF-8" in problem.cause
