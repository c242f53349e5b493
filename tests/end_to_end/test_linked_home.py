"""A home that is a link, `current`, which is switched from the release r1 to r2."""

import json
import os
import shutil
import subprocess

import pytest
from served import NIGHTRUN

import nightrun
from nightrun.home import find_home

PROGRAM = """
import nightrun

@nightrun.program
def release():
    return {!r}

@nightrun.program
def parent():
    return nightrun.current().submit("which:release")
"""


class Releases:
    def __init__(self, folder):
        self.folder, self.current, self.started = folder, folder / "current", []
        for name in ("r1", "r2"):
            (folder / name).mkdir()
            (folder / name / "nightrun.toml").write_text("work_processes = 2\n")
            (folder / name / "which.py").write_text(PROGRAM.format(name))
        self.switch("r1")

    def share_state(self):
        (self.folder / "state").mkdir(mode=0o700)
        for name in ("r1", "r2"):
            (self.folder / name / ".nightrun").symlink_to("../state")

    def switch(self, name):
        (self.folder / "next").symlink_to(name)
        os.replace(self.folder / "next", self.current)

    def run(self, *words, home="current", code=0):
        command = [*NIGHTRUN, f"--home={home}", *words]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=60)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout or done.stderr

    def serve(self, home="current"):
        command = [*NIGHTRUN, f"--home={home}", "serve", "--no-web", "--name=one"]
        self.started.append(subprocess.Popen(command, cwd=self.folder))
        with nightrun.connect(self.folder / home) as client:
            client.wait(client.submit("which:release"), timeout=60)

    def link_check(self, code):
        found = json.loads(self.run("doctor", "--json", code=code))
        return [f"{each['status']}: {each['text']}" for each in found if each["check"] == "link"]


@pytest.fixture
def releases(tmp_path):
    made = Releases(tmp_path)
    yield made
    for process in made.started:
        process.kill()
        process.wait()


def test_the_link_is_kept_however_the_home_is_named(releases, monkeypatch):
    current = releases.current
    (current / "below").mkdir()
    monkeypatch.chdir(releases.folder)
    assert find_home("current").path == find_home(current / "below/..").path == current
    monkeypatch.chdir(current / "below")
    monkeypatch.setenv("PWD", str(current / "below"))
    assert find_home().path == find_home("..").path == current
    releases.switch("r2")  # $PWD no longer names the current folder
    assert find_home().path == releases.folder / "r1"
    monkeypatch.setenv("NIGHTRUN_HOME", str(current))
    assert find_home().path == current


def test_a_link_into_a_home_finds_that_home(releases, monkeypatch):
    (releases.folder / "r1/below").mkdir()
    (short := releases.folder / "r2/short").symlink_to("../r1/below")
    monkeypatch.chdir(short)
    monkeypatch.setenv("PWD", str(short))
    assert find_home().path == find_home("..").path == releases.folder / "r1"


def test_the_unit_names_the_link_and_no_release(releases):
    unit = releases.run("service")
    assert f"serve --home {releases.current}\n" in unit
    assert f"{releases.folder}/r1" not in unit


def test_runs_follow_a_switch_and_keep_the_database(releases, database_url):
    releases.share_state()
    for name in ("r1", "r2") if database_url else ():
        (releases.folder / name / "nightrun.toml").write_text(f'database = "{database_url}"\n')
        (releases.folder / name / "nightrun.toml").chmod(0o600)
    releases.serve()
    assert releases.link_check(code=0)[0].startswith("ok: ")
    with nightrun.connect(releases.current) as client:
        assert client.get(1).result == "r1"
        assert client.spool(client.wait(client.submit(run=["cat", "which.py"]), timeout=60).id).count(b"r1")
        releases.switch("r2")
        shutil.rmtree(releases.folder / "r1")
        assert client.wait(client.submit("which:release"), timeout=60).result == "r2"
        assert client.spool(client.wait(client.submit(run=["cat", "which.py"]), timeout=60).id).count(b"r2")
        child = client.wait(client.submit("which:parent"), timeout=60).result
        assert client.wait(child, timeout=60).result == "r2"
    assert len(json.loads(releases.run("runs", "--json"))) == 6


@pytest.mark.parametrize("setting", ["", 'database = "sqlite:///own.db"'])
def test_no_second_database_is_made_after_a_switch(releases, setting):
    for name in ("r1", "r2"):
        (releases.folder / name / "nightrun.toml").write_text(setting)
    releases.serve()
    assert releases.link_check(code=1)[0].startswith(f"error: The database is inside {releases.folder}/r1,")
    held, before = nightrun.connect(releases.current), sorted(os.listdir(releases.folder / "r2"))
    releases.switch("r2")

    for command in ("runs", "init", "doctor"):
        assert "would be a second database" in " ".join(releases.run(command, code=1).split())
    assert "would be a second database" in releases.run("runs", home="r2", code=1)
    held.close()  # so it connects anew
    assert "would be a second database" in held.wait(held.submit("which:parent"), timeout=60).message
    held.close()
    releases.started[0].terminate()
    releases.started[0].wait()
    assert "would be a second database" in releases.run("serve", "--no-web", code=1)
    assert sorted(os.listdir(releases.folder / "r2")) == before

    releases.run("init", home="r2")  # the way out for a home of its own
    releases.run("runs")


def test_a_release_with_a_database_of_its_own_is_refused_while_the_other_is_served(releases):
    releases.run("init", home="r2")
    releases.run("init", home="r1")
    releases.serve()
    releases.switch("r2")
    assert "would be a second database" in releases.run("runs", code=1)


def test_doctor_finds_an_instance_that_does_not_follow_the_link(releases):
    releases.share_state()
    releases.serve(home="r1")
    complaint = f"Instance 'one' runs the programs in {releases.folder}/r1,"
    assert releases.link_check(code=0)[1].startswith(f"warning: {complaint}")
    releases.switch("r2")
    assert releases.link_check(code=1)[1].startswith(f"error: {complaint}")


def test_a_shared_state_that_is_not_there_is_not_made_anew(releases):
    (releases.current / ".nightrun").symlink_to("../state")
    assert "is a link to ../state, which is not there" in releases.run("runs", code=2)
    assert not (releases.folder / "state").exists()
