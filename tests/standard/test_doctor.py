"""`doctor`, `service` and the server's log."""

import json
import logging
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from outside import require, require_library
from served import free_port

from nightrun.cli.main import nightrun
from nightrun.home import create_home
from nightrun.instance.log import server_log
from nightrun.operations.call import Call
from nightrun.standard.install import install

pytestmark = pytest.mark.databases("sqlite")


def troubles(system, check=None):
    found = system.client.doctor()
    return [f"{each.status}: {each.text}" for each in found if each.status != "ok" and each.check == check]


def command(home, *words, code=0):
    result = CliRunner().invoke(nightrun, ["--home", str(home), *words], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def test_it_finds_what_has_stopped_fitting_since_it_was_applied(system):
    program = "import nightrun\n@nightrun.program\ndef bill({}: int = 1): ...\n"
    system.write("billing.py", program.format("company"))
    system.write("gone.py", program.format("company"))
    system.client.add_user("erp", role="operator")
    system.apply("""
        variants: {"billing:bill": {monthly: {company: 7}}}
        calendars: {short: {years: 2027..2027, closed: [2027-12-24]}}
        jobs:
          lost: {program: "gone:bill"}
          once: {start: {at: 2027-03-01 13:00}, program: "work:ok"}
          daily: {start: {time: "02:00"}, program: "work:ok"}
          follower: {start: {after: daily}, program: "work:ok", user: erp}
    """)
    install(Call(system.database, system.home))
    system.start()
    assert [
        each.check for each in system.client.doctor() if each.status != "ok" and each.check != "disk"
    ] == ["mail", "backup"]

    for job in system.client.jobs("nightrun-*"):
        system.client.disable(job.name)
    system.client.disable("daily")
    system.at("2027-12-01T12:00")
    system.apply("""
        jobs:
          elsewhere: {target: "group:none", program: "work:ok"}
          passed: {start: {at: 2027-01-01 13:00}, program: "work:ok"}
    """)
    system.write("billing.py", program.format("client"))
    system.write("gone.py", "import no_such_module")
    system.client.lock_user("erp")
    found = [
        f"{each.check} {each.status}: {each.text}" for each in system.client.doctor() if each.status != "ok"
    ]
    expected = [
        "programs error: job 'lost': ",
        "variants error: variant 'monthly' of billing:bill: ",
        "calendars warning: calendar 'short': it covers no year after 2027",
        "jobs error: job 'elsewhere': no instance that is running serves its target 'group:none'",
        "jobs warning: job 'follower': it follows 'daily', which is disabled",
        "jobs error: job 'follower': its user 'erp' is locked",
        "jobs error: job 'passed': its time has passed",
        "housekeeping warning: No job that is enabled deletes old runs",
    ]
    found = [line for line in found if not line.startswith(("mail", "disk"))]
    assert [line[: len(start)] for line, start in zip(found, expected, strict=True)] == expected


def test_it_warns_of_backups_on_the_databases_disk(system):
    install(Call(system.database, system.home))
    (warning,) = troubles(system, "backup")
    assert ".nightrun/backups are on the database's disk" in warning
    system.apply("""
        jobs:
          nightrun-db-backup: {program: "nightrun.standard.database:backup", params: {folder: /dev/backups}}
    """)
    assert troubles(system, "backup") == []


@pytest.mark.databases("postgres")
def test_it_finds_wrong_clocks_and_a_full_disk(system, monkeypatch):
    system.clock.set("2037-01-01T12:00")
    system.client.submit("work:ok")
    system.clock.advance(hours=-2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
    skew, future = troubles(system, "clock")
    assert "off the database's" in skew
    assert future.startswith("error: Run 1 was created 2 h from now")
    assert troubles(system, "disk")[0].startswith("error: Only 1MiB free")


def test_it_answers_where_the_settings_or_the_database_cannot_be_read(tmp_path):
    home = create_home(tmp_path)
    assert "No instance is running" in command(tmp_path, "doctor")
    assert "nobody to send a test to" in command(tmp_path, "doctor", "--send-test", code=1)
    (home.state / "nightrun.db").write_text("no database" * 100)
    assert json.loads(command(tmp_path, "doctor", "--json", code=1))[0]["check"] == "database"
    (tmp_path / "nightrun.toml").write_text("retension = '7d'")
    assert "Did you mean 'retention'?" in command(tmp_path, "doctor", code=1)


def test_it_sends_a_test_mail_and_tells_when_the_server_is_down(tmp_path):
    received = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            received.append(envelope.rcpt_tos)
            return "250 OK"

    port = free_port()
    (tmp_path / "nightrun.toml").write_text(
        f'[mail]\nhost = "127.0.0.1"\nport = {port}\ntls = "none"\nfrom = "nightrun@example.com"\n'
        '[alerts]\ndefault = ["ops@example.com"]\n'
    )
    server = require_library("aiosmtpd.controller").Controller(Inbox(), "127.0.0.1", port)
    server.start()
    try:
        command(tmp_path, "doctor")
        assert received == []
        assert "A test is sent to ops@example.com" in command(tmp_path, "doctor", "--send-test")
        assert received == [["ops@example.com"]]
    finally:
        server.stop()
    found = json.loads(command(tmp_path, "doctor", "--json", code=1))
    assert [each["check"] for each in found if each["status"] == "error"] == ["mail"]


@pytest.mark.parametrize("kind", [(), ("--user",)])
def test_systemd_accepts_the_unit_whatever_the_homes_name(tmp_path, kind):
    home = create_home(tmp_path / 'a "night" 100%z $HOME')
    text = command(home.path, "service", *kind, "--", "--name", "app01")
    assert f'serve --home "{tmp_path}/a \\"night\\" 100%%z $$HOME" --name app01\n' in text
    assert re.search(r'^ExecReload=.* reload --home ".*" app01$', text, re.MULTILINE)
    assert ("\nUser=" in text) != bool(kind)
    unit = tmp_path / "nightrun.service"

    def complaints(text):
        unit.write_text(text)
        done = subprocess.run([require("systemd-analyze"), "verify", unit], capture_output=True, text=True)
        return done.returncode, [line for line in done.stderr.splitlines() if "nightrun.service" in line]

    assert complaints(text) == (0, [])
    assert complaints(text.replace("%%", "%")) != (0, [])
    command(home.path, "service", "--", "--nme", "app01", code=2)
    command(home.path, "service", "--", "--name", "a\nExecStartPre=/bin/false", code=2)


def test_the_json_log_has_one_object_on_each_line(capsys):
    with server_log(form="json"):
        logging.getLogger("nightrun").error("Job %s", 'a\n"b"\x1b', exc_info=ValueError("no"))
    (line,) = capsys.readouterr().err.splitlines()
    entry = json.loads(line)
    assert entry.pop("time")
    assert entry == {"level": "ERROR", "message": 'Job a\n"b"\x1b', "exception": "ValueError: no"}


def test_it_warns_of_jobs_that_keep_an_earlier_time_zone(tmp_path):
    command(tmp_path, "init", str(tmp_path))
    settings, jobs = tmp_path / "nightrun.toml", tmp_path / "jobs.yaml"
    settings.write_text('timezone = "Asia/Tokyo"')
    jobs.write_text("jobs: {load: {run: echo}, own: {run: echo, timezone: Asia/Tokyo}}")
    command(tmp_path, "apply", str(jobs))
    settings.write_text('timezone = "Europe/Berlin"')
    warning = "jobs,warning,\"job 'load' is in the time zone Asia/Tokyo, not Europe/Berlin, as are 11 more. "
    assert warning in command(tmp_path, "doctor", "--csv")
    command(tmp_path, "disable", "nightrun-db-check")
    command(tmp_path, "init", str(tmp_path))
    assert "is in the time zone" not in command(tmp_path, "doctor")
    listed = {job["name"]: job for job in json.loads(command(tmp_path, "jobs", "--json"))}
    assert listed["nightrun-db-check"]["disabled"]
    (coming,) = json.loads(command(tmp_path, "forecast", "nightrun-db-backup", "--count", "1", "--json"))
    assert coming["due"].endswith(("T07:05:00+01:00", "T07:05:00+02:00"))
