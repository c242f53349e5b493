"""Real commands against a real instance: input, output, schedules and a locked database."""

import os
import socket
import subprocess
import time
from contextlib import closing

import apsw
import psutil
import pytest
from served import NIGHTRUN, as_ordinary_user, until

MIB = 2**20


def test_log_follows_a_run_to_its_end(home):
    home.serve()
    follower = home.begin("log", "-f", home.submit_blocking(), stdout=subprocess.PIPE)
    assert b"waiting\n" in iter(follower.stdout.readline, b"")
    home.open_gate()
    assert b"through\n" in follower.stdout.read()
    assert follower.wait() == 0


def test_a_run_does_not_read_the_open_input_of_serve(home):
    home.serve(stdin=subprocess.PIPE)
    number = home.run("submit", "--wait", "--", "cat").strip()
    assert home.run("spool", number) == ""


def test_a_child_that_keeps_the_output_open_holds_up_neither_its_run_nor_the_next(home):
    home.apply("""
        jobs:
          first: {shell: sleep 600 & echo started}
          second: {start: {after: first}, run: "true"}
    """)
    home.serve()
    home.run("start", "first", "--wait")
    assert home.run("spool", "first") == "started\n"
    until(lambda: home.client.runs(job="second", status="finished"))


def test_odd_output_is_kept_and_can_be_shown(home):
    home.apply(r"""
        jobs:
          past-a-pipe: {shell: head -c 65537 /dev/zero; head -c 65537 /dev/zero >&2}
          not-utf-8: {shell: printf 'caf\351 \377\376 end\n' | tee /dev/stderr}
          zeros: {shell: head -c 200 /dev/zero >&2; exit 1, retry: {times: 1}}
    """)
    home.serve()
    client = home.client
    large, odd, zeros = map(client.start, ["past-a-pipe", "not-utf-8", "zeros"])
    assert [home.outcome(number) for number in (large, odd, zeros)] == ["finished", "finished", "error"]
    assert client.spool(large).count(0) == client.log(large).count("\0") == 65537
    assert client.spool(odd) == b"caf\351 \377\376 end\n"
    assert "caf\ufffd \ufffd\ufffd end" in client.log(odd)
    shown = home.json("show", zeros)
    assert (shown["return_code"], shown["attempt"]) == (1, 2)
    assert "\0" not in home.run("why", zeros)


def test_an_imported_crontab_runs(home):
    home.write("crontab", 'GREETING="good night"\n@reboot (echo "$GREETING"; cat)%fed in%\n')
    home.write("jobs.yaml", home.run("import", "crontab", "crontab"))
    home.run("apply", "jobs.yaml")
    home.serve()
    (run,) = until(lambda: home.client.runs(status="finished,cancelled"))
    assert home.client.spool(run.id) == b"good night\nfed in\n"


def test_a_job_falls_due_by_the_real_clock(home):
    home.serve()
    home.apply('jobs: {tick: {start: {every: 1s}, missed: all, run: "true"}}')
    until(lambda: len(home.client.runs(status="finished")) >= 2)
    first, second = home.client.runs(status="finished")[::-1][:2]
    assert (second.due - first.due).total_seconds() == 1
    assert all(run.started >= run.due for run in (first, second))


def test_50_runs_end_while_another_connection_holds_the_write_lock(home):
    serve = home.serve("one", "--work-processes", 50)
    os.mkfifo(home.folder / "gate")
    gate = os.open(home.folder / "gate", os.O_RDWR)
    script = "exec < gate; echo waiting >&2; cat; echo $NIGHTRUN_RUN"
    numbers = [home.client.submit(run=["sh", "-c", script]) for _ in range(50)]
    for number in numbers:
        home.until_logged(number, "waiting")
    with closing(apsw.Connection(home.client.status().database)) as other:
        other.set_busy_timeout(5000)
        other.execute("BEGIN IMMEDIATE")
        os.close(gate)
        unlock_at = time.monotonic() + 3
        while time.monotonic() < unlock_at:
            assert len(home.client.runs(status="active")) == 50
            time.sleep(0.1)
    assert {home.outcome(number) for number in numbers} == {"finished"}
    assert [int(home.client.spool(number)) for number in numbers] == numbers
    assert serve.poll() is None


def test_the_memory_of_serve_does_not_grow_with_the_output(home):
    serve = psutil.Process(home.serve().pid)
    assert home.outcome(home.client.submit(run=["true"])) == "finished"
    before = most = serve.memory_info().rss
    number = home.client.submit(run=["head", "-c", str(256 * MIB), "/dev/zero"])
    while not home.client.get(number).ended:
        most = max(most, serve.memory_info().rss)
        time.sleep(0.01)
    assert home.outcome(number) == "finished"
    assert sum(map(len, home.client.stream(number, "spool"))) == 256 * MIB
    assert most - before < 100 * MIB


def test_the_password_of_a_database_that_is_down_is_never_shown(home, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        monkeypatch.setenv(
            "NIGHTRUN_DATABASE", f"postgresql://ada:pw-canary-71@{address}/night?connect_timeout=2"
        )
        done = subprocess.run([*NIGHTRUN, "status"], cwd=home.folder, capture_output=True, text=True)
    assert done.returncode in (1, 2)
    assert "database" in done.stderr
    assert "pw-canary-71" not in done.stdout + done.stderr


@pytest.mark.parametrize("words", ["init new", "demo --keep new", "serve --no-web", "submit -- true"])
def test_an_unwritable_home_gets_one_message(tmp_path, words):
    folder = tmp_path / "read-only"
    folder.mkdir()
    (folder / "nightrun.toml").touch()
    folder.chmod(0o555)
    command = [*as_ordinary_user(), *NIGHTRUN, *words.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    folder.chmod(0o755)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert f"Cannot write to {folder}" in message
    assert os.listdir(folder) == ["nightrun.toml"]
