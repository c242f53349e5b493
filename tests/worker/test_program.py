import subprocess
import sys
import sysconfig
import time

from pool_driver import alive

from nightrun.model.event import Event
from nightrun.model.run import Reason

PID = "return os.getpid()"


def test_a_program_gets_typed_parameters_and_gives_result_spool_and_log(driver):
    program = driver.program("print('list'); logging.info('note'); return n + 1", "n: int")
    run = driver.run(program=program, params={"n": "41"})
    assert (run.result, run.spool) == (42, "list\n")
    assert run.log.endswith(time.strftime("%z INFO note\n"))
    assert "'n'" in driver.run(program=program, params={"n": "x"}).failure
    assert "no module 'absent'" in driver.run(program="absent:main").failure


def test_a_returned_coroutine_is_awaited(driver):
    program = driver.program("return later()", before="async def later(): return 7")
    assert driver.run(program=program).result == 7
    (driver.home / "waiting.py").write_text("import nightrun\n@nightrun.program\nasync def main(): return 8")
    assert driver.run(program="waiting:main").result == 8


def test_a_dump_has_the_traceback_without_local_values(driver):
    run = driver.call("value = 'hid' + 'den'\nraise ValueError('bad \\0 \\udc80')")
    assert run.failure == "ValueError: bad \\x00 \\udc80"
    assert run.report.dump.count("File ") == 1
    assert "hidden" not in run.report.dump


def test_other_ways_to_end(driver):
    assert driver.call("sys.exit()").result is None
    assert driver.call("sys.exit(3)").report.return_code == 3
    assert "exit code 0" in driver.call("os._exit(0)").failure
    assert "NaN" in driver.call("return float('nan')").failure
    assert len(driver.call("raise ValueError('x' * 10**6)").failure) < 5000
    crash = driver.call("print('last words'); os.kill(os.getpid(), signal.SIGKILL)")
    assert (crash.report.reason, crash.spool) == (Reason.LOST, "last words\n")


def test_large_parameters_and_results_pass(driver):
    program = driver.program("return text", "text: str")
    assert driver.run(program=program, given={"text": "x" * 900_000}).result == "x" * 900_000


def test_current_describes_the_run(driver):
    program = driver.program("r = nightrun.current(); return [r.id, r.job, r.user, r.date, r.due, r.event]")
    run = driver.run(program=program)
    assert run.result == [run.id, "job", "ada", "2027-01-15", "2027-01-15T09:00:00+01:00", None]
    body = "event = nightrun.current().event; return [event.name, event.param]"
    assert driver.call(body, event=Event(1, "READY", "bank", 0, "ada")).result == ["READY", "bank"]


def test_a_warm_process_is_reset_between_steps(driver):
    program = driver.program(
        """
        print("out"); logging.info("in")
        found = [os.getpid(), os.getcwd(), os.getenv("LEFT"), signal.alarm(0), os.umask(0o77) != 0]
        os.chdir("/"); os.environ["LEFT"] = "1"; os.umask(0); signal.alarm(100)
        logging.disable(); sys.stdout.close(); os.close(2)
        return found
        """
    )
    first, second = driver.run(program=program), driver.run(program=program)
    assert second.result == [first.result[0], str(driver.home), None, 0, True]
    assert (second.spool, second.log[-3:]) == ("out\n", "in\n")


def test_a_left_thread_ends_with_its_process(driver):
    run = driver.call(f"threading.Thread(target=time.sleep, args=[600]).start(); {PID}")
    assert "1 thread" in run.log
    assert not alive(run.result)


def test_multiprocessing_works(driver):
    body = "import multiprocessing\nwith multiprocessing.Pool(2) as pool: return pool.map(abs, [-1, -2])"
    assert driver.call(body).result == [1, 2]


def test_a_forked_child_ends_at_sigterm_however_early_that_comes(driver):
    body = """
        import signal, time
        codes = set()
        for _ in range(50):
            if not (child := os.fork()):
                time.sleep(5)
                os._exit(0)
            os.kill(child, signal.SIGTERM)
            codes.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            if codes != {-signal.SIGTERM}:
                break
        return [*codes, *signal.pthread_sigmask(signal.SIG_BLOCK, ())]
    """
    assert driver.call(body).result == [-15]


def test_an_edited_program_counts_at_once(driver):
    program = driver.program("return 1")
    assert driver.run(program=program).result == 1
    file = driver.home / f"{program.partition(':')[0]}.py"
    file.write_text(file.read_text().replace("return 1", "return 2"))
    assert driver.run(program=program).result == 2


def test_a_fresh_process_serves_one_step(driver):
    program = driver.program(PID)
    pids = [driver.run(program=program, fresh_process=fresh).result for fresh in (False, True, True, False)]
    assert len(set(pids)) == 3
    assert pids[0] == pids[3]


def virtualenv(folder, with_nightrun):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "only_here.py").write_text("VALUE = 5")
    if with_nightrun:
        (packages / "ours.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    return f"{folder.name}/bin/python"


def test_a_program_runs_under_its_own_python(driver):
    python = virtualenv(driver.home / "venv", with_nightrun=True)
    program = driver.program("""
        import only_here
        print(only_here.VALUE, os.getenv("KEY")); nightrun.current().progress(0.5)
        return os.getpid()
    """)
    assert "only_here" in driver.run(program=program).failure
    run = driver.run(program=program, python=python)
    assert (run.spool, run.pulses[-1].progress) == ("5 None\n", 0.5)
    assert driver.run(program=program, python=python).result == run.result
    assert "ZeroDivisionError" in driver.call("1 / 0", python=python).report.dump
    assert "only_here" in driver.run(program=program).failure
    assert driver.run(program=program, python=python, env={"KEY": {"from_env": "TOKEN"}}).spool == "5 ***\n"

    blocked = driver.start(program=driver.program("print(os.getpid()); time.sleep(600)"), python=python)
    [pid] = driver.pids(blocked, 1)
    driver.pool.stop(blocked.id, Reason.KILLED, "killed")
    assert driver.wait(blocked).report.reason == Reason.KILLED
    assert not alive(pid)


def test_a_python_that_cannot_serve_says_why(driver):
    assert "no executable 'venv/bin/python'" in driver.call(PID, python="venv/bin/python").failure
    python = virtualenv(driver.home / "venv", with_nightrun=False)
    (next(driver.home.glob("venv/lib/*/site-packages")) / "msgspec-0.18.6.dist-info").mkdir()
    run = driver.call(PID, python=python)
    assert "cannot run programs; see the log" in run.failure
    assert "It has msgspec 0.18.6" in run.log
    assert driver.call("return 1").result == 1
