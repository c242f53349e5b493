"""A parallel step runs as sub-jobs."""

import pytest
from harness import outcome

import nightrun
from nightrun.model.errors import BadInput, Refused

on_sqlite = pytest.mark.databases("sqlite")

PROGRAMS = """
import logging
import os
import time

import nightrun


@nightrun.program
def bill(customer: nightrun.Selection[int], note: str = "", quiet: bool = False):
    (number,) = [each for each in range(100) if each in customer]
    with open("started", "a") as file:
        print(number, file=file)
    print(f"invoice {number}{note}{os.environ.get('MARK', '')}")
    while os.path.exists(f"hold-{number}"):
        time.sleep(0.005)
    if os.path.exists(f"break-{number}"):
        raise ValueError(f"customer {number} is broken")
    word = "not posted" if os.path.exists(f"refuse-{number}") else "posted"
    logging.info("%d was %s", number, word)
    return None if quiet else f"{number} {word}"
"""

STEP = """program: billing:bill, variant: all, parallel: {{at_once: {at_once}, split: customer,
    workload_per_job: 10, worklist: {{csv: orders.csv, weight: amount}}, final_event: BILLED, {more}}}"""


@pytest.fixture
def shop(system):
    """Four customers, each heavy enough for a sub-job of its own."""
    system.write("billing.py", PROGRAMS)
    system.write("orders.csv", "customer,amount\n1,9\n2,8\n3,7\n4,6\n")
    return system


def define(system, job="{STEP}", *, at_once=2, more="", variant='customer: ["1..50"]'):
    step = STEP.format(at_once=at_once, more=more).replace("\n", " ")
    system.apply(
        f"variants: {{'billing:bill': {{all: {{{variant}}}}}}}\njobs: {{bill: {job.replace('STEP', step)}}}"
    )


def touch(system, *names):
    for name in names:
        (system.folder / name).touch()


def remove(system, *names):
    for name in names:
        (system.folder / name).unlink()


def started(system):
    path = system.folder / "started"
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def ended(system, number):
    system.until(lambda: system.client.get(number).ended)
    return system.client.show(number)


def run(system):
    if not system.instances:
        system.start()
    return ended(system, system.client.start("bill"))


def sub_jobs(system, number):
    return [outcome(each) for each in system.client.show(number).members]


def final_events(system):
    return sum(event.name == "BILLED" for event in system.client.events())


def test_sub_jobs_start_in_order_and_their_spools_are_combined(shop):
    define(shop, "{STEP, env: {MARK: '!'}}", at_once=1, variant="note: ' of {{ date }}'")
    parent = run(shop)
    assert (parent.status, parent.progress) == ("finished", 1)
    assert parent.result == ["1 posted", "2 posted", "3 posted", "4 posted"]
    assert started(shop) == [1, 2, 3, 4]
    assert [(each.job, each.sub_job.workload) for each in parent.members] == [
        (f"bill/_all00{number}", 10 - number) for number in (1, 2, 3, 4)
    ]
    assert shop.client.spool(parent.id).decode() == "".join(
        f"invoice {n} of 2027-03-01!\n" for n in (1, 2, 3, 4)
    )
    assert "posted" not in shop.client.log(parent.id)
    assert "2 was posted" in shop.client.log("bill/_all002")
    assert final_events(shop) == 1


@on_sqlite
def test_a_selection_that_fits_no_column_reaches_every_sub_job(shop):
    shop.write(
        "regional.py",
        """
        import nightrun

        @nightrun.program
        def bill(customer: nightrun.Selection[int], region: nightrun.Selection[str]):
            regions = {1: "north", 2: "south", 3: "north", 4: "south"}
            return [each for each in regions if each in customer and regions[each] in region]
        """,
    )
    shop.apply("""
        jobs:
          bill:
            program: regional:bill
            params: {region: south}
            parallel: {at_once: 2, split: customer, worklist: {csv: orders.csv}}
    """)
    parent = run(shop)
    assert sorted(number for billed in parent.result for number in billed) == [2, 4]
    assert "no column for parameter 'region'" in shop.client.log(parent.id)


def test_output_keeps_the_plans_order_whatever_ends_first(shop):
    define(shop, more="log: always")
    touch(shop, "hold-1")
    shop.start()
    number = shop.client.start("bill")
    shop.until(lambda: sub_jobs(shop, number) == ["active", "finished", "finished", "finished"])
    shop.clock.advance(minutes=5)
    remove(shop, "hold-1")
    parent = ended(shop, number)
    assert shop.client.spool(number) == b"invoice 1\ninvoice 2\ninvoice 3\ninvoice 4\n"
    begin, own, end, following = shop.client.log(number).splitlines()[-12:-8]
    title = f"nightrun: Sub-job _all001 (run {parent.members[0].id})"
    assert begin == f"{title} started at 2027-03-01 12:00:00 on one, with a workload of 9."
    assert own.endswith("1 was posted")
    assert end == f"{title} finished after 5 min."
    assert "_all002" in following
    assert parent.steps[0].started == parent.started


def test_resize_changes_how_many_run_at_once(shop):
    define(shop, at_once=1)
    touch(shop, "hold-1", "hold-2", "hold-3")
    shop.start()
    number = shop.client.start("bill")
    shop.until(lambda: started(shop))
    assert sub_jobs(shop, number) == ["active", "released", "released", "released"]
    assert f"nightrun resize {number} 2" in shop.client.why("bill/_all002").text
    shop.client.resize("bill", 4)
    shop.until(lambda: sub_jobs(shop, number) == ["active", "active", "ready", "ready"])
    shop.client.resize("bill", 1)
    remove(shop, "hold-1")
    shop.until(lambda: sub_jobs(shop, number) == ["finished", "active", "released", "released"])
    remove(shop, "hold-2")
    shop.until(lambda: sub_jobs(shop, number) == ["finished", "finished", "active", "released"])
    with pytest.raises(BadInput, match="from 1 to"):
        shop.client.resize(number, 0)
    remove(shop, "hold-3")
    assert ended(shop, number).status == "finished"
    with pytest.raises(Refused, match="not working through"):
        shop.client.resize(number, 2)


def test_progress_and_time_left_go_by_weight(shop):
    define(shop, at_once=1)
    touch(shop, "hold-1", "hold-2")
    shop.start()
    number = shop.client.start("bill")
    shop.until(lambda: started(shop))
    assert shop.client.show(number).seconds_left is None
    shop.clock.advance(minutes=9)
    remove(shop, "hold-1")
    shop.until(lambda: started(shop) == [1, 2])
    shop.clock.advance(minutes=2)
    shown = shop.client.show(number)
    assert (shown.progress, shown.seconds_left) == (0.3, pytest.approx((8 + 7 + 6 - 2) * 60))
    assert "30% of the workload, 1 at once. About 19 min left." in shop.client.why(number).text


@on_sqlite
@pytest.mark.parametrize(("quiet", "judged"), [("false", "result"), ("true", "last log line")])
def test_errors_fail_a_sub_job_and_the_others_go_on(shop, quiet, judged):
    define(shop, more="errors: ['*not posted*'], spool: on-error", variant=f"quiet: {quiet}")
    touch(shop, "refuse-2")
    parent = run(shop)
    assert sub_jobs(shop, parent.id) == ["finished", "error", "finished", "finished"]
    assert parent.members[1].message.startswith(f"Its {judged} matches '*not posted*'")
    assert parent.message == f"1 of 4 sub-jobs did not finish: {parent.members[1].id} (bill/_all002, error)."
    assert shop.client.spool(parent.id) == b"invoice 2\n"
    assert "2 was not posted" in shop.client.log(parent.id)
    assert final_events(shop) == 0


def test_a_restart_keeps_the_split_and_runs_only_what_did_not_finish(shop):
    define(shop, at_once=1)
    touch(shop, "break-2")
    first = run(shop)
    assert "ValueError: customer 2 is broken" in shop.client.log(first.id)
    remove(shop, "break-2", "orders.csv")
    second = ended(shop, shop.client.restart("bill", {"note": " again"}).id)
    assert started(shop) == [1, 2, 3, 4, 2]
    assert [each.parent for each in second.members] == [first.id, second.id, first.id, first.id]
    assert shop.client.spool(second.id) == b"invoice 1\ninvoice 2 again\ninvoice 3\ninvoice 4\n"
    assert final_events(shop) == 1


@on_sqlite
def test_a_restart_that_would_select_something_else_is_refused(shop):
    define(shop)
    touch(shop, "break-2")
    first = run(shop)
    remove(shop, "break-2")
    with pytest.raises(Refused, match="the parameter 'customer' has changed"):
        shop.client.restart("bill", {"customer": "1..3"})
    define(shop, variant='customer: ["2..3"]')
    with pytest.raises(Refused, match=f"nightrun restart {first.id} --from-step 1"):
        shop.client.restart("bill")
    second = ended(shop, shop.client.restart("bill", from_step=1).id)
    assert sorted(started(shop)[4:]) == [2, 3]
    assert sub_jobs(shop, second.id) == ["finished", "finished"]


@on_sqlite
def test_a_retry_runs_only_what_failed_and_writes_the_spool_once(shop):
    define(shop, "{STEP, retry: {times: 1, delay: 1m}}", at_once=1)
    touch(shop, "break-3")
    shop.start()
    number = shop.client.start("bill")
    shop.until(lambda: shop.client.get(number).attempt == 2)
    remove(shop, "break-3", "orders.csv")
    shop.clock.advance(minutes=1)
    assert ended(shop, number).status == "finished"
    assert started(shop) == [1, 2, 3, 4, 3]
    assert shop.client.spool(number) == b"invoice 1\ninvoice 2\ninvoice 3\ninvoice 4\n"
    assert final_events(shop) == 1


@on_sqlite
def test_a_sub_job_can_be_restarted_while_the_others_run_and_a_withdrawn_one_counts_as_undone(shop):
    define(shop, at_once=1)
    touch(shop, "break-1", "hold-2")
    shop.start()
    number = shop.client.start("bill")
    shop.until(lambda: started(shop) == [1, 2])
    with pytest.raises(Refused, match="cannot change"):
        shop.client.restart("bill/_all001", {"customer": []})
    shop.client.restart("bill/_all001")
    shop.client.cancel("bill/_all004")
    remove(shop, "break-1", "hold-2")
    assert ended(shop, number).reason == "error"
    assert sub_jobs(shop, number) == ["finished", "finished", "finished", "withdrawn"]
    assert final_events(shop) == 0


@on_sqlite
@pytest.mark.parametrize("reason", ["killed", "timeout"])
def test_a_kill_or_the_timeout_ends_the_sub_jobs(shop, reason):
    define(shop, "{STEP, timeout: 1h}", at_once=1)
    touch(shop, "hold-2")
    shop.start()
    number = shop.client.start("bill")
    shop.until(lambda: started(shop) == [1, 2])
    shop.client.kill(number) if reason == "killed" else shop.clock.advance(hours=1)
    assert ended(shop, number).reason == reason
    assert sub_jobs(shop, number) == ["finished", "killed", "killed", "killed"]
    assert final_events(shop) == 0


def test_the_step_outlasts_its_instance(shop):
    define(shop, at_once=1)
    touch(shop, "hold-2")
    shop.start()
    number = shop.client.start("bill")
    shop.until(lambda: started(shop) == [1, 2])
    shop.stop()
    remove(shop, "hold-2")
    shop.start()
    assert ended(shop, number).reason == "error"
    assert (sub_jobs(shop, number), final_events(shop)) == (["finished", "lost", "finished", "finished"], 0)
    assert ended(shop, shop.client.restart(number).id).status == "finished"
    assert (started(shop), final_events(shop)) == ([1, 2, 3, 4, 2], 1)


@on_sqlite
def test_an_empty_worklist_runs_nothing_and_raises_the_event(shop):
    define(shop, variant='customer: ["77"]')
    parent = run(shop)
    assert (parent.status, parent.result, parent.members) == ("finished", [], [])
    assert (started(shop), final_events(shop)) == ([], 1)


@on_sqlite
def test_a_bad_worklist_fails_the_step_before_anything_starts(shop):
    define(shop)
    shop.write("orders.csv", "customer,amount\n1,9\n2,-8\n")
    parent = run(shop)
    assert (parent.reason, parent.members, parent.dump) == ("error", [], None)
    assert "-8" in parent.message


@on_sqlite
def test_among_other_steps_the_event_is_not_raised_again_by_a_restart(shop):
    define(shop, "{steps: [{run: echo head}, {STEP}, {run: cat foot}]}")
    first = run(shop)
    assert [step.status for step in first.steps] == ["finished", "finished", "failed"]
    assert shop.client.spool(first.id) == b"head\ninvoice 1\ninvoice 2\ninvoice 3\ninvoice 4\n"
    touch(shop, "foot")
    assert ended(shop, shop.client.restart("bill").id).status == "finished"
    assert (len(started(shop)), final_events(shop)) == (4, 1)


@on_sqlite
def test_a_chains_restart_goes_on_with_its_members_split(shop):
    chain = "{members: {all: {STEP}, mail: {start: {after: all}, run: 'true'}}}"
    define(shop, chain, at_once=1)
    touch(shop, "break-4")
    assert shop.members(run(shop).id) == {"all": "error", "mail": "predecessor"}
    remove(shop, "break-4")
    with pytest.raises(Refused, match="select something else"):
        shop.client.restart("bill", {"customer": "1"})
    assert ended(shop, shop.client.restart("bill").id).status == "finished"
    assert (started(shop), final_events(shop)) == ([1, 2, 3, 4, 4], 1)


@on_sqlite
def test_the_memory_limit_holds_for_each_sub_job_and_not_for_the_planning(shop):
    define(shop, "{STEP, memory: 2MiB}", variant='customer: ["1"]')
    touch(shop, "hold-1")
    (sub_job,) = run(shop).members
    assert sub_job.reason == "error"
    assert "2MiB" in sub_job.message


@on_sqlite
def test_sub_jobs_run_on_their_target(shop):
    define(shop, "{STEP, target: one}", more="target: 'group:batch'")
    shop.start("one")
    shop.start("two", groups=["batch"])
    parent = run(shop)
    assert (parent.instance, {each.instance for each in parent.members}) == ("one", {"two"})


@on_sqlite
def test_an_external_step_reads_its_keys_from_a_file(shop):
    keys = ["!a", "1..5", "a*", "{{ date }}", "é b"]
    shop.write("keys.csv", "\n".join(["name", *keys]))
    parallel = {"at_once": 2, "split": "name", "workload_per_job": 2, "worklist": {"csv": "keys.csv"}}
    shop.start()
    script = 'cat "$NIGHTRUN_KEYS"; echo "$NIGHTRUN_KEYS" >> files'
    parent = ended(shop, shop.client.submit(run=["sh", "-c", script], parallel=parallel))
    assert sorted(shop.client.spool(parent.id).decode().splitlines()) == keys
    files = (shop.folder / "files").read_text().split()
    assert len(files) == len(parent.members) >= 3
    assert not any((shop.folder / file).exists() for file in files)


@on_sqlite
def test_python_submits_a_parallel_step(shop):
    worklist = nightrun.Worklist(csv=shop.folder / "orders.csv", weight="amount")
    parallel = nightrun.Parallel(at_once=2, split="customer", workload_per_job=10, worklist=worklist)
    shop.start()
    parent = ended(shop, shop.client.submit("billing:bill", parallel=parallel))
    assert (parent.status, sorted(started(shop))) == ("finished", [1, 2, 3, 4])
    with pytest.raises(BadInput, match="atonce"):
        shop.client.submit("billing:bill", parallel={"atonce": 2})
    with pytest.raises(BadInput, match="at_once"):
        shop.client.submit("billing:bill", parallel={"at_once": 0, "split": "customer", "worklist": worklist})
