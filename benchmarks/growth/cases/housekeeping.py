"""A long history: reading it, saving it, and deleting it while runs go on."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import nightrun
from benchmarks.growth.cases.ageing import count_as_collected
from benchmarks.growth.cases.looks import look_at_system
from benchmarks.growth.cases.sample_jobs import NOOP, numbered
from benchmarks.growth.sweep import Sweep
from benchmarks.history import LAST_DAY, add_history
from benchmarks.running import expect


def history(sweep: Sweep, size: int) -> None:
    """runs of history"""
    client = sweep.client
    add_history(sweep.system, size)
    for _, via in sweep.interfaces("collect_figures"):
        client.delete_figures(older_than="1ms")
        count_as_collected(until=0)  # so that each interface has the whole history to collect
        expect("runs collected", via("collect_figures") > size // 2, True)
    sweep.look("stats")
    sweep.get("/statistics")
    look_at_system(sweep)
    sweep.look("runs", "sorted", sort="took")
    sweep.get("/runs.csv")
    with sweep.same_work():
        sweep.look("runs", "one job's failures", job="job-0", status="failed", limit=5)
        sweep.look("audit")
        sweep.get("/audit")
    sweep.look("audit", "rare action", action="kill")
    sweep.look("check_spool")
    sweep.look("check_database")
    sweep.look("update_statistics")
    sweep.look("doctor")
    sweep.look("backup", file=(backup := Path("backup").absolute()), overwrite=True)
    for name, via in sweep.interfaces("restore"):
        with _empty_home(sweep, name):
            via("restore", file=backup)

    # Each of the two interfaces takes a third, and the last third goes while runs do.
    for thirds, (_, via) in zip((2, 1), sweep.interfaces("delete_runs"), strict=True):
        minutes = size * thirds // 3
        age = f"{minutes + 24 * 60 * (minutes >= LAST_DAY)}m"
        deleted = [
            via("delete_output", stream="log", older_than=age),
            via("delete_runs", older_than=age),
            via("delete_audit", older_than=age),
        ]
        expect("a third deleted", min(deleted) > size // 4, True)
        via("delete_figures", older_than=age)
    for _, via in sweep.interfaces("delete_run_output"):
        sweep.wait(printed := client.submit(run=["seq", "100000"]))
        via("delete_run_output", run=printed)
    sweep.look("shrink_database")
    with sweep.work("drain while deleting"):
        deleting = client.submit("nightrun.standard.housekeeping:delete_runs", {"older_than": "1s"})
        sweep.wait(client.submit_many(NOOP, numbered(max(size // 20, 1)))[-1])
        sweep.wait(deleting)


@contextmanager
def _empty_home(sweep: Sweep, name: str) -> Iterator[None]:
    """Python and commands work in it meanwhile."""
    Path(name).mkdir()
    with chdir(name), _empty_database():
        with sweep.same_work():
            sweep.command("init")
        with nightrun.connect() as client, mock.patch.object(sweep, "client", client):
            yield


@contextmanager
def _empty_database() -> Iterator[None]:
    if not (url := os.environ.get("NIGHTRUN_DATABASE")):
        yield
        return
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE restored")
        with mock.patch.dict(os.environ, NIGHTRUN_DATABASE=f"{url.rpartition('/')[0]}/restored"):
            yield
        connection.execute("DROP DATABASE restored WITH (FORCE)")
