"""A follower's night was settled by hand, and its predecessor is mended afterwards."""

import pytest
from nights import begin, live, remove


@pytest.mark.parametrize("mend", ["restart", "repeat", "bypass"])
def test_mending_the_predecessor_does_not_do_the_bypassed_work(system, mend):
    begin(system, "23:30", "after: load")
    remove(system, "input")
    live(system, "2027-03-02 07:00")
    system.client.bypass_days("report", date="2027-03-01")
    failed = system.runs("load")[0].id
    if mend != "bypass":
        system.client.restart(failed)  # it fails again
        system.settle()
        failed = system.runs("load")[-1].id
    system.write("input", "")

    getattr(system.client, mend)(failed)
    live(system, "2027-03-03 07:00")

    assert [run.date.day for run in system.runs("report") if run.started] == [2]
    assert [each.state for each in system.client.days("report", from_="-2d", to="-1d")] == ["finished"] * 2


def test_repeating_finished_work_still_sets_a_bypassed_follower_going(system):
    begin(system, "23:30", "after: load")
    remove(system, "input")
    live(system, "2027-03-02 07:00")
    system.client.bypass("report")
    system.write("input", "")
    mended = system.client.restart("load").id
    system.settle()

    system.client.repeat(mended)
    system.settle()

    assert [run.date.day for run in system.runs("report") if run.started] == [1]
