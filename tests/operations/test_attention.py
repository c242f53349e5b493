"""Which failures need attention, and what the list of jobs shows."""

import pytest

pytestmark = pytest.mark.databases("sqlite", "postgres")
JOBS = """
locks: {ledger: 1}
jobs:
  load: {start: {time: "23:30"}, program: "work:need", params: {file: input}, locks: [ledger]}
  bill: {start: {after: load}, program: "work:ok"}
"""


def attention(system, **options):
    return {each.run.job: (each.run.id, each.count) for each in system.client.tonight(**options).attention}


def last(system):
    return {job.name: (job.last_run, job.last_status) for job in system.client.jobs()}


def fail_tonight(system):
    system.apply(JOBS)
    system.start()
    system.at("2027-03-01 23:30")
    system.clock.advance(minutes=1)
    return system.client.get("load").id, system.client.get("bill").id


@pytest.mark.parametrize("how", [{"date": "2027-02-01"}, {"no_deliver": True}])
def test_another_day_or_a_rehearsal_neither_hides_nor_replaces_tonights_failure(system, how):
    load, bill = fail_tonight(system)
    shown = {"load": (load, "cancelled/error"), "bill": (bill, "cancelled/predecessor")}
    other = system.client.start("load", **how)
    system.settle()
    assert (attention(system), last(system)) == ({"load": (load, 2), "bill": (bill, 2)}, shown)
    system.write("input", "")
    other = system.client.restart(other).id
    system.settle()
    assert (attention(system), last(system)) == ({"load": (load, 1), "bill": (bill, 1)}, shown)
    assert system.client.get("load").id == other
    mended = system.client.start("load")
    system.settle()
    assert (attention(system), last(system)["load"]) == ({}, (mended, "finished"))


@pytest.mark.parametrize("action", ["restart", "repeat"])
def test_a_failure_needs_attention_again_when_its_next_try_is_withdrawn(system, action):
    load, bill = fail_tonight(system)
    submitted = system.client.submit("work:fail", locks=["ledger"])
    system.settle()
    system.submit_blocking(locks=["ledger"])
    system.settle()
    tries = [getattr(system.client, action)(number) for number in (load, submitted)]
    system.settle()
    assert attention(system) == {}
    for each in tries:
        system.client.cancel(getattr(each, "id", each))
    system.settle()
    assert attention(system) == {"load": (load, 1), "bill": (bill, 1), "work:fail": (submitted, 1)}
    assert last(system)["load"] == (load, "cancelled/error")


def test_a_dismissed_failure_leaves_the_list_and_stays_failed(system):
    load, _ = fail_tonight(system)
    system.client.dismiss(load)
    assert list(attention(system)) == ["bill"]
    assert last(system)["load"] == (load, "cancelled/error")


def test_times_that_were_passed_over_need_attention_until_each_is_made_up_for(system):
    system.write("input", "")
    system.apply('jobs: {load: {start: {time: "23:30"}, missed: skip, program: "work:ok"}}')
    system.clock.set("2027-03-04 12:00")
    system.start()
    system.settle()
    gap = system.client.get("load").id
    for date in ("2027-03-01", "2027-03-02", "2027-03-03"):
        assert (attention(system), last(system)["load"]) == ({"load": (gap, 1)}, (gap, "cancelled/missed"))
        number = system.client.start("load", date=date)
        system.settle()
    assert (attention(system), last(system)["load"]) == ({}, (number, "finished"))


@pytest.mark.databases("sqlite")
def test_a_failure_ahead_of_its_time_and_many_on_one_day(system):
    system.apply(JOBS + '  manual: {program: "work:fail"}')
    system.start()
    ahead = system.client.start("load", date="tomorrow", alone=True)
    for _ in range(25):
        system.clock.advance(seconds=1)
        latest = system.client.start("manual")
    system.settle()
    assert attention(system) == {"load": (ahead, 1), "manual": (latest, 25)}


def test_a_failure_needs_attention_beyond_the_period_until_it_is_mended(system):
    load, bill = fail_tonight(system)
    submitted = system.client.submit("work:fail")
    system.settle()
    system.write("input", "")
    for day in (2, 3):
        system.at(f"2027-03-0{day} 23:30")
    assert attention(system) == {"load": (load, 1), "bill": (bill, 1), "work:fail": (submitted, 1)}
    system.client.start("load", date="2027-03-01")
    system.client.dismiss(submitted)
    system.settle()
    assert attention(system) == {}


def test_a_job_that_keeps_failing_does_not_push_out_the_failures_of_others(system, monkeypatch):
    monkeypatch.setattr("nightrun.store.reports.tonight.EARLIER_FAILURES", 3)
    load, bill = fail_tonight(system)
    system.at("2027-03-02 23:30")
    system.write("input", "")
    system.client.restart("load")
    system.settle()
    system.clock.advance(minutes=1)
    noisy = [system.client.submit("work:fail") for _ in range(4)]
    system.settle()
    for day in (3, 4):
        system.at(f"2027-03-0{day} 23:30")
    assert attention(system) == {"load": (load, 1), "bill": (bill, 1), "work:fail": (noisy[-1], 3)}


def test_old_and_new_failures_of_a_job_share_a_line_and_are_dismissed_together(system):
    fail_tonight(system)
    for day in (2, 3):
        system.at(f"2027-03-0{day} 23:30")
    system.clock.advance(hours=1)
    load, bill = (system.client.get(job).id for job in ("load", "bill"))
    assert attention(system) == {"load": (load, 3), "bill": (bill, 3)}
    system.client.dismiss(load, all_failures=True)
    assert attention(system) == {"bill": (bill, 3)}
