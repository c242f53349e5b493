"""A protected job is killed only with a reason and a second user's approval."""

import pytest

from nightrun.model.errors import Refused

JOBS = """
jobs:
  payroll: {protected: true, program: "work:block"}
  whole:
    protected: true
    members:
      first: {program: "work:block"}
      second: {start: {after: first}, program: "work:ok"}
  around:
    members:
      guarded: {protected: true, program: "work:block"}
      plain: {program: "work:block"}
"""


def test_a_kill_takes_a_reason_and_a_second_user(system, as_):
    system.apply(JOBS)
    ada, sam = system.client, as_("operator")
    assert ada.cancel(ada.start("payroll")).reason == "withdrawn"
    system.start()
    number = ada.start("payroll")
    system.settle()
    with pytest.raises(Refused, match="--reason"):
        ada.kill("payroll", reason=" ")
    with pytest.raises(Refused, match="no request"):
        sam.approve(number)
    with pytest.raises(Refused, match=f"nightrun approve {number}"):
        ada.kill("payroll", reason="wrong month")
    with pytest.raises(Refused, match="yourself"):
        ada.approve(number)
    system.settle()
    shown = sam.show(number)
    assert (shown.status, shown.approval.user, shown.approval.reason) == ("active", "ada", "wrong month")
    assert "to kill it: wrong month" in sam.why(number).text

    sam.approve("payroll")
    system.settle()
    shown = ada.show(number)
    assert (shown.reason, shown.approval) == ("killed", None)
    assert shown.message == "Killed by sam: wrong month (asked for by ada)"
    assert [(each.user, each.action) for each in shown.history[1:]] == [
        ("ada", "ask to kill"),
        ("sam", "approve"),
        ("sam", "kill"),
    ]


@pytest.mark.databases("sqlite")
def test_its_parent_and_its_members_are_no_way_around(system, as_):
    system.apply(JOBS)
    system.start(work_processes=3)
    client = system.client
    client.start("whole"), client.start("around")
    system.settle()
    for ask, name in [
        (client.kill, "whole/first"),
        (client.cancel, "whole/second"),
        (client.kill, "around"),
        (client.kill, "around/guarded"),
    ]:
        with pytest.raises(Refused, match="Another user must approve"):
            ask(name, reason="hurry")
    client.kill("around/plain")
    as_("operator").approve("whole/second")
    system.settle()
    assert system.members("whole") == {"first": "active", "second": "withdrawn"}
    assert system.members("around") == {"guarded": "active", "plain": "killed"}
