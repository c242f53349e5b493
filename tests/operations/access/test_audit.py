"""The audit trail shows every change."""

import pytest
from harness import System

from nightrun.client.local import Client
from nightrun.model.errors import Refused
from nightrun.model.following import EventWait
from nightrun.model.outbox import Envelope
from nightrun.operations.operation import Operation
from nightrun.store import outbox

JOBS = """
modes: {day: {from: "06:00", work_processes: 4}, night: {from: "20:00", work_processes: 4}}
jobs:
  daily: {start: {time: "02:00"}, program: "work:ok"}
  slow: {program: "work:block"}
  guarded: {program: "work:block", protected: true}
  split: {program: "parts:work", parallel: {at_once: 1, split: item, worklist: {csv: items.csv}}}
trees:
  archive: {activities: {copy: {program: "work:need", tasks: {csv: files.csv}}}}
"""
PARTS = """
import nightrun
from work import block

@nightrun.program
def work(item: nightrun.Selection[int]):
    block()
"""


@pytest.mark.databases("sqlite")
def test_each_operation_that_changes_something_leaves_an_entry(system, as_, tmp_path, request):
    system.write("parts.py", PARTS)
    system.write("items.csv", "item\n1\n2\n")
    system.write("files.csv", "file\nmissing\n")
    client, done = system.client, set()

    def change(name, *args, by=client, **options):
        result = getattr(by, name)(*args, **options, reason=f"to try {name}")
        entries = [each for each in by.audit() if each.reason == f"to try {name}"]
        assert {each.user for each in entries} == {by.whoami().name}, name
        done.add(name)
        return result

    change("apply", [system.write("jobs.yaml", JOBS)])
    change("apply_files", {"more.yaml": "locks: {ledger: 1}"})
    change("set_var", "out", "here")
    change("edit", "jobs: {brief: {program: 'work:ok'}}"), change("remove_job", "brief")
    client.edit("variants: {'work:ok': {brief: {}}}"), change("remove_variant", "work:ok", "brief")
    change("submit_many", "work:ok", [{}])
    withdrawn = change("submit", "work:ok")
    for name in ("hold", "release", "cancel", "restart", "repeat"):
        change(name, withdrawn)
    change("backfill", "daily", from_="2027-02-01", to="2027-02-01")
    change("disable", "daily"), change("enable", "daily")
    change("raise_event", "GO"), change("commit_events", "GO")
    client.raise_event("LATER"), system.clock.advance(minutes=2)
    change("reorganise_events", older_than="1m")
    client.keep_events("far", [EventWait(name="GO", since=0)]), change("forget_follower", "far")
    for name in ("delete_runs", "delete_tasks", "delete_deliveries", "forget_files", "check_spool"):
        change(name)
    change("delete_output", "log"), change("collect_figures"), change("update_statistics")
    change("delete_audit", older_than="1d"), change("delete_figures", older_than="1d")
    client.cancel(unused := client.submit("work:ok"))
    change("delete_run_output", unused), change("shrink_database")
    change("pause"), change("resume")
    change("add_intercept", user="erp"), change("remove_intercept", user="erp")
    change("switch_mode", "night"), change("follow_timetable")
    change("config_set", "work_processes", 4), change("config_unset", "work_processes")

    change("add_user", "sam", role="viewer")
    change("change_user", "sam", role="operator")
    change("set_password", "sam", "correct horse")
    change("change_password", "correct horse", "battery staple", by=as_("operator"))
    change("create_token", "sam"), change("revoke_token", client.tokens()[0].id)
    for name in ("lock_user", "unlock_user", "remove_user"):
        change(name, "sam")

    system.start()
    tree = change("tree_create", "archive")
    (first,) = change("tree_execute", tree)
    system.until(lambda: client.get(first).ended)
    change("tree_reset", tree), change("tree_skip", tree, status="new")
    client.tree_reset(tree, status="skipped")
    stopped, killed = client.tree_execute(tree, jobs=2)
    change("tree_stop", [stopped]), change("tree_kill", [killed])

    change("start", "slow"), client.start("guarded"), client.start("split")
    system.until(lambda: client.show("split").members and client.get("guarded").started)
    change("resize", "split", 2)
    change("kill", "slow")
    with pytest.raises(Refused):
        client.kill("guarded", reason="it hangs")
    change("approve", "guarded", by=as_("operator"))
    change("drain", "one")
    with system.database.transaction("write") as tx:
        outbox.add(tx, [outbox.waiting(tx, "alert", None, "", Envelope(to=["ops@example.com"]))])
    mail = [client.deliveries()[0].id]
    change("discard", mail), change("resend", mail)

    change("backup", tmp_path / "saved")
    new = System(tmp_path / "new")
    request.addfinalizer(new.close)
    change("restore", tmp_path / "saved", by=new.client)

    assert done == {
        name for name, each in vars(Client).items() if isinstance(each, Operation) and each.changes
    }


def test_entries_are_filtered_and_paged(system, as_):
    client, sam = system.client, as_("operator")
    number = client.submit("work:ok")
    client.hold(number), sam.release(number)
    system.clock.advance(hours=2)
    sam.hold(number), client.pause()

    def found(**wanted):
        return [f"{each.user} {each.action}" for each in client.audit(**wanted)]

    assert found(user="sam") == ["sam hold", "sam release"]
    assert found(action="hold") == ["sam hold", "ada hold"]
    assert found(since="1h") == ["ada pause", "sam hold"]
    assert found(since="+1h") == []
    assert found(run=number, user="ada") == ["ada hold"]
    assert found(limit=2, before=client.audit(limit=1)[0].id) == ["sam hold", "sam release"]
