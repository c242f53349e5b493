"""Which steps share a work process, and that nothing of one reaches another."""

import psutil
import pytest
from pool_driver import Driver, alive

from nightrun.instance.processes import EXTRA_PROCESSES, WARM_SECONDS

PID = "return os.getpid()"
TOTAL = 'return str(decimal.Decimal("12345.67") * decimal.Decimal("1.19"))'
LOWER_LIMIT = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (77, 77))"


def also(driver, program, body):
    """Another program in the same module."""
    module = program.partition(":")[0]
    with open(driver.home / f"{module}.py", "a") as file:
        file.write(f"@nightrun.program\ndef other():\n    {body}\n")
    return f"{module}:other"


def test_a_module_sees_each_job_s_own_env_on_import(driver):
    program = driver.program("return DB, os.getpid()", before="DB = os.environ.get('DB')")
    seen = [driver.run(program=program, env={"DB": name}).result for name in ("prod", "test", "prod", "test")]
    assert [name for name, _ in seen] == ["prod", "test", "prod", "test"]
    assert seen[:2] == seen[2:]
    assert driver.run(program=program).result[0] is None


def test_the_zone_and_the_import_path_of_a_job_s_env_count(driver):
    (driver.home / "lib").mkdir()
    (driver.home / "lib" / "shared.py").write_text("VALUE = 5")
    program = driver.program("return shared.VALUE, time.strftime('%z')", before="import shared")
    env = {"TZ": "JST-9", "PYTHONPATH": "lib"}
    assert [driver.run(program=program, env=env).result for _ in range(2)] == [[5, "+0900"]] * 2
    assert "No module named 'shared'" in driver.run(program=program).failure


def test_values_count_as_they_are_filled_in_and_read(driver):
    program = driver.program("return len(VALUE), os.getpid()", "n: str = ''", "VALUE = os.environ['VALUE']")
    templated = [
        driver.run(program=program, env={"VALUE": "{{ params.n }}"}, given={"n": n}).result
        for n in ("a", "a", "bb")
    ]
    secret = []
    for text in ("first", "first", "the second"):
        (driver.home / "key").write_text(text)
        secret.append(driver.run(program=program, env={"VALUE": {"from_file": "key"}}).result)
    assert [length for length, _ in templated + secret] == [1, 1, 2, 5, 5, 10]
    assert (templated[0], secret[0]) == (templated[1], secret[1])


@pytest.mark.parametrize("other", [{"user": "bob"}, {"memory": "2GB"}, {"cwd": "/"}, {"env": {"A": "1"}}])
def test_a_process_serves_only_steps_that_are_alike(driver, other):
    job = {"program": driver.program(PID), "memory": "1GB"}
    first, second, third = (driver.run(**job | keys).result for keys in ({}, other, {}))
    assert first == third != second


def test_another_module_gets_a_process_that_nothing_has_touched(driver):
    driver.call(f"{LOWER_LIMIT}; import json; json.dumps = None; sys.setrecursionlimit(99)")
    limits = "sys.getrecursionlimit(), *resource.getrlimit(resource.RLIMIT_NOFILE)"
    seen = driver.call(f"import json, resource; return json.dumps([{limits}])").result
    assert not {"99", "77"} & set(seen.strip("[]").split(", "))
    assert driver.run(shell="ulimit -n").spool != "77\n"


def test_a_limit_that_a_run_sets_ends_with_it_even_in_the_same_module(driver):
    program = driver.program(LOWER_LIMIT)
    other = also(driver, program, "import resource; return resource.getrlimit(resource.RLIMIT_NOFILE)[0]")
    driver.run(program=program)
    assert driver.run(program=other).result != 77


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_each_run_has_its_own_context_variables(driver, kind):
    before = "import asyncio, contextvars, decimal\ndecimal.Decimal(1) / 3"
    before += "\nWHO = contextvars.ContextVar('who', default=None)"
    before += f"\n{kind} spoil(): decimal.getcontext().prec = 4; WHO.set('other'); return os.getpid()"
    program = driver.program("return spoil()", before=before)
    other = also(driver, program, f"{TOTAL}, WHO.get(), os.getpid()")
    pid = driver.run(program=program).result
    assert driver.run(program=other).result == ["14691.3473", None, pid]


SETUP = "import decimal, os\ndecimal.getcontext().prec = 6\nos.environ['LOADED'] = 'yes'"


def test_what_an_import_sets_holds_for_every_run(driver):
    program = driver.program(f"{TOTAL}, os.environ.pop('LOADED'), os.getpid()", before=SETUP)
    first, second = (driver.run(program=program).result for _ in range(2))
    assert first[:2] == ["14691.3", "yes"]
    assert second == first


@pytest.mark.parametrize("line", [1, 2])
def test_so_does_what_a_late_import_sets(driver, line):
    (driver.home / "late.py").write_text("import decimal, os\n" + SETUP.splitlines()[line])
    program = driver.program(f"import late, decimal\n{TOTAL}, os.getenv('LOADED')")
    first, second = (driver.run(program=program).result for _ in range(2))
    assert first == second != ["14691.3473", None]


EFFECTS = {
    "logging.getLogger('a').addHandler(logging.FileHandler('a.log'))": "len(logging.getLogger('a').handlers)",
    "logging.root.setLevel(5)": "logging.root.level",
    "logging.disable(30)": "logging.root.manager.disable",
    "logging.root.handlers[0].setFormatter(None)": "logging.root.handlers[0].formatter is None",
    "logging.getLogger('a').disabled = True": "logging.getLogger('a').disabled",
    "os.umask(0o057)": "os.umask(0o057)",
    "os.chdir('/')": "os.getcwd()",
    "signal.signal(signal.SIGUSR1, signal.SIG_IGN)": "signal.getsignal(signal.SIGUSR1)",
    "sys.stdout.reconfigure(encoding='latin-1')": "sys.stdout.encoding",
    "sys.stdout = sys.stderr": "sys.stdout.fileno()",
}


@pytest.mark.parametrize("is_late", [False, True])
def test_any_effect_of_an_import_is_there_in_the_second_run_too(driver, is_late):
    for number, (effect, look) in enumerate(EFFECTS.items()):
        (driver.home / f"effect{number}.py").write_text(f"import logging, os, signal, sys\n{effect}")
        program = driver.program(
            f"import effect{number}\nreturn {look}", before=f"import effect{number}" * (not is_late)
        )
        first, second = (driver.run(program=program).result for _ in range(2))
        assert first == second, effect


@pytest.mark.parametrize("body", ["import quiet", "import fractions, csv; os.chdir('/')"])
def test_a_late_import_without_such_an_effect_keeps_the_process(driver, body):
    (driver.home / "quiet.py").write_text(
        "import logging\nlogging.getLogger('q').addHandler(logging.NullHandler())"
    )
    program = driver.program(f"{body}\nreturn os.getpid(), len(logging.getLogger('q').handlers)")
    first, second = (driver.run(program=program).result for _ in range(2))
    assert first == second


def test_a_handler_that_a_run_sets_ends_with_it(driver):
    body = "return os.getpid(), set_handler(signal.SIGVTALRM, print) == signal.SIG_DFL"
    program = driver.program(body, before="from signal import signal as set_handler")
    first, second = (driver.run(program=program).result for _ in range(2))
    assert first == second == [first[0], True]


def test_what_earlier_runs_left_in_memory_fails_no_run(driver):
    body = "KEPT.append(b'x' * (3 * 2**20))\ndata = b'x' * (SIZE * 2**20)\nreturn os.getpid()"
    # Each run stays 5 MiB under the limit by itself.
    before = "import psutil\nKEPT, SIZE = [], 92 - psutil.Process().memory_info().rss // 2**20"
    program = driver.program(body, before=before)
    pids = [driver.run(program=program, memory="100MiB").result for _ in range(12)]
    assert pids[0] == pids[2]
    assert len(set(pids)) >= 3  # nor does what is left grow without bound


def test_only_so_many_stay_warm_and_only_for_so_long(tmp_path):
    now = [0.0]
    driver = Driver(tmp_path, clock=lambda: now[0])
    try:
        pids = [driver.call(PID).result for _ in range(EXTRA_PROCESSES + 4)]
        driver.until(lambda: not any(map(alive, pids[:3])))
        assert all(map(alive, pids[3:]))
        now[0] += WARM_SECONDS
        driver.until(lambda: not any(map(alive, pids)))
        assert driver.call("return 1").result == 1
    finally:
        driver.pool.close()


def test_a_switched_link_to_the_home_counts_at_the_next_step(tmp_path):
    for release in ("r1", "r2"):
        (tmp_path / release).mkdir()
        (tmp_path / release / "name").write_text(release)
    (tmp_path / "current").symlink_to("r1")
    driver = Driver(tmp_path / "current")
    try:
        program = driver.program("return open('name').read()")
        (file,) = (tmp_path / "r1").glob("*.py")
        (tmp_path / "r2" / file.name).symlink_to(file)
        assert (driver.run(program=program).result, driver.run(run="cat name").spool) == ("r1", "r1")
        (tmp_path / "current").unlink()
        (tmp_path / "current").symlink_to("r2")
        assert (driver.run(program=program).result, driver.run(run="cat name").spool) == ("r2", "r2")
    finally:
        driver.pool.close()


def test_ending_a_process_looks_at_no_stranger(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def note(event, details):\n"
        "    if event in ('os.listdir', 'os.scandir') and details[0] in ('/proc', b'/proc'):\n"
        f"        os.mkdir({str(tmp_path / 'scanned')!r})\n"
        "sys.addaudithook(note)\n"
    )
    if not psutil.LINUX:
        pytest.skip("only Linux lists a process's children")
    driver = Driver(tmp_path, size=2, environment={"PYTHONPATH": str(tmp_path)})
    try:
        driver.start(run="sleep 600")
        assert not alive(driver.call(PID, fresh_process=True).result)
        (left,) = driver.pids(driver.run(shell="setsid sleep 600 & echo $!; sleep 0.3", memory="1GB"), 1)
        assert not alive(left)
        assert not (tmp_path / "scanned").exists()
        driver.call("import psutil; psutil.pids()")
        assert (tmp_path / "scanned").exists()
    finally:
        driver.pool.close()
