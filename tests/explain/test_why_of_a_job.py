"""What `why` adds when it is given a job's name, and the job's latest run is over."""

from nights import begin, live, remove


def test_an_older_days_run_does_not_hide_tonights_failure(system):
    begin(system, "23:30", "06:00")
    remove(system, "input")
    live(system, "2027-03-02 07:00")
    system.write("input", "")
    system.client.start("load", date="2027-02-01")
    system.settle()

    assert f"nightrun restart {system.runs('load')[0].id}\n" in system.client.why("load").text
    assert system.client.show(system.client.restart("load").id).restart_of == system.runs("load")[0].id


def test_it_explains_the_followers_night_that_waits_for_its_turn(system):
    begin(system, "23:30", "after: load")
    system.apply('jobs: {bill: {start: {after: load}, in_order: true, program: "work:ok"}}')
    remove(system, "input")
    live(system, "2027-03-02 07:00")
    system.write("input", "")
    live(system, "2027-03-03 07:00")

    assert "as 'in_order' says" in system.client.why("bill").text
