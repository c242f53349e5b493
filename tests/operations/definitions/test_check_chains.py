"""What `check` and `start` refuse of a chain."""

import json

import pytest

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.operations.definitions.apply import check
from nightrun.operations.start import start

CHAIN = """
locks: {ledger: 2, stock: 1}
jobs:
  close:
    locks: [ledger]
    params: {company: 1000}
    members:
      first: {program: billing:invoices}
      other: {%s}
      last: {run: ls, start: {after: other}}
"""


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("description: idle", "nothing to run"),
        ("run: no-such-tool", "not on the PATH"),
        ("program: billing:nope", "nope"),
        ("program: billing:invoices, params: {compny: 1}", "compny"),
        ("steps: [{run: ls}, {command: sya}]", "no command 'sya'"),
        ("run: ls, start: {after: frist}", "no member 'frist' beside it. Did you mean 'first'"),
        ("run: ls, start: {after: close}", "no member 'close'"),
        ("run: ls, start: {after: [first, first]}", "twice"),
        ("run: ls, start: {after: []}", "'after' is empty"),
        ("run: ls, start: {after: other}", "other -> other"),
        ("run: ls, start: {after: [first, last]}", "other -> last -> other"),
        ("run: ls, start: {every: 5m}", "'every' is not for a member"),
        ("run: ls, start: {until: 2030-01-01}", "'until' is not for a member"),
        ("run: ls, start: {after: first, since: 1h}", "no effect without 'event'"),
        ("run: ls, start: {time: '25:00'}", "25:00"),
        ("run: ls, overlap: skip", "'overlap' is not for a member"),
        ("run: ls, timezone: UTC", "'timezone' is not for a member"),
        ("run: ls, deadline: soon", "soon"),
        ("run: ls, deadline: 0s", "longer than 0"),
        ("run: ls, members: {a: {run: ls}}", "'run' cannot stand beside 'members'"),
        ("memory: 1G, members: {a: {run: ls}}", "'memory' cannot stand beside 'members'"),
        ("members: {a/b: {run: ls}}", "cannot hold '/'"),
        ("members: {a: {run: ls, start: {after: first}}}", "no member 'first' beside it"),
        ("os_user: root, members: {a: {program: billing:invoices}}", "'os_user' cannot serve"),
        ("run: 'ls {{ event.param }}'", "there is no event"),
        ("run: 'ls {{ results.first }}'", "Add 'first' to the 'after' of 'other'"),
        ("run: 'ls {{ results.first }}', start: {after: {job: first, when: started}}", "need not have ended"),
        ("run: 'ls {{ results.frist }}'", "no such member, step or job in 'after'. Did you mean 'first'"),
        ("run: ls, locks: [ledgr]", "no lock 'ledgr'"),
        ("run: ls, locks: {ledger: 2}", "never gets 2 units"),
    ],
)
def test_a_fault_is_told_at_its_members_line(call, write, keys, cause):
    with pytest.raises(BadInput, match=r"^jobs.yaml:8: job 'close', member 'other'") as caught:
        check(call, write(CHAIN % keys))
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    "keys",
    [
        "program: billing:invoices",
        "run: 'ls {{ params.company }} {{ event.param }}', start: {after: first, event: GO, since: 2h}",
        "run: ls, start: {after: [{job: first, when: ended}], time: '03:00'}, deadline: '06:00'",
        "start: {after: first, event: GO}, members: {a: {run: 'ls {{ results.first }} {{ event.name }}'}}",
        "run: ls, locks: [ledger, stock]",
        "run: ls, start: {start_within: 1h, window: 22:00-06:00}",
    ],
)
def test_what_a_member_may_have(call, write, keys):
    assert check(call, write(CHAIN % keys)).jobs == ["close"]


def test_a_fault_in_what_the_chain_hands_down_is_told_once_at_the_chain(call, write):
    with pytest.raises(BadInput, match=r"^jobs.yaml:5: job 'close', params: .*'dat'.*\Z"):
        check(call, write((CHAIN % "run: ls").replace("1000", "'{{ dat }}'")))


def test_a_chain_that_starts_by_itself_needs_all_its_parameters(call, write):
    text = "jobs: {close: {start: {%s}, members: {a: {program: billing:invoices}}}}"
    assert check(call, write(text % "window: 22:00-06:00")).jobs == ["close"]
    with pytest.raises(BadInput, match="company"):
        check(call, write(text % "time: '02:00'"))


def test_start_checks_parameters_against_the_members_programs(call, applied):
    applied(CHAIN % "program: billing:invoices")
    with pytest.raises(BadInput, match=r"no parameter 'cutof'\. Did you mean 'cutoff'"):
        start(call, "close", {"cutof": "2027-01-31"})
    with pytest.raises(BadInput, match="company"):
        start(call, "close", {"company": "many"})
    assert start(call, "close", {"cutoff": "2027-01-31"})


def test_chains_that_could_wait_for_each_others_locks_are_refused(applied):
    applied(CHAIN % "run: ls, locks: [stock]")
    with pytest.raises(BadInput, match=r"^more.yaml:1: job 'count', member 'a'.*'close' holds 'ledger'"):
        applied("jobs: {count: {locks: [stock], members: {a: {run: ls, locks: [ledger]}}}}", "more.yaml")


def test_a_member_that_would_keep_another_chains_member_behind_it_in_line_is_refused(applied):
    applied(CHAIN % "run: ls, locks: [stock]")
    text = "locks: {own: 1}\njobs: {count: {locks: [own], members: {a: {run: ls, locks: [stock, ledger]}}}}"
    with pytest.raises(BadInput, match="'count' is first in line at 'stock' and waits for 'ledger'"):
        applied(text, "more.yaml")


def test_a_long_cycle_is_named_briefly(call, write):
    members = {f"m{n}": {"run": "ls", "start": {"after": f"m{(n + 1) % 1100}"}} for n in range(1100)}
    with pytest.raises(BadInput, match=r"cycle: m0 -> m1 -> .* -> \.\.\. -> m1099 -> m0\."):
        check(call, write(json.dumps({"jobs": {"ring": {"members": members}}})))


def test_nesting_is_limited(call, write):
    job = {"run": "ls"}
    for _ in range(limits.CHAIN_NESTING + 1):
        job = {"members": {"a": job}}
    with pytest.raises(BadInput, match="nest at most 10 deep"):
        check(call, write(json.dumps({"jobs": {"deep": job}})))


def test_a_result_that_can_never_be_there_is_refused(call, write):
    chain = (
        CHAIN.replace("program: billing:invoices", "members: {a: {program: billing:invoices}}")
        % "run: 'ls {{ results.first }}', start: {after: first}"
    )
    with pytest.raises(BadInput, match="'first', which has none: it is a chain"):
        check(call, write(chain))
