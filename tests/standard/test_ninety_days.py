"""Under a steady load, the standard jobs keep every table, and the file, from growing."""

from collections import defaultdict
from importlib import import_module
from types import SimpleNamespace

import pytest

import nightrun
from nightrun.delivery import incidents
from nightrun.formats.file_trace import trace
from nightrun.formats.job_file import load_job_file
from nightrun.model.outbox import Envelope, Stage
from nightrun.operations.call import Call
from nightrun.standard import install
from nightrun.store.maintenance import upkeep
from nightrun.store.maintenance.schema import tables
from nightrun.store.results import outbox
from nightrun.store.triggers import watches

# A new table must be listed here with a cause, or else be filled by the load below and emptied by a standard job.
NEED_NO_JOB = {
    "night_changes": "they go when their night has passed",
    "system": "one row",
    "catalog": "what users have applied",
    "jobs": "what users have applied",
    "watches": "one row for each job that watches",
    "users": "what admins have added",
    "tokens": "each new session deletes the expired ones",
    "requests": "each new request deletes old ones",
    "approvals": "each new one deletes those of ended runs",
    "instances": "deleted when an instance leaves or is found dead",
    "lock_requests": "deleted when a run ends",
    "locks_held": "deleted when a lock's last holder leaves",
    "resumed": "each new one deletes those that have left their queue",
    "followers": "one row for each system that follows this one",
    "events_deleted": "one row for each name and parameter, for 400 days",
    "owed_commits": "deleted when committed",
    "incidents": "deleted when they have passed",
    "engine_steps": "deleted when the step is removed from its engine",
}
KEPT_LONGER = {"audit", "job_figures", "hour_figures"}

JOBS = """
jobs:
  close:
    start: {time: "01:00"}
    members:
      first: {program: "load:report"}
      second: {start: {after: first}, program: "work:fail"}
  follower: {start: {event: GO}, program: "load:report"}
  split:
    start: {after: follower}
    program: "load:part"
    parallel: {at_once: 2, split: value, worklist: {csv: values.csv}, errors: ["*b*"]}
trees:
  mass: {activities: {only: {program: "work:ok", tasks: {csv: values.csv}}}}
"""
PROGRAMS = """
    import os

    import nightrun

    @nightrun.program
    def report(day: int = 0):
        print(os.urandom(19_000).hex())  # which cannot be compressed to less
        nightrun.current().attach("values.csv")

    @nightrun.program
    def part(value: nightrun.Selection[str]):
        return "b" if "b" in value else None
"""


def load(system, day):
    client = system.client
    client.raise_event("GO")
    client.tree_execute(client.tree_create("mass"))
    number = client.submit("load:report", {"day": day}, name=f"report-{day}")
    with system.database.transaction("write") as tx:
        row = outbox.waiting(tx, "spool", number, "report", Envelope(to=["a@example.com"]))
        row.status, row.next_try, row.ended = Stage.SENT, None, tx.now
        outbox.add(tx, [row])
        arrived = system.write(f"in-{day}.csv", "")
        watches.take_file(tx, arrived.name, number, trace(str(arrived)))
        arrived.unlink()
    system.until(lambda: not client.runs(status=["ready", "active"], limit=1) and client.get("split").ended)


@pytest.mark.databases("sqlite")
def test_the_database_is_level_after_the_retention(system, monkeypatch):
    # The standard jobs' programs are called here, because a work process has the real clock.
    run = SimpleNamespace(client=lambda: system.client, call=lambda: Call(system.database, system.home))
    monkeypatch.setattr(nightrun, "current", lambda: run)
    standard = load_job_file(install.__file__.replace("install.py", "jobs.yaml")).content.jobs
    names = [job.program.split(":") for name, job in standard.items() if "-db-" not in name]
    programs = [getattr(import_module(module), function) for module, function in names]
    system.write("load.py", PROGRAMS)
    system.write("values.csv", "value\na\nb\nc\n")
    system.apply(JOBS)
    system.start()
    counts, sizes = defaultdict(list), []

    def tidy_and_measure():
        system.clock.advance(hours=1)
        incidents.route(system.database, system.home.settings)
        for program in programs:
            program()
        with system.database.transaction("read") as tx:
            sizes.append(upkeep.size(tx))
            for table in tables(tx):
                counts[table.name].append(tx.rows(f"SELECT count(*) FROM {table.name}")[0][0])

    for day in range(90):
        system.clock.advance(hours=23)
        load(system, day)
        tidy_and_measure()
    assert sizes[30] > 3 * sizes[0]
    assert sizes[89] < 1.07 * sizes[35]  # what is kept longer
    assert NEED_NO_JOB.keys() <= counts.keys()
    growing = {name: each for name, each in counts.items() if name not in NEED_NO_JOB}
    assert [name for name, each in growing.items() if not each[-1]] == []
    assert {name for name, each in growing.items() if each[89] > max(each[31:40])} == KEPT_LONGER
    assert [job.runs for job in system.client.stats("close", since="100d").jobs] == [90]

    system.clock.advance(days=401)
    system.stop()
    tidy_and_measure()
    assert [name for name in KEPT_LONGER if counts[name][-1] > 10] == []
