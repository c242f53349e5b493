"""Limits and kills under a real `serve` whose database is away, or whose keeper is frozen."""

import signal
import sys
from contextlib import closing, contextmanager

import apsw
import httpx
import psutil
import pytest
from proxy import Proxy
from served import Served, free_port, is_alive, until

SLEEP = "echo $$ >> pids; exec sleep 600"
GROW = """
import os, time
print(os.getpid(), file=open("pids", "a"), flush=True)
while not os.path.exists("gate"): time.sleep(0.01)
data = b"x" * 300_000_000
time.sleep(600)
"""


def _connect(home):
    """By the client's library, since two copies of SQLite in one process undo each other's locks."""
    return apsw.Connection(str(home.folder / ".nightrun" / "nightrun.db"))


@contextmanager
def locked(home):
    with closing(_connect(home)) as other:
        other.set_busy_timeout(5000)
        other.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture(params=["sqlite", "postgres"])
def troubled(request, home, tmp_path):
    """A home, and a `with` statement inside which its database is away."""
    if request.param == "sqlite":
        yield home, locked(home)
        return
    with Proxy(request.getfixturevalue("postgres_url")) as proxy:

        @contextmanager
        def silent():
            proxy.silent = True
            yield
            proxy.silent = False

        (folder := tmp_path / "remote").mkdir()
        (folder / "nightrun.toml").write_text(
            f'database = "{proxy.url}"\nkill_grace = "1s"\nwork_processes = 4\n'
        )
        with closing(Served(folder)) as remote:
            yield remote, silent()


def test_timeouts_and_memory_hold_while_the_database_is_away(troubled):
    home, away = troubled
    home.write("grow.py", GROW)
    home.apply(f"""
        jobs:
          slow: {{shell: "{SLEEP}", timeout: 4s}}
          chain: {{timeout: 4s, members: {{slow: {{shell: "{SLEEP}", retry: {{times: 1}}}}}}}}
          large: {{run: [{sys.executable}, grow.py], memory: 100MB}}
    """)
    home.serve("one", "--work-processes=4")
    numbers = [home.client.start(job) for job in ("slow", "chain", "large")]
    processes = home.processes("pids", 3)
    with away:
        home.open_gate()
        until(lambda: not any(map(is_alive, processes)), seconds=20)
    assert list(map(home.outcome, numbers)) == ["timeout", "timeout", "error"]
    (member,) = home.client.show(numbers[1]).members
    assert (member.reason, member.attempt) == ("killed", 1)
    assert "limit of 100MB" in home.client.get(numbers[2]).message


def test_a_kill_is_carried_out_although_the_database_takes_no_more_changes(home):
    serve = home.serve()
    number = home.client.submit(run=["sh", "-c", SLEEP])
    (process,) = home.processes("pids", 1)
    # Outside a transaction of its own, or the test could not lock the database.
    until(lambda: serve.send_signal(signal.SIGCONT) or _freeze(serve, home))
    home.client.kill(number)
    with locked(home):
        serve.send_signal(signal.SIGCONT)
        until(lambda: not is_alive(process))
    assert home.outcome(number) == "killed"


def _freeze(serve, home):
    serve.send_signal(signal.SIGSTOP)
    until(lambda: psutil.Process(serve.pid).status() == psutil.STATUS_STOPPED)
    with closing(_connect(home)) as other:
        try:
            other.execute("BEGIN IMMEDIATE")
        except apsw.BusyError:
            return False
    return True


def test_the_kill_command_says_whether_the_run_has_ended(home):
    serve = home.serve()
    first, second = (home.client.submit(run=["sh", "-c", SLEEP]) for _ in range(2))
    home.processes("pids", 2)
    assert "was cancelled (killed)" in home.run("kill", first)
    until(lambda: serve.send_signal(signal.SIGCONT) or _freeze(serve, home))
    said = home.begin("kill", second, stderr=-1, text=True)
    message = said.communicate()[1]
    assert said.returncode == 1
    assert "could not be killed yet" in message
    assert "does not answer" in message
    serve.send_signal(signal.SIGCONT)
    assert home.outcome(second) == "killed"


def test_the_kill_command_gives_up_on_a_locked_database_and_says_that_the_run_goes_on(home):
    home.serve()
    number = home.client.submit(run=["sh", "-c", SLEEP])
    (process,) = home.processes("pids", 1)
    with locked(home):
        said = home.begin("kill", number, stderr=-1, text=True)
        message = said.communicate(timeout=40)[1]
    assert said.returncode == 1
    assert f"Run {number} was not killed, and goes on" in message
    assert "keeps it locked" in message
    assert is_alive(process)
    assert "was cancelled (killed)" in home.run("kill", number)


def test_a_frozen_keeper_shows_in_healthz_until_it_is_replaced(home):
    def health():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False, timeout=30)
        except httpx.TransportError:
            return httpx.Response(599)

    port = free_port()
    home.begin("serve", f"--port={port}")
    number = home.client.submit(run=["sh", "-c", SLEEP])
    (process,) = home.processes("pids", 1)
    until(lambda: health().status_code == 200)
    keeper = process.parent().parent()
    keeper.suspend()
    home.client.kill(number)
    until(lambda: (answer := health()).status_code == 503 and "keeper" in answer.text)
    assert home.outcome(number) == "killed"
    assert not is_alive(keeper)
    assert not is_alive(process)
    until(lambda: health().status_code == 200)
    assert home.outcome(home.client.submit(run=["true"])) == "finished"
