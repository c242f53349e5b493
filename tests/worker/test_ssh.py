import os
import shutil
import time
from contextlib import closing

import psutil
import pytest
from pool_driver import Driver, alive
from ssh_server import sshd  # noqa: F401

from nightrun.model.errors import BadInput
from nightrun.model.run import Reason
from nightrun.worker.ssh.script import SPOOL, Relay

TREE = "sleep 600 & echo $!; (setsid sleep 600 & echo $!); trap '' TERM; sleep 600 & echo $!; echo $$; wait"
ODD = [
    "a b",
    "",
    "it's",
    '"',
    "$HOME `id` $(id)",
    "two\nlines\n",
    "\\n\\",
    "*",
    "größe €",
    "-n",
    "!",
    "\x01\x7f",
]


@pytest.fixture(autouse=True)
def far(sshd, tmp_path):  # noqa: F811
    shutil.copy(sshd / "ssh_config", tmp_path)
    return sshd


def wait_until_gone(pids):
    give_up = time.monotonic() + 30
    while any(map(alive, pids)):
        assert time.monotonic() < give_up
        time.sleep(0.01)


def ssh_clients():
    return [child for child in psutil.Process().children(recursive=True) if child.name() == "ssh"]


def test_arguments_variables_and_input_arrive_unchanged(driver):
    text = "|".join(ODD)
    show = 'printf "%s|" "$@" "$ODD" "$NIGHTRUN_PARAM_P" "$NIGHTRUN_DATE"; cat'
    stdin = f"{text}\0%s\0" + "é" * 100_000
    run = driver.run(
        host="far", run=["sh", "-c", show, "sh", *ODD], env={"ODD": text}, given={"p": text}, stdin=stdin
    )
    assert run.spool == f"{text}|{text}|{text}|2027-01-15|{stdin}"


def test_output_stays_apart_and_exact_and_a_greeting_goes_to_the_log(driver, far):
    data = bytes(range(256)) * 4000 + b"\r\n~.\n\x1e"
    (far / "data").write_bytes(data)
    run = driver.run(host="far", shell=r"cat - data; printf '\377\036' >&2")
    assert (run.output["spool"], run.output["log"]) == (data, b"Welcome\n\xff\x1e")


def test_a_mark_is_found_wherever_the_stream_is_cut(capfdbinary):
    stream = b"hi\x1etagrun\x1eta\x1e\x1etag  7late"
    for cut in range(1, len(stream)):
        relay = Relay(SPOOL, "tag")
        for piece in (stream[:cut], stream[cut:]):
            if not relay.outcome:
                relay.feed(piece)
        assert (int(relay.outcome), *capfdbinary.readouterr()) == (7, b"\x1eta\x1e", b"hi")


def test_a_job_s_host_serves_its_steps_and_cwd_counts_from_the_remote_home(driver, far):
    (far / "a b").mkdir()
    assert driver.run(host="far", cwd="~/a b", steps=[{"run": "pwd"}]).spool == f"{far}/a b\n"
    assert "folder absent on far" in driver.run(host="far", run="pwd", cwd="absent").failure


def test_return_codes_come_back(driver):
    run = driver.run(host="far", shell="exit 255")
    assert (run.failure, run.report.return_code) == ("bash on far ended with return code 255.", 255)
    assert driver.run(host="far", run="no-such-tool").report.return_code == 127
    assert driver.run(host="far", shell="exit 24", ok=[24], stdin="x" * 300_000).report.reason is None


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        ("unknown", "add it to known_hosts"),
        ("changed", "host key has changed"),
        ("closed", "Connection refused"),
        ("unauthorized", "Permission denied"),
    ],
)
def test_a_failure_of_ssh_is_no_return_code(driver, host, cause):
    run = driver.run(host=host, run="true", ok=[0, 255], stdin="x" * 300_000)
    assert run.failure.startswith(f"Cannot connect to {host}, so the step did not start")
    assert cause in run.failure
    assert run.report.return_code is None


def test_what_a_shell_cannot_carry_is_refused(driver):
    assert "holds NUL" in driver.run(host="far", run=["echo", "a\0b"]).failure
    assert "NIGHTRUN_PARAM_Ä" in driver.run(host="far", run="true", given={"ä": "1"}).failure


def test_a_secret_arrives_but_is_on_no_command_line(driver):
    shell = 'echo "$KEY ${#KEY}"; echo $$; sleep 600'
    run = driver.start(host="far", shell=shell, env={"KEY": {"from_env": "TOKEN"}})
    driver.until(lambda: run.spool.count("\n") == 2)
    assert run.spool.startswith("*** 9\n")
    lines = {each.pid: " ".join(each.cmdline()) for each in psutil.Process().children(recursive=True)}
    assert int(run.spool.split()[-1]) in lines
    assert not any("canary-71" in line for line in lines.values())


@pytest.mark.parametrize("end", ["kill", "connection"])
def test_the_remote_tree_ends(driver, end):
    run = driver.start(host="far", shell=TREE)
    pids = driver.pids(run, 4)
    assert all(map(alive, pids))
    if end == "kill":
        driver.pool.stop(run.id, Reason.KILLED, "killed")
        assert driver.wait(run).report.reason == Reason.KILLED
    else:
        (client,) = ssh_clients()
        client.kill()
        report = driver.wait(run).report
        assert (report.reason, report.return_code) == (Reason.LOST, None)
        assert "connection to far ended" in report.message
    wait_until_gone(pids)


def test_heartbeats_keep_a_step_alive_and_a_silent_connection_ends_it(tmp_path):
    (tmp_path / "bin").mkdir()
    impatient = tmp_path / "bin" / "ssh"
    impatient.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -oServerAliveInterval=1 "$@"\n')
    impatient.chmod(0o755)
    driver = Driver(tmp_path, environment={"PATH": f"{impatient.parent}:{os.environ['PATH']}"})
    with closing(driver.pool):
        run = driver.start(host="far", shell=f"sleep 4; {TREE}")  # longer than three intervals
        driver.until(lambda: run.spool.count("\n") == 4)
        (client,) = ssh_clients()
        client.suspend()  # like a dead network, it closes nothing
        wait_until_gone([*map(int, run.spool.split())])
        client.resume()
        assert driver.wait(run).report.reason == Reason.LOST


def test_the_remote_tree_ends_with_the_instance(tmp_path):
    driver = Driver(tmp_path, kill_grace=600)
    try:
        pids = driver.pids(driver.start(host="far", shell=TREE), 4)
        assert all(map(alive, pids))
    finally:
        driver.pool.close()  # the keeper sees the same as when the instance dies
    wait_until_gone(pids)


def test_a_stopped_step_may_clean_up_and_the_run_waits_for_it(tmp_path):
    driver = Driver(tmp_path, kill_grace=600)
    try:
        child = "trap 'sleep 0.6; echo tidy; exit' TERM; echo $BASHPID; while :; do sleep 0.05 || :; done"
        run = driver.start(host="far", shell=f"({child}) & wait")
        (pid,) = driver.pids(run, 1)
        driver.pool.stop(run.id, Reason.TIMEOUT, "late")
        assert driver.wait(run).report.reason == Reason.TIMEOUT
        assert run.spool.endswith("tidy\n")
        assert not alive(pid)
    finally:
        driver.pool.close()


def test_what_a_step_leaves_behind_is_ended_unless_it_is_to_stay(driver):
    run = driver.run(host="far", shell="setsid sleep 600 & echo $!")
    assert f"left behind: pid {int(run.spool)}." in run.log
    assert not alive(int(run.spool))
    process_history = psutil.Process(
        int(driver.run(host="far", shell="sleep 600 & echo $!", leave_running=True).spool)
    )
    try:
        assert driver.run(host="far", run="true").log == "Welcome\n"
        assert alive(process_history.pid)
    finally:
        process_history.kill()


@pytest.mark.databases("sqlite")
def test_check_does_not_look_for_a_remote_executable(system):
    hosts = ["far", "ada@10.0.0.1", "ssh://ada@far.example.com:2222", "::1"]
    system.apply("jobs:\n" + "".join(f"  j{n}: {{run: ./x, host: '{h}'}}\n" for n, h in enumerate(hosts)))
    system.apply("jobs: {chain: {host: far, members: {a: {steps: [{run: ./x}]}}}}")
    assert {"j0", "j3", "chain"} < {job.name for job in system.client.jobs()}


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        *(
            (f"run: ls, host: '{host}'", "'host' must be")
            for host in ("-v", "ada@-v", "ssh://-v", "a b", "a;b", "far:22", " ")
        ),
        ("program: 'work:ok', host: far", "inside a work process"),
        ("host: far, steps: [{program: 'work:ok'}]", "inside a work process"),
        ("host: far, members: {a: {program: 'work:ok'}}", "inside a work process"),
        ("run: ls, host: far, os_user: ada", "USER@HOST"),
        ("os_user: ada, steps: [{run: ls, host: far}]", "USER@HOST"),
        ("host: far, members: {a: {run: ls, os_user: ada}}", "USER@HOST"),
    ],
)
@pytest.mark.databases("sqlite")
def test_a_host_that_cannot_serve_is_refused(system, job, cause):
    with pytest.raises(BadInput, match=cause):
        system.apply(f"jobs: {{one: {{{job}}}}}")


def test_a_sub_jobs_keys_are_in_a_file_over_there(driver):
    split = {"sub_job_of": {"at_once": 1, "split": "name", "worklist": {"csv": "names.csv"}}}
    show = 'cat "$NIGHTRUN_KEYS"; echo "$NIGHTRUN_KEYS" >&2'
    run = driver.run(host="far", shell=show, given={"name": ["it's", "$HOME %s"]}, shared=split)
    assert run.spool == "it's\n$HOME %s\n"
    driver.until(lambda: not os.path.exists(run.log.strip()))
