"""The jobs that `init` installs."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from harness import System

import nightrun
from nightrun.model.errors import Refused
from nightrun.operations.call import Call
from nightrun.standard import database
from nightrun.standard.install import install
from nightrun.store.maintenance import upkeep

sqlite = pytest.mark.databases("sqlite")


def init(system):
    return install(Call(system.database, system.home, "ada"))


def test_they_are_installed_once_and_stay_as_their_users_leave_them(system, database_url):
    names = init(system)
    assert [job.name for job in system.client.jobs()] == sorted(names)
    unscheduled = {job.name for job in system.client.jobs() if not job.next_due}
    assert unscheduled == {name for name in names if database_url and "-db-" in name}
    changed = system.client.export(["nightrun-delete-runs"]).replace("12:20", "15:00")
    assert system.apply(changed).warnings == []
    system.client.disable("nightrun-delete-logs")
    before = system.client.jobs()
    assert init(system) == []
    assert system.client.jobs() == before
    assert system.client.export() == changed
    assert {each.job for each in system.client.forecast()} == {"nightrun-delete-runs"}
    assert len(system.client.forecast("nightrun-check-spool", count=3)) == 3


@sqlite
def test_a_project_neither_takes_nor_prunes_them(system):
    names = init(system)
    system.apply("jobs: {own: {run: 'true', start: {after: nightrun-db-backup}}}")
    assert [each.job for each in system.client.forecast(count=2)] == ["nightrun-db-backup", "own"]
    system.apply(system.client.export(), project="finance")
    system.apply("jobs: {other: {run: 'true'}}", project="finance", prune=True)
    assert {job.name for job in system.client.jobs()} == {*names, "other"}


def test_each_runs_to_its_end_and_the_scheduled_backup_restores(system, tmp_path, database_url):
    system.clock.now = time.time()  # as in the work processes
    system.start()
    hello = system.client.submit(run=["echo", "hello"])
    system.settle()
    names = [name for name in init(system) if not database_url or "-db-" in name]
    if database_url:
        for name in names:
            system.client.start(name)
    else:
        system.clock.advance(days=7)
    system.until(
        lambda: all(job.last_status == "finished" for job in system.client.jobs() if job.name in names)
    )

    file = system.client.get("nightrun-db-backup").result
    with closing(System(tmp_path / "new")) as new:
        init(new)
        new.client.restore(file)
        assert new.client.spool(hello) == b"hello\n"
        assert init(new) == []
        with pytest.raises(Refused, match="not empty"):
            new.client.restore(file)


@sqlite
def test_a_restore_still_refuses_a_home_with_more_than_init_gave_it(system, tmp_path):
    system.client.backup(tmp_path / "empty.backup")
    names = init(system)
    system.client.submit("work:ok")
    with pytest.raises(Refused, match="not empty"):
        system.client.restore(tmp_path / "empty.backup")
    assert len(system.client.jobs()) == len(names)


@sqlite
def test_rotation_deletes_only_its_own_backups_and_only_after_a_new_one(system, tmp_path, monkeypatch):
    run, folder = SimpleNamespace(id=0, client=lambda: system.client), tmp_path / "backups"
    monkeypatch.setattr(nightrun, "current", lambda: run)
    folder.mkdir()
    (folder / "monday.backup").touch()
    written = []
    for run.id in range(8, 12):
        written.append(database.backup(str(folder), keep=2))
    assert sorted(map(str, folder.iterdir())) == [str(folder / "monday.backup"), *written[-2:]]
    monkeypatch.setattr("nightrun.store.maintenance.backup.batches", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        database.backup(str(folder), keep=1)
    assert len(list(folder.iterdir())) == 3


@sqlite
def test_the_check_finds_an_index_that_does_not_match_its_table(system):
    system.client.submit("work:ok")
    with system.database.transaction("write") as tx:
        tx.rows("PRAGMA writable_schema = ON")
        tx.write(
            "UPDATE sqlite_schema SET sql = replace(sql, '(job,', '(status,') WHERE name = 'runs_of_job'"
        )
        tx.write("DELETE FROM definitions")
    system.database.close()
    index, definition = system.client.check_database()
    assert "runs_of_job" in index
    assert definition == "row 1 of runs has no definition"


def test_statistics_are_updated_for_large_tables_only(system, database_url, monkeypatch):
    monkeypatch.setattr(upkeep, "_LARGE", 20)
    system.client.submit_many("work:ok", [{}] * 30)
    assert system.client.update_statistics() == ["runs"]
    with system.database.transaction("read") as tx:
        if database_url:
            assert tx.rows("SELECT reltuples::bigint FROM pg_class WHERE relname = 'runs'") == [(30,)]
        else:
            assert tx.rows("SELECT stat FROM sqlite_stat1 WHERE idx = 'runs_of_job'") == [("30 30 1",)]
