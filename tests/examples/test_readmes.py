"""Each example's README, typed block by block into one shell in a copy of its folder."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from mail_server import MailServer
from outside import pdf_text
from served import free_port, until

EXAMPLES = Path(__file__).parents[2] / "examples"


class Reader:
    def __init__(self, name, folder, mail_port):
        self.folder = shutil.copytree(EXAMPLES / name, folder)
        self.blocks = re.findall(r"(?ms)^```sh\n(.*?)^```$", (folder / "README.md").read_text())
        settings = folder / "nightrun.toml"
        settings.write_text(
            settings.read_text().replace("8025", str(mail_port)) + f"[web]\nport = {free_port()}\n"
        )
        path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        self.shell = subprocess.Popen(
            ["bash", "-e"],
            cwd=folder,
            env={"HOME": folder, "PATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def type(self, commands):
        """What they printed."""
        print(commands, "echo END OF BLOCK", sep="\n", file=self.shell.stdin, flush=True)
        printed = ""
        while (line := self.shell.stdout.readline()) != "END OF BLOCK\n":
            assert line, f"one of these failed:\n{commands}"
            printed += line
        return printed

    def next_block(self):
        return self.type(self.blocks.pop(0))

    def rows(self, file, sql):
        with closing(sqlite3.connect(self.folder / file)) as database:
            return database.execute(sql).fetchall()

    def end(self):
        assert self.blocks == []
        self.type("kill %1; wait")


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server


@pytest.fixture
def reader(example, tmp_path, mail):
    made = Reader(example, tmp_path / example, mail.port)
    # A shell that fails takes the instance with it, which would otherwise keep the pipe open.
    made.type("trap 'kill -KILL 0' EXIT")
    with made.shell:
        yield made
        os.killpg(made.shell.pid, signal.SIGKILL)


def sent_to(mail, name):
    return [each for each in mail.received if each.addresses == [f"{name}@example.com"]]


def attached_text(message):
    (data,) = message.files.values()
    return pdf_text(data)


def test_the_index_lists_every_example():
    index = (EXAMPLES / "README.md").read_text()
    assert {each.name for each in EXAMPLES.iterdir() if f"[{each.name}](" not in index} == {"README.md"}


@pytest.mark.parametrize("example", ["crontab"])
def test_a_failed_cron_job_alerts_and_recovers(reader, mail):
    reader.next_block()
    assert re.search(r"01:15 .* tar-shop", reader.next_block())
    assert "shop: Cannot stat" in reader.next_block()
    until(lambda: len(sent_to(mail, "oncall")) == 2)
    reader.next_block()
    until(lambda: len(sent_to(mail, "oncall")) == 3)
    reader.end()
    alerts = sent_to(mail, "oncall")
    subjects = [each["Subject"].removeprefix("[nightrun] ") for each in alerts]
    assert subjects == ["A test", "tar-shop failed", "tar-shop has recovered"]
    assert "shop: Cannot stat" in alerts[1].text
    assert "shop: Cannot stat" in sent_to(mail, "admin")[0].text
    with tarfile.open(max(reader.folder.glob("backups/shop-????-??-??.tgz"))) as backup:
        assert backup.getnames() == ["shop"]


@pytest.mark.parametrize("example", ["month-end"])
def test_each_customer_gets_one_invoice_for_march(reader, mail):
    assert re.findall(r"2027-(\S+) 02:00", reader.next_block()) == ["01-07", "02-03", "03-03", "04-05"]
    printed = reader.next_block()
    assert "2 at once" in printed
    assert len(re.findall(r"(?m)^ *\d+ +\d+ +(?:document|spool) ", printed)) == 6
    reader.next_block()
    until(lambda: len(sent_to(mail, "finance")) == 2)
    reader.end()
    owed = reader.rows(
        "erp.db",
        "SELECT customer, name, sum(cents) FROM orders JOIN customers USING (customer) "
        "WHERE day LIKE '2027-03-%' GROUP BY 1",
    )
    assert len(owed) == 5
    for customer, name, cents in owed:
        (invoice,) = sent_to(mail, customer)
        assert re.search(rf"(?s){name}.*Total +{cents / 100:,.2f} €", attached_text(invoice))
    for report in sent_to(mail, "finance"):
        assert re.search(rf"Total +{sum(cents for *_, cents in owed) / 100:,.2f} €", attached_text(report))
    assert (reader.folder / "revenue.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("example", ["migration"])
def test_a_migration_that_is_stopped_and_resumed_moves_each_record_once(reader):
    def moved():
        return reader.rows("new.db", "SELECT count(*) FROM customers")[0][0]

    reader.next_block()
    # Holding the new database keeps the jobs from being done before the stop, however slow this test is.
    with closing(sqlite3.connect(reader.folder / "new.db", timeout=60)) as new:
        until(moved)
        new.execute("BEGIN IMMEDIATE")
        stop, show = reader.blocks.pop(0).splitlines()
        reader.type(stop)
    reader.type(show)
    assert 0 < moved() < 99_998
    assert re.findall(r"move +(\d+) +error", reader.next_block()) == ["45000", "90000"]
    assert "100,000 records, each moved once" in reader.next_block()
    reader.end()
    assert reader.rows("new.db", "SELECT old_id, name FROM customers ORDER BY 1") == reader.rows(
        "old.db", "SELECT id, name FROM customers ORDER BY 1"
    )


@pytest.mark.parametrize("example", ["nightly-load"])
def test_a_backfill_of_the_nightly_load_takes_its_branch(reader):
    reader.next_block()
    reader.next_block()
    until(lambda: sum(bool(each.read_text()) for each in reader.folder.glob("out/*")) == 3)
    printed = reader.next_block()
    assert re.search(r"transform +finished +skipped +finished", printed)
    assert printed.endswith("north 20.00\nsouth 4.00\nNo orders.\nwest 99.00\n")
    assert "4 passed" in reader.next_block()
    reader.end()
