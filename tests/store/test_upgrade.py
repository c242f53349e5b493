"""The manual's upgrade steps, with real commands, on homes that 0.1.0 has served. See `upgrade/make.py`."""

import json
import re
import shlex
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from mail_server import MailServer
from manual_pages import DOCS
from postgres_server import execute
from served import Served, free_port, until
from stored_data import answer, as_recorded

import nightrun

BACKUP = "before-upgrade.backup"


def documented_commands():
    """Those for the earlier release, and those that follow the installation."""
    steps = (DOCS / "reference" / "production.md").read_text().partition("\n## Upgrading\n")[2]
    halves = "".join(re.findall(r"(?m)^\d\. .*", steps)).split("Install the new release")
    return [[shlex.split(line) for line in re.findall(r"`nightrun ([^`]+)`", half)] for half in halves]


def test_the_stored_homes_have_had_the_steps_before_the_installation():
    assert documented_commands()[0] == [["pause"], ["backup", BACKUP]]


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server


@pytest.mark.parametrize(
    ("made_on", "goes_on_with"), [("sqlite", "sqlite"), ("postgres", "postgres"), ("postgres", "sqlite")]
)
def test_a_busy_home_opens_whole_and_goes_on(made_on, goes_on_with, tmp_path, mail, request):
    """On the same kind of database it is migrated in place, and on the other its backup is restored."""
    folder, is_restored = tmp_path / "home", made_on != goes_on_with
    with tarfile.open(Path(__file__).with_name("upgrade") / f"{made_on}.tar.gz") as archive:
        archive.extraction_filter = lambda entry, _: entry
        archive.extractall(folder)
    settings = (folder / "nightrun.toml").read_text() + mail.settings
    if goes_on_with == "postgres":
        url = request.getfixturevalue("postgres_url")
        settings = f'database = "{url}"\n{settings}'
        if not is_restored:
            execute(url, (folder / "dump.sql").read_text())
    (folder / "nightrun.toml").write_text(settings)
    (folder / "nightrun.toml").chmod(0o600)
    record = json.loads((folder / "record.json").read_text())

    with closing(Served(folder)) as home:
        if is_restored:
            home.run("restore", BACKUP)
        *while_stopped, resume = documented_commands()[1]
        for words in while_stopped:
            home.run(*words)
        for question, recorded in record["answers"].items():
            assert as_recorded(answer(home.client, question), recorded) == recorded, question
        assert home.client.spool("long-output").split() == [b"%d" % number for number in range(1, 30_001)]

        port, ended = free_port(), {run.id for run in home.client.runs(limit=1000) if run.ended}
        for name in ("mended", "bank.arrived"):
            home.write(name, "")
        instance = home.begin("serve", "--name", "one", "--port", port)
        home.run(*resume)
        if is_restored:
            home.run("resend", "--all")
        check_that_runs_go_on(home, ended)
        until(lambda: any("bill-export" in each["Subject"] for each in mail.received))
        with nightrun.connect(f"http://127.0.0.1:{port}", token=record["token"]) as remote:
            remote.change_password(record["password"], "it was the right one")
        instance.terminate()
        assert instance.wait(60) == 0


def check_that_runs_go_on(home, ended):
    client = home.client
    client.raise_event("GO")
    assert client.get("held").status == "scheduled"
    client.release("held")
    for job in ("steps", "split"):
        assert len(client.restart(job).kept) > 0
    client.tree_execute("T2")

    def unfinished():
        finished = {run.job for run in client.runs(status="finished", limit=1000) if run.id not in ended}
        return set(jobs.split()) - finished

    jobs = "load sum-up publish on-go on-file held retrying secret steps after-steps chain split submitted mass:T2"
    until(lambda: not unfinished(), seconds=60)
    assert client.spool("secret") == b"the key is ***\n"
    assert (home.folder / "steps.txt").read_text() == "first\n"
    assert sorted((home.folder / "moved").read_text().split()) == list("012345")
