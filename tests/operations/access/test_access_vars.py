"""A user who is limited to some jobs cannot read the vars of the others by using them."""

import pytest

from nightrun.model.errors import BadInput, Forbidden

JOBS = """
vars: {salary: high, out: /srv/out, spare: x}
variants: {"work:ok": {paid: {value: "{{ vars.salary }}"}, plain: {value: "{{ vars.out }}"}}}
jobs:
  payroll: {program: "work:ok", params: {value: "{{ vars.salary }} {{ vars.out }}"}}
  own-first: {program: "work:ok", params: {value: "{{ vars.out }}"}}
"""
READERS = (
    'jobs: {own-a: {program: "work:ok", params: {value: "{{ vars.salary }}"}}}',
    'jobs: {own-a: {members: {m: {program: "work:ok", if: "vars.salary == \'high\'"}}}}',
    'jobs: {own-a: {program: "work:ok", start: {time: "{{ vars.salary }}"}}}',
    'jobs: {own-a: {program: "work:ok", variant: paid}}',
    'variants: {"work:ok": {mine: {value: "{{ vars.salary }}"}}}',
)
REFUSAL = "only jobs outside your job patterns use the var 'salary'"


def test_a_var_that_only_other_jobs_use_is_refused(system, as_):
    system.apply(JOBS)
    sam = as_("scheduler", "own-*")
    for text in READERS:
        with pytest.raises(Forbidden, match=REFUSAL):
            sam.send(text)
    with pytest.raises(Forbidden, match=REFUSAL):
        sam.submit("work:ok", variant="paid", name="own-a")
    with pytest.raises(Forbidden, match=REFUSAL):
        sam.preview_starts(READERS[2])
    assert as_("scheduler").send(READERS[0]).changes


def test_a_var_of_their_own_jobs_or_of_none_is_theirs_to_use(system, as_):
    system.apply(JOBS)
    sam = as_("scheduler", "own-*")
    job = 'jobs: {own-a: {program: "work:ok", params: {value: "{{ vars.out }} {{ vars.spare }} {{ vars.new }}"}}}'
    assert sam.send(f"vars: {{new: 1}}\n{job}").changes
    assert sam.get(sam.submit("work:ok", variant="plain", name="own-b")).user == "sam"


@pytest.mark.parametrize(
    "keys",
    [
        'params: {value: "{{ vars. }"}',
        'if: "vars.("',
        "variant: none",
        "calendar: none",
        "locks: {a: 0}",
        "start: {after: [{}]}",
        'start: {time: "{{ vars[1] }}"}',
    ],
)
@pytest.mark.databases("sqlite")
def test_a_faulty_job_still_gets_its_own_message(as_, keys):
    with pytest.raises(BadInput, match=r"jobs\.yaml:1"):
        as_("scheduler", "own-*").send(f'jobs: {{own-a: {{program: "work:ok", {keys}}}}}')
