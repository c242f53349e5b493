"""A repeated member or sub-job counts for its parent."""

import pytest

from nightrun.model.errors import Refused

sqlite = pytest.mark.databases("sqlite")

PROGRAMS = """
import os
import time

import nightrun


@nightrun.program
def work(name: str):
    while os.path.exists(f"hold-{name}"):
        time.sleep(0.005)
    if os.path.exists(f"break-{name}"):
        raise ValueError("broken")
    with open("done", "a") as file:
        print(name, file=file)
    print(f"invoice {name}")
    return name


@nightrun.program
def bill(customer: nightrun.Selection[int]):
    return work(next(str(each) for each in range(9) if each in customer))
"""
JOBS = """
jobs:
  close:
    members:
      bank: {program: "parts:work", params: {name: bank}}
      stock: {program: "parts:work", params: {name: stock}}
      report: {start: {after: bank}, program: "parts:work", params: {name: "of-{{ results.bank }}"}}
  bill:
    program: "parts:bill"
    parallel: {at_once: 2, split: customer, workload_per_job: 10, spool: always,
               worklist: {csv: orders.csv, weight: amount}}
"""
# The job, the part that fails, the one beside it, and all the work.
PARENTS = pytest.mark.parametrize(
    ("job", "part", "other", "work"),
    [("close", "bank", "stock", ["bank", "of-bank", "stock"]), ("bill", "1", "2", ["1", "2"])],
)


@pytest.fixture
def shop(system):
    system.write("parts.py", PROGRAMS)
    system.write("orders.csv", "customer,amount\n1,9\n2,8\n")
    system.apply(JOBS)
    system.start(work_processes=3)
    return system


def ended(system, number):
    system.until(lambda: system.client.get(number).ended)
    return system.statuses([number])[0]


def start_failing(system, job, part):
    """The parent's number and that of its failed part, whose cause is gone."""
    broken = system.write(f"break-{part}", "")
    parent = system.client.start(job)

    def failures():
        return [each.id for each in system.client.show(parent).members if each.reason == "error"]

    system.until(failures)
    broken.unlink()
    return parent, failures()[0]


def done(system):
    return sorted((system.folder / "done").read_text().split())


@PARENTS
def test_a_restart_is_refused_during_a_repeat_and_then_keeps_it(shop, job, part, other, work):
    parent, failed = start_failing(shop, job, part)
    assert ended(shop, parent) == "error"
    hold = shop.write(f"hold-{part}", "")
    again = shop.client.repeat(failed)
    with pytest.raises(Refused, match=f"being repeated as run {again}"):
        shop.client.restart(parent)
    hold.unlink()
    assert ended(shop, again) == "finished"
    with pytest.raises(Refused, match=f"repeated as run {again}"):
        shop.client.restart(failed)
    restarted = shop.client.restart(parent).id
    assert ended(shop, restarted) == "finished"
    assert done(shop) == work
    assert again in [each.id for each in shop.client.show(restarted).members]
    if job == "bill":
        assert shop.client.spool(restarted) == b"invoice 1\ninvoice 2\n"


@PARENTS
def test_a_repeat_outside_its_parent_takes_the_parents_locks(shop, job, part, other, work):
    shop.apply("locks: {ledger: 1}" + JOBS.replace(f"  {job}:\n", f"  {job}:\n    locks: [ledger]\n"))
    parent, failed = start_failing(shop, job, part)
    assert ended(shop, parent) == "error"
    holder = shop.client.submit("work:block", locks=["ledger"])
    shop.until(lambda: shop.statuses([holder]) == ["active"])
    again = shop.client.repeat(failed)
    for _ in range(2):
        shop.settle()
        assert [(each.cause, each.subject) for each in shop.client.why(again).causes] == [("lock", "ledger")]
        shop.client.cancel(again)
        again = shop.client.restart(again).id
    shop.open_gate()
    assert ended(shop, again) == "finished"
    assert ended(shop, shop.client.restart(parent).id) == "finished"
    assert done(shop) == work


@PARENTS
def test_under_an_active_parent_a_repeat_counts_as_a_restart_would(shop, job, part, other, work):
    hold = shop.write(f"hold-{other}", "")
    parent, failed = start_failing(shop, job, part)
    again = shop.client.repeat(failed)
    assert ended(shop, again) == "finished"
    with pytest.raises(Refused, match=f"repeated as run {again}"):
        shop.client.restart(failed)
    hold.unlink()
    assert ended(shop, parent) == "finished"
    assert done(shop) == work


@sqlite
@PARENTS
def test_a_repeat_that_failed_or_was_withdrawn_leaves_the_work_to_the_restart(shop, job, part, other, work):
    parent, failed = start_failing(shop, job, part)
    ended(shop, parent)
    (finished,) = [each.id for each in shop.client.show(parent).members if each.status == "finished"]
    shop.client.cancel(shop.client.repeat(finished))
    broken = shop.write(f"break-{part}", "")
    again = shop.client.repeat(failed)
    assert ended(shop, again) == "error"
    broken.unlink()
    assert ended(shop, shop.client.restart(parent).id) == "finished"
    assert done(shop) == work
    with pytest.raises(Refused, match=r"restarted already|the work twice"):
        shop.client.restart(again)


@sqlite
@PARENTS
def test_no_repeat_runs_beside_a_restart_that_has_yet_to_start(shop, job, part, other, work):
    parent, failed = start_failing(shop, job, part)
    ended(shop, parent)
    shop.client.pause()
    restarted = shop.client.restart(parent).id
    with pytest.raises(Refused, match=f"part of run {restarted}"):
        shop.client.repeat(failed)


@sqlite
def test_a_repeated_chain_is_not_restarted(shop):
    parent, _ = start_failing(shop, "close", "bank")
    ended(shop, parent)
    again = shop.client.repeat(parent)
    ended(shop, again)
    with pytest.raises(Refused, match=f"repeated as run {again}"):
        shop.client.restart(parent)


def test_housekeeping_keeps_a_repeat_as_long_as_its_parent(shop):
    parent, failed = start_failing(shop, "close", "bank")
    ended(shop, parent)
    again = shop.client.repeat(failed)
    ended(shop, again)
    shop.client.submit("work:ok")
    shop.settle()
    shop.clock.advance(days=9)
    shop.client.delete_runs(older_than="1d")
    assert shop.statuses([parent, again]) == ["error", "finished"]


def test_submitted_runs_go_on_once_a_repeat_has_finished(system):
    system.start()
    first = system.client.submit("work:need", {"file": "data"})
    second = system.client.submit("work:ok", after=first)
    system.client.submit("work:ok", after=second)
    system.settle()
    system.client.repeat(first)
    system.settle()
    system.write("data", "")
    system.client.repeat(first)
    system.settle()
    assert system.outcomes() == ["error", "predecessor", "predecessor", "error", *["finished"] * 3]
