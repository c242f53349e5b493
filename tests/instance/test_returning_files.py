"""A file that was seen to have left its folder is a new file when it comes back."""

import json
import shutil

import pytest
from watched_files import LOAD, loaded, look, put

from nightrun.formats import file_trace

sqlite = pytest.mark.databases("sqlite")


@pytest.fixture
def file(system):
    """One that has started a run."""
    system.apply(LOAD % ("{file: in/*.csv}", ""))
    path = put(system, "in/a.csv")
    system.start()
    look(system, 3)
    assert loaded(system) == ["in/a.csv"]
    return path


def restart(system):
    system.stop()
    system.start()


def away_and_back(system, path, meanwhile=lambda: None):
    away = path.rename(system.folder / "away")
    meanwhile()
    look(system, 2)
    if path.exists():
        path.rmdir()
    away.rename(path)
    look(system, 4)


def test_each_return_starts_one_run_however_many_instances_look(system, file):
    system.start("two")
    for times in (2, 3):
        away_and_back(system, file)
        assert loaded(system) == ["in/a.csv"] * times


def test_it_may_leave_and_come_back_while_no_instance_runs_if_one_looks_in_between(system, file):
    system.stop()
    away = file.rename(system.folder / "away")
    system.start()
    look(system)
    system.stop()
    away.rename(file)
    system.start()
    look(system, 4)
    assert loaded(system) == ["in/a.csv"] * 2


@sqlite
def test_it_is_seen_to_leave_while_its_job_is_disabled(system, file):
    system.client.disable("load")
    away_and_back(system, file)
    system.client.enable("load")
    look(system, 4)
    assert loaded(system) == ["in/a.csv"] * 2


@sqlite
def test_one_that_nobody_saw_leave_is_the_same_file(system, file):
    file.rename(system.folder / "away").rename(file)
    look(system, 4)
    assert loaded(system) == ["in/a.csv"]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_missing_or_other_folder_proves_nothing(system, file, is_replaced):
    away_and_back(system, file.parent, file.parent.mkdir if is_replaced else lambda: None)
    restart(system)
    look(system, 3)
    assert loaded(system) == ["in/a.csv"]


@sqlite
def test_an_unreadable_folder_proves_nothing(system, file, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    away = file.rename(system.folder / "away")
    with monkeypatch.context() as patch:  # root may read any folder
        patch.setattr(file_trace.os, "lstat", refuse)
        system.instances[0].watching.step()
    away.rename(file)
    look(system, 4)
    assert loaded(system) == ["in/a.csv"]


@sqlite
def test_another_disk_with_the_same_inode_proves_nothing(system, file, monkeypatch):
    away = file.rename(system.folder / "away")
    with monkeypatch.context() as patch:
        patch.setattr(file_trace, "_disk", lambda folder: [0, 0])
        look(system, 2)
    away.rename(file)
    look(system, 4)
    assert loaded(system) == ["in/a.csv"]


@sqlite
def test_a_file_is_followed_into_a_copy_of_its_folder(system, file):
    shutil.copytree(file.parent.rename(system.folder / "old"), file.parent)
    look(system, 3)
    assert loaded(system) == ["in/a.csv"]
    away_and_back(system, file)
    assert loaded(system) == ["in/a.csv"] * 2


def test_another_machine_judges_only_a_file_that_it_has_seen(system, file, monkeypatch):
    monkeypatch.setattr(file_trace.socket, "gethostname", lambda: "other")
    system.stop()
    away = file.rename(system.folder / "away")
    system.start()
    look(system, 2)
    away.rename(file)
    look(system, 4)
    assert loaded(system) == ["in/a.csv"]
    away_and_back(system, file)
    assert loaded(system) == ["in/a.csv"] * 2


def test_a_note_without_a_disk_is_judged_by_its_folder(tmp_path):
    (path := tmp_path / "a.csv").touch()
    note = json.dumps(json.loads(file_trace.trace(str(path)))[:4])
    assert file_trace.follow(note, seen_here=False) == (False, file_trace.trace(str(path)))
    path.unlink()
    assert file_trace.follow(note, seen_here=False) == (True, note)
