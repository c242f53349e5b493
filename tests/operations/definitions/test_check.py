"""What is refused before anything is saved or started."""

import datetime as dt
from pathlib import Path

import pytest

from nightrun.model.errors import BadInput
from nightrun.model.job import Job, JobFile
from nightrun.model.step import Step
from nightrun.operations.call import Call
from nightrun.operations.definitions.apply import check, check_paths
from nightrun.operations.new_runs import params_checker, submission
from nightrun.rules.resolving import define

SHARED = """
vars: {out: /srv/out, option: -rf, none: ""}
commands: {say: {run: echo, args: ["day-*"]}}
locks: {ledger: 2}
"""


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("command: sya", "no command 'sya'. Did you mean 'say'"),
        ("command: say, args: [night]", "does not allow the argument 'night'"),
        ("command: say, args: ['day-{{ vars.out }}']", "does not allow the argument 'day-/srv/out'"),
        ("program: billing:invoices, variant: x", "has no variant 'x'"),
        ("run: ls, locks: [ledgr]", "no lock 'ledgr'. Did you mean 'ledger'"),
        ("run: ls, locks: {ledger: 3}", "capacity of 2"),
        ("run: ls, start: {after: b}", "no job 'b'"),
        ("run: ls, start: {after: a}", "a -> a"),
        ("run: 'ls {{ dat }}'", "unknown name 'dat'"),
        ("run: 'ls {{ vars.uot }}'", "no 'uot'"),
        ("run: 'ls {{ vars.out.deep }}'", "no 'deep'"),
        ("run: 'ls {{ vars.option }}'", "begins with '-'"),
        ("run: 'ls {{ event.param }}'", "there is no event"),
        ("run: ls, params: {p: ['{{ nope }}']}", "unknown name"),
        ("env: {A: '{{ params.p }}'}, steps: [{run: ls}]", "no 'p'"),
        ("steps: [{run: ls, params: {p: '{{ params.q }}'}}]", "no 'q'"),
        ("run: no-such-program", "not on the PATH"),
        ("run: ls, env: {PATH: /nowhere}", "not on the PATH"),
        ("run: ./billing.py", "chmod"),
        ("program: billing:invoice", "invoices"),
        ("program: billing:invoices, params: {company: x}", "expected a whole number"),
        ("program: billing:invoices, params: {company: '{{ date }}'}", "expected a whole number"),
        ("program: billing:report, params: {customer: ''}", "empty"),
        ("program: billing:report, params: {customer: '{{ vars.none | selection }}'}", "empty"),
        ("run: 'ls {{ params.p }}', params: {p: -rf}, start: {time: 02:00}", "begins with '-'"),
        ("program: billing:invoices, start: {time: 02:00}", "needs the parameter 'company'"),
    ],
)
def test_a_fault_is_told_with_file_and_line(call, write, keys, cause):
    with pytest.raises(BadInput) as error:
        check(call, write(f"{SHARED}jobs:\n  a: {{{keys}}}"))
    [message] = str(error.value).splitlines()
    assert message.startswith("jobs.yaml:5: job 'a'")
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("locks: {'a:b': 1}", "lock 'a:b': a lock's name cannot hold ':'"),
        ("locks: {a: 0}", "from 1 to 10,000"),
        ("locks: {a: 10001}", "from 1 to 10,000"),
        ("vars: {a-b: 1}", "letters, digits"),
        ("commands: {a: {run: a > b}}", "unquoted '>'"),
        ("variants: {billing: {v: {}}}", "module:function"),
        ("variants: {billing:invoices: {v: {company: x}}}", "variant 'billing:invoices/v'.*whole number"),
        ("variants: {billing:invoices: {v: {company: '{{ vars.x }}'}}}", "no 'x'"),
    ],
)
def test_what_no_job_uses_is_checked_too(call, write, text, cause):
    with pytest.raises(BadInput, match=f"jobs.yaml:1: .*{cause}"):
        check(call, write(text))


def test_a_cycle_through_applied_jobs_is_named(call, applied, write):
    applied("jobs: {a: {run: ls}, b: {run: ls, start: {after: a}}, c: {run: ls, start: {after: b}}}")
    with pytest.raises(BadInput, match="a -> c -> b -> a"):
        check(call, write("jobs: {a: {run: ls, start: {after: c}}}"))


def test_what_may_be_on_another_machine_is_a_warning(call, write):
    [warning] = check(call, write("jobs: {a: {run: ./absent.sh, target: group:batch}}")).warnings
    assert warning.startswith("jobs.yaml:1: job 'a': './absent.sh'")
    assert len(check_paths(write("jobs: {a: {program: absent:f}}"), None, JobFile()).warnings) == 1


def test_start_supplies_what_a_job_without_a_condition_lacks(call, write):
    assert check(call, write("jobs: {a: {program: billing:invoices}}")).jobs == ["a"]
    check_run = params_checker(
        call, define("a", Job(program="billing:invoices"), JobFile(), "UTC", saved=True)
    )
    check_run({"company": "1000", "cutoff": dt.date(2027, 1, 31)})
    with pytest.raises(BadInput, match="needs the parameter 'company'"):
        check_run({})


def test_each_program_gets_the_names_it_takes(call):
    steps = [Step(program="billing:invoices"), Step(program="billing:report"), Step(run="ls")]
    job = Job(params={"company": "1", "folder": "out"}, steps=steps)
    check_run = params_checker(call, define("a", job, JobFile(), "UTC", saved=True))
    check_run({"title": "March", "folder": "in"})
    with pytest.raises(BadInput, match=r"no parameter 'titel'\. Did you mean 'title'"):
        check_run({"titel": "March"})
    with pytest.raises(BadInput, match="whole number"):
        check_run({"company": "all"})


def test_a_changed_program_is_inspected_again_before_a_refusal(call):
    check_run = params_checker(call, submission(call, "a", Job(program="billing:report")))
    program = Path("billing.py")
    program.write_text(program.read_text().replace("title", "headline"))
    check_run({"headline": "March"})
    with pytest.raises(BadInput, match="no parameter 'title'"):
        check_run({"title": "March"})


def test_a_submitted_job(call, applied):
    applied("vars: {c: 7, d: 8}\nvariants: {billing:invoices: {v: {company: '{{ vars.c }}'}}}")
    definition = submission(call, "a", Job(program="billing:invoices", variant="v"))
    assert definition.vars == {"c": "7"}
    params_checker(call, definition)({})
    assert submission(call, "a", Job(run=["echo", "{{ vars.c }} {{"])).vars == {}
    with pytest.raises(BadInput, match="no lock 'ledger'"):
        submission(call, "a", Job(run="ls", locks=["ledger"]))
    absent = submission(call, "a", Job(run="./absent.sh"))
    with pytest.raises(BadInput, match="there is no file"):
        params_checker(call, absent)
    params_checker(Call(call.database, None), absent)({"any": 1})


def test_a_template_cannot_carry_an_empty_selection_into_a_run(call):
    step = Step(program="billing:report", params={"customer": "{{ params.who | selection }}"})
    job = Job(params={"who": ""}, steps=[step])
    check_run = params_checker(call, define("a", job, JobFile(), "UTC", saved=True))
    check_run({"who": "1..9"})
    for params in ({}, {"who": " "}):
        with pytest.raises(BadInput, match="empty"):
            check_run(params)
