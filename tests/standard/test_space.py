"""Deleting one run's output, and giving space back to the disk."""

import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import apsw
import pytest
from click.testing import CliRunner
from harness import System
from mail_server import MailServer
from stored_data import RELEASES, opened

from nightrun.cli.main import nightrun
from nightrun.home import find_home
from nightrun.model.errors import Refused
from nightrun.store.maintenance import space

MB = 10**6
PROGRAMS = """
import logging
import os
import sys

import nightrun

@nightrun.program
def loud(megabytes: int = 12, fails: bool = False):
    logging.warning("here it comes")
    sys.stdout.buffer.write(os.urandom(megabytes * 10**6))
    nightrun.current().attach(b"slip", "slip.txt")
    assert not fails

@nightrun.program
def part(value: nightrun.Selection[str]):
    print("a list")
    while "b" in value and not os.path.exists("gate"):
        pass
"""


def ended(system, number):
    system.until(lambda: system.client.get(number).ended)
    return number


def loud(system, **params):
    system.write("noise.py", PROGRAMS)
    if not system.instances:
        system.start()
    return ended(system, system.client.submit("noise:loud", params))


def file_bytes(system):
    file = Path(system.home.database)
    return sum(each.stat().st_size for each in (file, Path(f"{file}-wal")) if each.exists())


@pytest.fixture
def old(tmp_path):
    """A system on the file that release 0.1.0 has made."""
    with opened(RELEASES / "0.1.0", tmp_path / "home") as system:
        system.write("gate", "")  # for the runs that were active
        yield system


@pytest.fixture(params=["new", "old"])
def sqlite(request, tmp_path):
    if request.param == "old":
        yield request.getfixturevalue("old")
    else:
        with closing(System(tmp_path / "home")) as system:
            yield system


@pytest.fixture
def leave_free(monkeypatch):
    """From the call on, SQLite's files can grow by only so many bytes."""
    disk = SimpleNamespace(size=None)

    def free():
        return disk.size - file_bytes(disk.system)

    class File(apsw.VFSFile):
        def xWrite(self, data, offset):
            if disk.size and offset + len(data) - self.xFileSize() > free():
                raise apsw.FullError
            super().xWrite(data, offset)

    class SmallDisk(apsw.VFS):
        def xOpen(self, name, flags):
            return File(usual, name, flags)

    def limit(system, room):
        system.database.close()  # it connects anew, through the small disk
        disk.system, disk.size = system, file_bytes(system) + room
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free()))

    usual = apsw.vfs_names()[0]
    small = SmallDisk("small", usual, makedefault=True)
    yield limit
    if disk.size:
        disk.system.database.close()
    small.unregister()
    apsw.set_default_vfs(usual)


@pytest.mark.databases("sqlite", "postgres", "http")
def test_the_output_goes_and_says_so_and_the_run_stays(system):
    client, other, number = system.client, loud(system, megabytes=1), loud(system, fails=True)
    kept = client.spool(other)
    assert client.show(number).dump

    done = client.delete_run_output(number, reason="endless loop")
    assert (done.run, done.deleted // MB) == (number, 12)
    assert done.size_before - done.size_after > 11 * MB

    shown = client.show(number)
    assert (shown.reason, shown.dump, shown.files) == ("error", None, [])
    entry = shown.history[-1]
    assert (entry.action, entry.reason) == ("delete-output", "endless loop")
    said = f"of run {number} has been deleted by {entry.user}."
    assert client.log(number) == f"nightrun: The log {said}\n"
    assert client.last_lines(number, "spool").lines == [f"nightrun: The spool {said}"]
    for read in (client.spool, client.spool_pdf, lambda run: client.file(run, "slip.txt")):
        with pytest.raises(Refused, match=said):
            read(number)
    assert (client.spool(other), client.file(other, "slip.txt")) == (kept, b"slip")
    assert client.delete_run_output(number).deleted == 0
    assert client.check_database() == client.check_spool().damaged == []


def test_output_that_is_still_needed_is_not_deleted(system):
    client = system.client
    with MailServer() as mail:
        system.write("nightrun.toml", (system.folder / "nightrun.toml").read_text() + mail.settings)
    system.home.settings = find_home(system.folder).settings
    system.apply("""
        jobs:
          mailed:
            recipients: [{email: a@example.com}]
            steps: [{run: echo list}, {program: "work:need", params: {file: mended}}, {program: "work:block"}]
    """)
    system.start()
    first = ended(system, client.start("mailed"))
    system.write("mended", "")
    second = client.restart(first).id
    system.settle()
    with pytest.raises(Refused, match=f"is still active. .* nightrun kill {second}"):
        client.delete_run_output(second)
    with pytest.raises(Refused, match=f"Run {second} has not ended, and needs the output of run {first}"):
        client.delete_run_output(first)
    system.open_gate()
    (delivery,) = [each.id for each in client.deliveries(run=second)]
    with pytest.raises(Refused, match=f"yet to be delivered. .* nightrun discard {delivery}"):
        client.delete_run_output(first)
    assert (client.spool(first), client.audit(action="delete-output")) == (b"list\n", [])
    client.discard([delivery])
    assert client.delete_run_output(first).deleted


def test_a_sub_job_keeps_its_output_until_its_step_has_collected_it(system):
    system.write("noise.py", PROGRAMS)
    system.write("values.csv", "value\na\nb\n")
    system.apply("""
        jobs:
          split:
            program: "noise:part"
            parallel: {at_once: 1, split: value, worklist: {csv: values.csv}, workload_per_job: 1}
    """)
    system.start()
    parent = system.client.start("split")
    system.until(lambda: system.client.runs(parent=parent, status="finished"))
    (done,) = system.client.runs(parent=parent, status="finished")
    with pytest.raises(Refused, match=f"Run {parent} has not ended"):
        system.client.delete_run_output(done.id)
    system.open_gate()
    assert system.client.delete_run_output(done.id).deleted


def test_the_file_shrinks_under_an_instance_though_later_output_stays(sqlite):
    number, later = loud(sqlite), loud(sqlite, megabytes=1)
    kept = sqlite.client.spool(later)
    done = sqlite.client.delete_run_output(number)
    assert (done.note, done.size_after) == (None, file_bytes(sqlite))
    assert file_bytes(sqlite) < 2 * MB
    assert sqlite.client.spool(later) == kept
    sqlite.client.delete_run_output(loud(sqlite))  # written by the connection that was open all along
    assert file_bytes(sqlite) < 2 * MB
    assert sqlite.client.check_database() == []


@pytest.mark.databases("http")
def test_housekeeping_over_http_gives_its_space_back(system):
    loud(system), loud(system, megabytes=0)
    system.clock.advance(hours=1)
    assert system.client.delete_output("spool", older_than="10m")
    assert file_bytes(system) < MB


def test_housekeeping_gives_its_space_back(sqlite):
    loud(sqlite), loud(sqlite, megabytes=0)
    sqlite.clock.advance(days=91)
    sqlite.stop()
    assert sqlite.client.delete_runs()
    assert file_bytes(sqlite) < MB


@pytest.mark.databases("sqlite")
def test_it_shrinks_on_a_disk_with_far_less_room_than_stays(system, leave_free):
    number, later = loud(system), loud(system, megabytes=6)
    system.stop()
    leave_free(system, 200_000)
    assert system.client.delete_run_output(number).note is None
    assert file_bytes(system) < 7 * MB
    assert len(system.client.spool(later)) == 6 * MB


def test_an_old_file_needs_room_only_for_what_stays(old, leave_free):
    first, second = loud(old), loud(old)
    old.stop()
    leave_free(old, MB)
    assert "more on its disk. Make room" in old.client.delete_run_output(first).note
    assert old.client.delete_run_output(second).note is None
    assert file_bytes(old) < MB


def test_a_long_rewrite_waits_until_no_instance_is_running(old, monkeypatch):
    monkeypatch.setattr(space, "_QUICK_REWRITE", 1000)

    def complaints():
        return [each.text for each in old.client.doctor() if "nightrun shrink" in each.text]

    assert "Stop them, then: nightrun shrink" in old.client.delete_run_output(loud(old)).note
    assert complaints()
    old.stop()
    assert old.client.shrink_database().note is None
    assert (file_bytes(old) < MB, complaints()) == (True, [])


@pytest.mark.databases("sqlite")
def test_a_long_read_is_named_as_what_keeps_the_space(system, monkeypatch):
    monkeypatch.setattr(space, "_READERS_SECONDS", 0)
    number = loud(system)
    with closing(apsw.Connection(system.home.database)) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM runs").fetchall()
        assert "is reading it" in system.client.delete_run_output(number).note
    assert system.client.shrink_database().size_after < MB


@pytest.mark.databases("sqlite")
def test_the_commands_say_what_the_disk_got(system):
    def command(*words):
        return CliRunner().invoke(nightrun, ["--home", str(system.folder), *words]).output

    number = loud(system)
    said = command("delete-output", str(number))
    assert said.startswith(f"The output of run {number} is deleted: 11.4MiB.\nThe database took 1")
    assert command("log", str(number)).startswith(f"nightrun: The log of run {number} has been deleted by")
    assert command("shrink").startswith("The database took ")
