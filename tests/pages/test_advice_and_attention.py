"""Mend a night in Chromium: from what needs attention, and by the advice in Why."""

import inspect
import shlex

import pytest
from harness import claim
from monitor import confirm, refresh, serious_findings
from outside import require_library

from nightrun.client.local import Client
from nightrun.explain.advice import COMMANDS
from nightrun.lifecycle import leases
from nightrun.model.errors import Refused
from nightrun.model.outbox import Envelope, Stage
from nightrun.model.state import InstanceRecord
from nightrun.store.administration import instances
from nightrun.store.results import outbox
from nightrun.web.pages import advice, site


@pytest.fixture
def expect():
    return require_library("playwright.sync_api").expect


def test_each_advised_operation_has_its_command_and_its_control():
    routes = {(page.method, page.path) for page in site.PAGES}
    assert COMMANDS.keys() == advice.CONTROLS.keys()
    for name, (words, positional) in COMMANDS.items():
        operation, control = getattr(Client, name), advice.CONTROLS[name]
        assert set(shlex.split(positional)) <= inspect.signature(operation.unchecked).parameters.keys()
        assert operation.cli is None or operation.cli.name == words
        assert ("GET" if control.is_link else "POST", f"/{control.path}") in routes


def test_advice_is_a_button_also_for_the_run_that_it_comes_down_to(monitor, system, expect):
    first = system.client.submit("work:ok", event="STOCK")
    second = system.client.submit("work:ok", after=[first])
    viewer = monitor.http("viewer").get(f"/runs/{second}").text
    assert ("This takes the role operator." in viewer, "data-opens" in viewer) == (True, False)
    page = monitor.page(f"/runs/{second}", "operator")
    expect(page.locator("#why")).to_contain_text("This takes a shell")
    assert serious_findings(page) == []
    confirm(page, "Raise", reason="it has come")
    expect(page.get_by_role("status")).to_contain_text("Event STOCK is raised")
    system.start()
    system.settle()
    assert system.statuses([first, second]) == ["finished", "finished"]


def test_a_sub_jobs_restart_is_its_parents(monitor, system, expect):
    system.write("orders.csv", "customer\n1\n")
    system.write(
        "night.py", "import nightrun\n@nightrun.program\ndef part(customer: nightrun.Selection[int]): 1 / 0"
    )
    system.apply(
        'jobs: {bill: {program: "night:part", parallel: {at_once: 1, split: customer, worklist: {csv: orders.csv}}}}'
    )
    system.start()
    whole = system.client.start("bill")
    system.settle()
    page = monitor.page(f"/runs/{system.client.show(whole).members[0].id}", "operator")
    expect(page.get_by_role("button", name="Restart", exact=True)).to_have_count(0)
    confirm(page, f"Restart run {whole}")
    expect(page.get_by_role("status")).to_contain_text(f"restarts run {whole}")
    assert not {"restart", "dismiss"} & set(system.client.why(whole).possible)


def test_advice_on_another_jobs_run_is_not_offered_to_a_limited_user(monitor, system):
    system.apply("locks: {ledger: 1}")
    system.start()
    holder = system.client.submit("work:block", name="other", locks=["ledger"])
    system.until(lambda: system.statuses([holder]) == ["active"])
    own = system.client.submit("work:ok", name="own", locks=["ledger"])
    kill = f'action="/runs/{holder}/kill"'
    assert kill in monitor.http("operator").get(f"/runs/{own}").text
    limited = monitor.http("operator", "sam", jobs=["own"]).get(f"/runs/{own}").text
    assert (kill in limited, "a user who may work on that job" in limited) == (False, True)


def test_attention_ends_with_a_dismissal_or_a_bypass(monitor, system, expect):
    system.apply(
        'jobs: {load: {program: "work:fail", start: {time: "23:00", every: 1d}}, copy: {program: "work:fail"}}'
    )
    system.start()
    load, copy = system.client.start("load"), system.client.start("copy")
    system.settle()
    page = monitor.page("/", "operator")
    for number, label in ((copy, "Dismiss"), (load, "Bypass")):
        line = page.locator(f"#trouble-failed-{number}")
        line.get_by_role("button", name=label).click()
        page.locator("dialog[open]").get_by_role("button", name=label).click()
        expect(line).to_have_count(0)
    expect(page.locator("#attention")).to_contain_text("Nothing needs attention")
    assert system.client.get(copy).dismissed
    assert any(run.bypassed for run in system.runs("load"))


def test_a_jobs_failures_are_dismissed_together(monitor, system, expect):
    system.apply('jobs: {copy: {program: "work:fail"}}')
    system.start()
    failed = [system.client.start("copy") for _ in range(2)]
    system.settle()
    page = monitor.page("/", "operator")
    confirm(page, "Dismiss all")
    expect(page.locator("#attention")).to_contain_text("Nothing needs attention")
    assert all(system.client.get(run).dismissed for run in failed)


def test_a_mended_tree_needs_no_attention(system):
    system.write("gates.csv", "gate\nshut\n")
    system.apply('trees: {mass: {activities: {only: {program: "work:block", tasks: {csv: gates.csv}}}}}')
    system.start()
    client = system.client
    client.tree_execute(client.tree_create("mass"))
    system.until(lambda: client.tree_jobs("T1").jobs[0].task == 1)
    (run,) = system.runs()
    client.kill(run.id)
    system.until(lambda: client.get(run.id).failed)
    assert [each.tree for each in client.tonight().attention] == ["T1"]
    system.write("shut", "")
    client.tree_reset("T1", status=["in-doubt", "error"])
    assert [each.tree for each in client.tonight().attention] == ["T1"]  # no job works on it
    client.tree_execute("T1")
    system.settle()
    assert client.tonight().attention == []


def test_a_request_to_kill_is_withdrawn_or_declined_and_never_replaced(monitor, system, expect):
    system.apply('jobs: {payroll: {protected: true, program: "work:block"}}')
    system.start()
    client, number = system.client, system.client.start("payroll")
    system.settle()
    page = monitor.page(f"/runs/{number}", "operator")
    confirm(page, "Kill", reason="wrong month")
    expect(page.locator("#status")).to_contain_text("kill requested")
    expect(page.get_by_role("button", name="Kill")).to_have_count(0)
    with pytest.raises(Refused, match="operator has asked to kill"):
        client.kill(number, reason="another")
    with pytest.raises(Refused, match="nightrun decline"):
        client.withdraw_request(number)
    assert client.runs(status="active")[0].approval.reason == "wrong month"
    confirm(page, "Withdraw the request")
    expect(page.get_by_role("status")).to_contain_text("withdrawn")

    with pytest.raises(Refused, match="recorded"):
        client.kill(number, reason="it hangs")
    with pytest.raises(Refused, match="withdraw-request"):
        client.decline(number)
    refresh(page)
    confirm(page, "Decline", reason="it works")
    expect(page.locator("#history")).to_contain_text("decline the request to kill: it works")
    shown = client.show(number)
    assert (shown.status, shown.approval, client.tonight().attention) == ("active", None, [])


def test_an_interval_of_0_shows_as_a_pause(monitor, system, expect):
    system.start()
    system.client.config_set("scheduler_interval", 0)
    viewer = monitor.http("viewer")
    system.until(lambda: "An admin can change that" in viewer.get("/runs").text)
    assert "all is well" not in viewer.get("/").text
    page = monitor.page("/")
    confirm(page, "Start runs again")
    expect(page.get_by_role("status")).to_contain_text("scheduler_interval is 1s")
    system.until(lambda: "Paused" not in viewer.get("/").text)


@pytest.mark.parametrize("on_its_page", [False, True])
def test_send_again_and_give_up(monitor, system, expect, on_its_page):
    number = system.client.submit("work:ok", at="23:00")
    for label, left in (("Give up", 0), ("Send again", 1)):
        with system.database.transaction("write") as tx:
            row = outbox.waiting(tx, "spool", number, "work:ok", Envelope(to=["finance@example.com"]))
            row.status, row.next_try, row.error = Stage.FAILED, None, "550 no such mailbox"
            outbox.add(tx, [row])
        page = monitor.page(f"/runs/{number}" if on_its_page else "/", "operator")
        confirm(page, label)
        expect(page.get_by_role("status")).to_contain_text("sent again" if left else "given up")
        assert system.client.deliveries(status="failed") == []
        assert len(system.client.deliveries(status="waiting")) == left


def test_a_request_from_the_list_is_no_error(monitor, system, expect):
    system.apply('jobs: {payroll: {protected: true, program: "work:block"}}')
    system.start()
    number = system.client.start("payroll")
    system.settle()
    page = monitor.page("/runs", "operator")
    page.get_by_label(f"Run {number}", exact=True).check()
    confirm(page, "Kill", reason="wrong month")
    expect(page.get_by_role("status")).to_contain_text("awaits another user's approval")
    expect(page.locator("#runs")).to_contain_text("kill requested")


@pytest.mark.databases("postgres")
def test_an_instance_that_is_out_of_touch_is_told_of_once_while_its_run_goes_on(monitor, system):
    number = system.client.submit(run=["true"])
    with system.database.transaction("write") as tx:
        silent = InstanceRecord("app01", "token", "host", 1, tx.now, 2, 0, lease=120)
        silent.renewed = tx.now + 5 * 3600
        instances.add(tx, silent)
        claim(tx, silent, [1], {})
    system.clock.advance(hours=5, seconds=121)

    def after_silence(seconds):
        with system.database.transaction("write") as tx:
            leases.give_up_on(tx, instances.every(tx)[0], seconds)
            alerts = [row.opened().topic for row in outbox.load(tx, list(range(1, 10)))]
        return system.client.get(number).status, alerts.count("lost")

    assert after_silence(119) == ("active", 0)
    assert after_silence(120) == ("active", 1)
    assert "Instance app01 on host is out of touch" in monitor.http().get("/").text
    assert after_silence(3599) == ("active", 1)
    assert after_silence(3600) == ("cancelled", 1)
