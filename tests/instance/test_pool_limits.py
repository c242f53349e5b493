"""Limits hold while the pool is not polled, as when the dispatcher waits for the database."""

import os
import pwd
import subprocess
import sys
import time
from contextlib import closing, suppress
from math import inf

import psutil
import pytest
from pool_driver import Driver, alive
from served import until

from nightrun.model.run import Reason

TELL = "open('pid', 'w').write(f'{os.getpid()}\\n')"


def told_pid(driver):
    file = driver.home / "pid"
    driver.until(lambda: file.exists() and file.read_text().endswith("\n"))
    return int(file.read_text())


@pytest.mark.parametrize("handler", ["pass", "signal.signal(signal.SIGTERM, signal.SIG_IGN)"])
def test_a_timeout_needs_nobody_but_the_keeper(driver, handler):
    run = driver.start(program=driver.program(f"{handler}; {TELL}; time.sleep(600)"), seconds=2)
    pid = told_pid(driver)
    until(lambda: not alive(pid))
    report = driver.wait(run).report
    assert (report.reason, report.message) == (Reason.TIMEOUT, "late")


def test_a_step_that_ends_well_at_the_signal_has_still_run_past_its_timeout(driver):
    run = driver.start(shell="trap 'exit 0' TERM; echo $$ > pid; sleep 600 & wait", seconds=2)
    pid = told_pid(driver)
    until(lambda: not alive(pid))
    assert driver.wait(run).report.reason == Reason.TIMEOUT


@pytest.mark.parametrize(("ending", "reason"), [("return", None), ("os._exit(3)", Reason.ERROR)])
def test_a_step_that_ended_in_time_is_not_late_because_its_report_is(driver, ending, reason):
    body = f"{TELL}\nwhile not os.path.exists('go'): time.sleep(0.005)\n{ending}"
    run, began = driver.start(program=driver.program(body), seconds=3), time.monotonic()
    told_pid(driver)
    (driver.home / "go").touch()
    until(lambda: time.monotonic() > began + 3.1)
    assert driver.wait(run).report.reason == reason
    assert driver.call("return 1").result == 1


def test_a_step_that_ends_in_time_while_the_instance_is_frozen_is_not_late(tmp_path, monkeypatch):
    now = [0.0]
    driver = Driver(tmp_path, clock=lambda: now[0])
    selector = driver.pool._selector
    select = selector.select

    def freeze_after_looking(seconds):
        monkeypatch.undo()
        ready = select(0)
        (tmp_path / "go").touch()
        until(lambda: select(0))  # the step's answer, which `ready` lacks
        now[0] += 600
        return ready

    with closing(driver.pool):
        body = f"{TELL}\nwhile not os.path.exists('go'): time.sleep(0.005)\nreturn 1"
        run = driver.start(program=driver.program(body), seconds=600)
        told_pid(driver)
        driver.until(lambda: not select(0))
        driver.pool._ping_at = driver.pool._pulses.due = inf  # so that the keeper has nothing to say
        monkeypatch.setattr(selector, "select", freeze_after_looking)
        assert driver.wait(run).result == 1


INSTANCE = """
import pathlib, sys
from pool_driver import Driver
driver = Driver(pathlib.Path(sys.argv[1]))
print(*driver.pids(driver.start(shell="echo $$; echo $PPID; exec sleep 600"), 2), flush=True)
input()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process of its parent's death")
def test_a_frozen_keeper_ends_with_its_steps_when_the_instance_dies(tmp_path):
    command, folder = [sys.executable, "-c", INSTANCE, tmp_path], os.path.dirname(os.path.dirname(__file__))
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as instance:
        step, work_process = map(int, instance.stdout.readline().split())
        keeper = psutil.Process(work_process).parent()
        keeper.suspend()
        until(lambda: keeper.status() == psutil.STATUS_STOPPED)
        instance.kill()
    try:
        until(lambda: not any(map(alive, (step, work_process, keeper.pid))))
    finally:
        with suppress(psutil.NoSuchProcess):
            keeper.resume()


def test_a_timeout_does_not_outlast_its_step(driver):
    program = driver.program("time.sleep(pause); return os.getpid()", "pause: float")
    first = driver.run(program=program, given={"pause": 0}, seconds=2).result
    assert driver.run(program=program, given={"pause": 2.1}).result == first


def test_a_step_whose_time_is_up_does_not_start(driver):
    assert driver.run(shell="touch started", seconds=-1).report.reason == Reason.TIMEOUT
    assert not (driver.home / "started").exists()


def test_a_memory_limit_needs_nobody_but_the_keeper(driver):
    body = f"{TELL}\nwhile not os.path.exists('go'): time.sleep(0.005)\ndata = b'x' * 2**28; time.sleep(600)"
    run = driver.start(program=driver.program(body), memory="100MB")
    pid = told_pid(driver)
    (driver.home / "go").touch()
    until(lambda: not alive(pid))
    assert "more than its limit of 100MB" in driver.wait(run).failure


def test_a_frozen_keeper_is_replaced_and_each_run_gets_its_true_reason(driver, monkeypatch):
    monkeypatch.setattr("nightrun.instance.pool._PING_SECONDS", 0.5)
    driver.pool.resize(3)
    script = "echo $$; echo $PPID; exec sleep 600"
    runs = [driver.start(shell=script, seconds=seconds) for seconds in (None, None, 2.5)]
    pids = [pid for run in runs for pid in driver.pids(run, 2)]
    keeper = psutil.Process(pids[1]).parent()
    keeper.suspend()
    driver.pool.stop(runs[1].id, Reason.KILLED, "killed")
    assert [driver.wait(run).report.reason for run in runs] == [Reason.LOST, Reason.KILLED, Reason.TIMEOUT]
    assert "keeper of the work processes was frozen" in runs[0].report.message
    driver.until(lambda: not any(map(alive, [*pids, keeper.pid])))
    assert driver.run(run="echo next").spool == "next\n"


@pytest.mark.skipif(os.geteuid() != 0 or sys.platform != "linux", reason="only root can change the user")
def test_a_step_under_another_user_gets_none_of_nightrun_s_own_secrets(tmp_path, monkeypatch):
    variables = {
        "NIGHTRUN_DATABASE": "postgresql://nightrun:pw-canary@127.0.0.1/nightrun",
        "PGPASSWORD": "pw-canary",
        "DSN": "host=127.0.0.1 password=pw-canary",
        "MAIL_PASSWORD": "bin",
        "REGION": "north",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    driver = Driver(tmp_path, secrets=["pw-canary", "bin"])

    def seen(**job):
        names = {line.partition("=")[0] for line in driver.run(run="env", cwd="/", **job).spool.splitlines()}
        return names & {*variables, "PATH", "OWN"}

    with closing(driver.pool):
        assert seen(os_user="nobody") == {"PATH", "REGION"}
        assert seen(os_user="nobody", env={"OWN": {"from_env": "PGPASSWORD"}}) == {"PATH", "REGION", "OWN"}
        assert seen() == seen(os_user=pwd.getpwuid(0).pw_name) == {*variables, "PATH"}
