"""`check` refuses results that cannot exist by then, and results that would be run as code."""

import pytest

from nightrun.checks.programs import Installed
from nightrun.checks.review import Review
from nightrun.formats.job_file import read_job_file
from nightrun.model.errors import BadInput


def review(keys):
    text = f"jobs: {{load: {{run: ls}}, chain: {{members: {{m: {{run: ls}}}}}}, a: {{{keys}}}}}"
    text = text.replace("READ", "run: [echo, '@']").replace("@", "{{ results.load }}")
    return Review([read_job_file(text, "f")], {}, Installed(None), "UTC")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("READ", "add the job to 'after'"),
        ("if: results.load > 0, members: {m: {run: ls}}", "add the job to 'after'"),
        ("if: results.m > 0, members: {m: {run: ls}}", "add the job to 'after'"),
        ("steps: [{name: load, if: results.load > 0, run: ls}]", "has not run by then"),
        ("members: {m: {READ}}", "add the job to the chain's 'after'"),
        ("steps: [{name: loads, run: ls}, {READ}]", "Did you mean 'loads'"),
        ("steps: [{READ}, {name: load, run: ls}]", "has not run by then"),
        ("steps: [{name: load, READ}]", "has not run by then"),
        ("params: {x: '@'}, steps: [{name: load, run: ls}, {run: ls}]", "has not run by then"),
        ("start: {after: {job: load, when: started}}, READ", "need not have ended"),
        ("start: {after: chain}, run: [echo, '{{ results.chain }}']", "it is a chain"),
        ("start: {after: load}, steps: [{name: load, run: ls}, {READ}]", "Rename the step"),
    ],
)
def test_a_name_that_cannot_exist_is_refused(keys, cause):
    with pytest.raises(BadInput, match=cause):
        review(keys)


def test_a_step_may_be_named_for_the_job_whose_result_it_reads():
    found = review("start: {after: load}, steps: [{name: load, READ}, {READ}]").definitions["a"]
    assert (found.results, found.own_results) == (["load"], [])


@pytest.mark.parametrize(
    "step",
    [
        "run: ['@']",
        "run: [sh, -c, 'echo @']",
        "params: {x: '@'}, run: [psql, -c, '{{ params.x }}']",
        "run: sh, stdin: '@'",
        "run: ls, env: {PATH: '@'}",
        "run: ls, cwd: '@'",
    ],
)
@pytest.mark.parametrize(
    "keys",
    [
        "start: {after: load}, %s",
        "steps: [{name: load, run: ls}, {%s}]",
        "members: {load: {run: ls}, m: {start: {after: load}, %s}}",
    ],
)
def test_a_result_is_not_run(keys, step):
    with pytest.raises(BadInput, match="a result would choose what is run"):
        review(keys % step)
