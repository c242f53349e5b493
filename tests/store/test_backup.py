import gzip
import os
import subprocess
import sys
import threading
import tracemalloc
from contextlib import ExitStack

import pytest
from filling import fill
from harness import System

from nightrun.model.errors import BadInput, Refused
from nightrun.store.maintenance import backup, backup_file
from nightrun.store.maintenance.schema import tables
from nightrun.store.opening import MIGRATIONS


@pytest.fixture
def new_system(tmp_path, request):
    """Makes another, empty system on "sqlite" or "postgres"."""
    with ExitStack() as stack:

        def make(kind):
            server = request.getfixturevalue("postgres") if kind == "postgres" else None
            made = System(tmp_path / "new", server and stack.enter_context(server.borrowed_database()))
            stack.callback(made.close)
            return made

        yield make


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "one.backup"


def kind_of(database_url):
    return "postgres" if database_url else "sqlite"


def content(system):
    with system.database.transaction("read") as tx:
        return {table.name: set(tx.rows(f"SELECT * FROM {table.name}")) for table in tables(tx)}


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_a_restored_system_has_everything_and_repeats_nothing(system, new_system, file, target, monkeypatch):
    monkeypatch.setattr(backup, "_BATCH_ROWS", 2)
    filled = fill(system)
    system.client.backup(file)
    saved = content(system)
    system.open_gate()
    assert [name for name, rows in saved.items() if not rows] == []

    new = new_system(target)

    def compare_and_interrupt(tx):
        loaded = {name: set(tx.rows(f"SELECT * FROM {name}")) for name in saved}
        loaded["audit"] -= set(tx.rows("SELECT * FROM audit WHERE action = 'restore'"))
        assert loaded == saved
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("nightrun.lifecycle.restored.make_safe", compare_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            new.client.restore(file)
    assert new.runs() == []

    assert new.client.restore(file).lost == [filled.stuck, filled.member]
    assert (new.client.status().paused, new.client.status().instances) == (True, [])
    assert new.client.spool(filled.printed) == b"\xff\x00\xfe\xc3\xa9"
    new.start()
    fresh = new.client.submit("work:ok")
    new.settle()
    assert fresh > max(row[0] for row in saved["runs"])
    assert new.client.get(fresh).started is None
    new.client.resume()
    new.open_gate()
    assert new.statuses([filled.stuck, filled.member, filled.chain]) == ["lost", "lost", "error"]
    assert (len(new.runs("chain/first")), new.statuses([fresh])) == (1, ["finished"])
    new.client.restart(filled.stuck)
    new.settle()
    assert new.outcomes("stuck") == ["lost", "finished"]


def test_a_backup_under_load_is_of_one_moment(system, new_system, file, monkeypatch):
    """Each submit adds one run and one edge together, and these are far apart in the file."""
    first = system.client.submit("work:ok")
    system.client.submit_many("work:ok", [{}] * 20)
    added, pages = [], backup._pages

    def pages_between_writes(tx, table):
        for page in pages(tx, table):
            yield page
            writer = threading.Thread(
                target=lambda: added.append(system.client.submit("work:ok", after=[first]))
            )
            writer.start()
            writer.join()

    monkeypatch.setattr(backup, "_BATCH_ROWS", 5)
    monkeypatch.setattr(backup, "_pages", pages_between_writes)
    before = content(system)
    system.client.backup(file)
    assert len(added) > 5
    new = new_system("sqlite")
    new.client.restore(file)
    after = content(new)
    assert (after["runs"], after["edges"]) == (before["runs"], before["edges"])


def test_memory_does_not_grow_with_the_database(system, new_system, file, database_url):
    with system.database.transaction("write") as tx:
        rows = [(number, b"x" * (500_000 if number > 20 else 1)) for number in range(80)]
        tx.write_many("INSERT INTO output (run, stream, position, data) VALUES (1, 'spool', ?, ?)", rows)
        assert {table.name for table in tables(tx) if not table.key} <= {"system"}
    new = new_system(kind_of(database_url))
    tracemalloc.start()
    try:
        system.client.backup(file)
        new.client.restore(file)
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()
    assert content(new)["output"] == content(system)["output"]


def test_an_older_backup_is_migrated_and_a_newer_one_refused(system, new_system, file, database_url):
    system.client.raise_event("OLD")
    system.client.backup(file)
    script = system.write(
        "next.sql",
        "CREATE TABLE notes ( id ID, note TEXT NOT NULL); INSERT INTO notes (note) SELECT name FROM events;"
        "ALTER TABLE events ADD COLUMN extra BIGINT NOT NULL DEFAULT 7;",
    )
    MIGRATIONS.append(script)
    try:
        new = new_system(kind_of(database_url))
        new.client.restore(file)
        assert content(new)["notes"] == {(1, "OLD")}
        assert [row[-1] for row in content(new)["events"]] == [7]
        new.client.backup(file, overwrite=True)
    finally:
        MIGRATIONS.pop()
    with pytest.raises(Refused, match="Upgrade nightrun"):
        system.client.restore(file)


def test_a_bad_file_changes_nothing(system, file):
    empty = content(system)
    system.client.backup(file)
    good = file.read_bytes()
    flipped = good[:-6] + bytes([good[-6] ^ 1]) + good[-5:]
    for data, cause in [
        (b"", "does not begin like a backup"),
        (b"jobs: {}", "does not begin like a backup"),
        (gzip.compress(b"SQLite format 3\0"), "does not begin like a backup"),
        *((good[:length], "cut short|does not begin") for length in range(1, len(good), 7)),
        (flipped, "damaged"),
        (good + b"more", "damaged"),
        (gzip.compress(gzip.decompress(good)[:-4]), "does not fit"),
    ]:
        file.write_bytes(data)
        with pytest.raises(BadInput, match=cause):
            system.client.restore(file)
    for batches in (
        [],
        [backup_file.Batch("strange", ["id"], [(1,)])],
        [backup_file.Batch("definitions", ["id", "body"], [(1, b""), (1, b"")])],
    ):
        file.unlink()
        backup_file.write(file, len(MIGRATIONS), batches, overwrite=False)
        with pytest.raises(BadInput, match="does not fit"):
            system.client.restore(file)
    for path, cause in [(file.parent, "not a file"), (file.parent / "absent", "No such file")]:
        with pytest.raises(BadInput, match=cause):
            system.client.restore(path)
    assert content(system) == empty


def test_a_database_in_use_is_not_restored_into(system, file):
    system.client.backup(file)
    system.client.submit("work:ok")
    before = content(system)
    with pytest.raises(Refused, match="not empty"):
        system.client.restore(file)
    assert content(system) == before


@pytest.mark.databases("sqlite")
def test_a_backup_is_private_and_replaces_nothing_by_accident(system, file, monkeypatch):
    system.client.backup(file)
    first = file.read_bytes()
    assert file.stat().st_mode & 0o777 == 0o600
    with pytest.raises(Refused, match="--overwrite"):
        system.client.backup(file)
    with pytest.raises(Refused, match="not a backup"):
        system.client.backup(system.home.database, overwrite=True)
    with pytest.raises(BadInput, match="No such file"):
        system.client.backup(file.parent / "absent" / "file")
    monkeypatch.setattr(backup, "_pages", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        system.client.backup(file, overwrite=True)
    assert (os.listdir(file.parent), file.read_bytes()) == ([file.name], first)


@pytest.mark.databases("sqlite")
def test_the_commands(system, new_system, file):
    def nightrun(home, *words):
        command = [sys.executable, "-m", "nightrun", *words, "--home", home.folder]
        return subprocess.run(command, cwd=file.parent, capture_output=True, text=True, check=True).stdout

    system.client.submit("work:ok")
    new = new_system("sqlite")
    assert nightrun(system, "backup", file.name) == f"The backup is in {file.name}.\n"
    assert "paused" in nightrun(new, "restore", file.name, "--reason", "drill")
    assert (len(new.runs()), new.client.audit()[0].reason) == (1, "drill")


@pytest.mark.databases("sqlite")
def test_a_restore_leaves_claimed_tasks_in_doubt(system, new_system, file):
    system.write("gates.csv", "gate\nwork.py\nshut\n")
    system.apply('trees: {mass: {activities: {only: {program: "work:block", tasks: {csv: gates.csv}}}}}')
    system.start()
    system.client.tree_execute(system.client.tree_create("mass"), keep_alive=True)
    system.until(lambda: system.client.tree_jobs("T1").jobs[0].task == 2)
    system.client.backup(file)
    new = new_system("sqlite")
    new.client.restore(file)
    assert [task.status for task in new.client.tree_tasks("T1")] == ["finished", "in-doubt"]
    assert new.outcomes() == ["lost"]


def test_the_next_backup_deletes_the_part_of_a_killed_one_but_not_of_one_under_way(file):
    def batches():
        yield backup_file.Batch("vars", ["value"], [(os.urandom(100_000),)])
        (own,) = file.parent.iterdir()
        assert own.stat().st_size
        (file.parent / ".nightrun-backup-killed.part").write_bytes(b"begun")
        backup_file.write(file.with_name("two.backup"), 1, [], overwrite=False)

    backup_file.write(file, 1, batches(), overwrite=False)
    assert sorted(os.listdir(file.parent)) == ["one.backup", "two.backup"]
