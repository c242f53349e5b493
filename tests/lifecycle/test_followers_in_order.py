"""A job with `in_order` that only follows another, whose nights may end out of order."""

import pytest
from nights import begin, live, remove

MENDS = {
    "restart": lambda client, failed: client.restart(failed.id),
    "repeat": lambda client, failed: client.repeat(failed.id),
    "bypass": lambda client, failed: client.bypass(failed.id),
    "backfill": lambda client, _: client.backfill("load", from_="-3d", to="-1d", only="failed"),
}


@pytest.mark.parametrize("mend", MENDS)
def test_a_night_that_is_mended_late_goes_ahead_of_those_that_wait_for_it(system, mend):
    begin(system, "23:30", "after: load")
    system.apply("jobs: {bill: {start: {after: load}, in_order: true, shell: echo $NIGHTRUN_DATE >> billed}}")
    remove(system, "input")
    live(system, "2027-03-02 12:00")
    system.write("input", "")
    live(system, "2027-03-04 12:00")
    assert "finished" not in system.outcomes("bill")

    MENDS[mend](system.client, system.runs("load")[0])
    live(system, "2027-03-05 12:00")

    billed = (system.folder / "billed").read_text().split()
    assert billed == ["2027-03-01", "2027-03-02", "2027-03-03", "2027-03-04"]
