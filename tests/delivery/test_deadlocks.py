"""Runs that wait for each other are named by `why` and `doctor`, and alert once."""

import time

import pytest

from nightrun.readiness.deadlocks import find_deadlocks

sqlite = pytest.mark.databases("sqlite")
PARENTS = """
import os
import time

import nightrun


@nightrun.program
def spawn(wants: dict[str, int] = {}, customer: nightrun.Selection[int] | None = None):
    while not os.path.exists("go"):
        time.sleep(0.005)
    after = [int(open("after").read())] if os.path.exists("after") else None
    nightrun.current().submit("work:ok", name="child", locks=wants, after=after)
"""


@pytest.fixture
def post(post):
    post.configure('[contacts]\nops = ["ops@example.com"]\n[alerts]\ndefault = ["ops"]\n')
    post.system.write("parents.py", PARENTS)
    post.system.stop()
    post.system.start(work_processes=5)
    return post


def parent(holds, wants, more=""):
    return f"{{program: 'parents:spawn', locks: {{{holds}}}, params: {{wants: {{{wants}}}}}, {more}}}"


def start(system, locks="a: 1, b: 1, c: 1", **jobs):
    system.apply(f"locks: {{{locks}}}\njobs:\n" + "".join(f"  {name}: {job}\n" for name, job in jobs.items()))
    numbers = [system.client.start(name) for name in jobs]
    system.until(lambda: set(system.statuses(numbers)) == {"active"})
    return numbers


def spawn(system, count):
    def has_spawned():
        made = system.runs("child")
        waits = (system.client.why(run.parent).causes for run in made)
        return len(made) == count and all(causes[0].cause != "running" for causes in waits)

    system.write("go", "")
    system.until(has_spawned)


def deadlock(system, run):
    return next((each for each in system.client.why(run).causes if each.cause == "deadlock"), None)


def alerts(post):
    for instance in post.system.instances:
        instance.outbox.close()  # the test sends
        instance.watching.step()
    return [(each["Subject"].removeprefix("[nightrun] "), *each.addresses) for each in post.deliver()]


def diagnosis(system):
    return [(each.status, each.text) for each in system.client.doctor() if each.check == "deadlocks"]


def test_two_parents_are_named_and_alert_once_until_one_is_killed(system, post):
    one, two = start(
        system, one=parent("a: 1", "b: 1"), two=parent("b: 1", "a: 1", "notify: [two@example.com]")
    )
    spawn(system, 2)
    child = {run.parent: run.id for run in system.runs("child")}
    story = [
        f"Run {one} (one) waits for its child, run {child[one]} (child).",
        f"Run {child[one]} (child) waits for the lock 'b', which run {two} (two) holds.",
        f"Run {two} (two) waits for its child, run {child[two]} (child).",
        f"Run {child[two]} (child) waits for the lock 'a', which run {one} (one) holds.",
    ]
    for run in (one, two, *child.values()):
        found = deadlock(system, run)
        assert (found.sentence, found.details) == ("It is part of a deadlock of 4 runs.", story)
        assert found.command == f"nightrun kill {two}"
    ((status, text),) = diagnosis(system)
    assert status == "error"
    assert " ".join(story) in text
    system.start("two")
    assert alerts(post) == [
        ("one is in a deadlock", "ops@example.com"),
        ("two is in a deadlock", "two@example.com"),
    ]
    assert story[1] in post.server.received[0].text
    behind = system.client.submit("work:ok", locks=["a"])
    assert deadlock(system, behind).sentence == "It waits behind a deadlock of 4 runs."
    system.start("three")
    assert alerts(post) == []
    system.client.kill(two)
    system.until(lambda: system.statuses([one, behind]) == ["finished"] * 2)
    assert diagnosis(system) == [("ok", "")]


@sqlite
def test_each_deadlock_alerts_also_a_later_one_of_the_same_jobs(system, post):
    for times in (1, 2):
        (system.folder / "go").unlink(missing_ok=True)
        numbers = start(system, one=parent("a: 1", "b: 1"), two=parent("b: 1", "a: 1"))
        spawn(system, 2 * times)
        assert ("one is in a deadlock", "ops@example.com") in alerts(post)
        system.client.kill(numbers[1])
        system.settle()


def test_a_longer_cycle_goes_through_a_chain(system, post):
    chain = (
        "{locks: [c], members: {first: %s, last: {start: {after: first}, locks: [a], program: 'work:ok'}}}"
    )
    numbers = start(
        system,
        one=parent("a: 1", "b: 1"),
        two=parent("b: 1", "c: 1"),
        three=chain % "{program: 'work:block'}",
    )
    spawn(system, 2)
    assert alerts(post) == []
    system.write("gate", "")
    system.until(lambda: deadlock(system, numbers[0]))
    assert deadlock(system, "three/last").sentence == "It is part of a deadlock of 6 runs."
    assert len(alerts(post)) == 1


@pytest.mark.parametrize(("units", "is_stuck"), [(1, False), (2, True)])
def test_units_count_and_a_holder_that_can_end_is_no_deadlock(system, post, units, is_stuck):
    one, *_ = start(
        system,
        "a: 1, pool: 3",
        one=parent("a: 1", f"pool: {units}"),
        two=parent("pool: 2", "a: 1"),
        other="{program: 'work:block', locks: [pool]}",
    )
    spawn(system, 2)
    assert system.outcomes("child") == ["released"] * 2
    assert bool(deadlock(system, one)) == bool(alerts(post)) == is_stuck


@sqlite
def test_the_job_s_own_next_run_can_close_the_cycle(system, post):
    (one,) = start(system, one=parent("", "b: 1"))
    queued = system.client.start("one")
    system.write("after", str(queued))
    spawn(system, 1)
    assert deadlock(system, one).details[1:] == [
        f"Run {queued + 1} (child) starts after run {queued} (one).",
        f"Run {queued} (one) may not overlap with run {one} (one).",
    ]
    system.client.hold(queued)
    assert deadlock(system, one) is None


@sqlite
def test_a_waiter_that_keeps_its_place_can_close_the_cycle(system, post):
    (one,) = start(system, one=parent("a: 1", ""))
    both = system.client.submit("work:ok", locks=["a", "b"])
    last = system.client.submit("work:ok", locks=["b"])
    system.write("after", str(last))
    spawn(system, 1)
    assert f"waits for the lock 'b', behind run {both} (work:ok)." in deadlock(system, one).details[2]


def test_edges_alone_can_make_one_once_no_other_predecessor_can_fail(system, post):
    (one,) = start(system, one=parent("", "", "overlap: allow, timeout: 2h"))
    system.write("after", str(system.client.submit("work:ok", after=[one, system.submit_blocking()])))
    spawn(system, 1)
    assert deadlock(system, one) is None
    system.write("gate", "")
    system.until(lambda: deadlock(system, one))
    assert deadlock(system, one).details[-1].startswith(f"The timeout of run {one} is up at")


@sqlite
def test_a_sub_job_s_child_can_wait_for_its_own_run(system, post):
    system.write("orders.csv", "customer\n1\n2\n")
    split = "parallel: {at_once: 1, split: customer, workload_per_job: 1, worklist: {csv: orders.csv}}"
    (one,) = start(system, one=f"{{program: 'parents:spawn', {split}}}")
    system.write("after", str(system.client.submit("work:ok", after=one)))
    spawn(system, 1)
    waiting = next(run for run in system.client.runs(parent=one) if run.status == "released")
    assert deadlock(system, waiting.id).sentence == "It waits behind a deadlock of 4 runs."


@sqlite
def test_a_long_line_behind_a_parent_that_can_end_is_judged_quickly(system, post):
    start(system, one="{locks: [a], members: {m: {program: 'work:block'}}}")
    system.client.submit_many("work:ok", [{}] * 3000, locks=["a"])
    system.turn()
    with system.database.transaction("read") as tx:
        began = time.thread_time()
        assert find_deadlocks(tx).cycles == []
        assert time.thread_time() - began < 0.5
