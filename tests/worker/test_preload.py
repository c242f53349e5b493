import logging
import os
import re
import signal
import time
from contextlib import ExitStack, closing

import psutil
import pytest
from pool_driver import Driver, alive

from nightrun.model.run import Reason
from nightrun.programs.isolated import library_faults

LIBRARY = """
import os, random
IMPORTER, DB, VERSION = os.getpid(), os.getenv("DB"), 1
DICE, LOADED_DICE = random.Random(), random.Random(7)
TABLE = b"x" * (100 * 2**20)
"""


@pytest.fixture
def preloading(tmp_path):
    with ExitStack() as stack:

        def start(library=LIBRARY, also=()):
            (tmp_path / "heavy.py").write_text(library)
            driver = Driver(tmp_path, size=2, preload=[*also, "heavy"])
            stack.enter_context(closing(driver.pool))
            return driver

        yield start


def ask(driver, expression, **job):
    return driver.call(f"import heavy, random; return {expression}", **job).result


def preloader(driver):
    """Its ID, once work processes come from it."""
    found = []
    driver.until(lambda: found.append(ask(driver, "heavy.IMPORTER, os.getpid()")) or len({*found[-1]}) == 2)
    return found[-1][0]


def test_a_library_is_imported_once_before_any_env_and_not_in_the_keeper(preloading):
    driver = preloading()
    assert ask(driver, "heavy.DB", env={"DB": "prod"}) is None  # whether or not the preloader is ready yet
    importer = preloader(driver)
    assert ask(driver, "heavy.IMPORTER, heavy.DB, os.getenv('DB')", env={"DB": "a"}) == [importer, None, "a"]
    keeper = psutil.Process(ask(driver, "os.getppid()"))
    assert keeper.pid == psutil.Process(importer).ppid()
    assert keeper.memory_info().rss < 100 * 2**20
    assert driver.run(run="true").report.peak_memory < 100 * 2**20


def test_forks_share_no_random_state_but_one_that_was_seeded(preloading):
    driver = preloading()
    preloader(driver)
    draw = "random.random(), heavy.DICE.random(), heavy.LOADED_DICE.random()"
    first, second = ask(driver, draw), ask(driver, draw)
    assert [one == other for one, other in zip(first, second, strict=True)] == [False, False, True]


def test_a_library_does_not_count_against_a_job_s_memory(preloading):
    driver = preloading()
    preloader(driver)
    assert ask(driver, "time.sleep(0.3)", memory="70MiB") is None
    assert "limit of 70MiB" in driver.call("data = b'x' * 2**27", memory="70MiB").failure


def test_a_preloaded_process_is_killed_and_crashes_like_any_other(preloading):
    driver = preloading()
    preloader(driver)
    assert "exit code 3" in driver.call("os._exit(3)").failure
    run = driver.start(program=driver.program("print(os.getpid()); time.sleep(600)"))
    (pid,) = driver.pids(run, 1)
    driver.pool.stop(run.id, Reason.KILLED, "killed")
    assert driver.wait(run).report.reason == Reason.KILLED
    assert not alive(pid)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_loss_of_the_preloader_costs_no_run(preloading, number):
    driver = preloading()
    importer = preloader(driver)
    active = driver.start(
        program=driver.program("print(0)\nwhile not os.path.exists('go'): time.sleep(0.01)")
    )
    driver.pids(active, 1)
    os.kill(importer, number)
    assert preloader(driver) != importer
    assert not alive(importer)
    (driver.home / "go").touch()
    assert driver.wait(active).report.reason is None


def test_an_edit_of_a_library_in_the_home_counts_at_once(preloading):
    driver = preloading()
    preloader(driver)
    (driver.home / "heavy.py").write_text(LIBRARY + "VERSION = 2")
    assert ask(driver, "heavy.VERSION") == 2


@pytest.mark.parametrize(
    ("source", "unseeded"),
    [
        ("draw = numpy.random.default_rng().random", True),
        ("draw = numpy.random.RandomState().rand", True),
        ("SEEDS = numpy.random.SeedSequence(); draw = lambda: int(SEEDS.generate_state(1)[0])", True),
        ("draw = numpy.random.rand", True),
        ("draw = numpy.random.default_rng(2**127 + 5).random", False),
        ("numpy.random.seed(7); draw = numpy.random.rand", False),
        ("random.seed(7); draw = random.random", False),
    ],
)
def test_processes_draw_the_same_numbers_only_from_a_seed(preloading, tmp_path, source, unseeded):
    (tmp_path / "shared.py").write_text(f"import numpy.random, random\n{source}")
    driver = preloading(also=["shared"])
    preloader(driver)  # the other library is shared all the same
    first, second = (driver.call("return sys.modules['shared'].draw()").result for _ in range(2))
    assert (first != second) == unseeded


def test_numpy_itself_is_shared(preloading):
    assert preloader(preloading(LIBRARY + "import numpy.random"))


@pytest.mark.parametrize(
    "body",
    [
        "subprocess.run([sys.executable, '-c', 'import time; data = b\"x\" * 105 * 10**6; time.sleep(600)'])",
        "subprocess.run([sys.executable, '-c', 'data = b\"x\" * 125 * 10**6'])",
        "if not os.fork(): data = b'x' * 105 * 10**6\ntime.sleep(600)",
    ],
)
def test_a_library_makes_no_room_for_other_processes(preloading, body):
    driver = preloading(LIBRARY.replace("100 * 2**20", "80 * 2**20"))
    preloader(driver)
    message = driver.call(body, memory="100MB", seconds=20).failure
    assert float(re.search(r"used ([\d.]+)MB of memory, more than its limit of 100MB", message)[1]) > 100


def test_a_library_does_not_count_in_a_program_s_forks_either(preloading):
    driver = preloading()
    preloader(driver)
    fork = "if not os.fork(): data = b'x' * 2**23; time.sleep(0.6); os._exit(0)"
    assert (
        driver.call(f"for _ in range(3):\n    {fork}\nfor _ in range(3): os.wait()", memory="70MiB").result
        is None
    )


FAULTS = {"pandsa": "no such module", "raising": "raising.py:1: ZeroDivisionError", "exiting": "ended"}


@pytest.fixture
def faulty(tmp_path):
    (tmp_path / "raising.py").write_text("1 / 0")
    (tmp_path / "exiting.py").write_text("import os; os._exit(3)")


@pytest.mark.parametrize("name", FAULTS)
def test_a_library_that_cannot_be_imported_is_logged_at_once_and_left_out(preloading, faulty, caplog, name):
    driver = preloading(also=[name])
    driver.until(lambda: caplog.records)
    assert preloader(driver)
    assert driver.call(f"import {name}").failure
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert re.search(f"'{name}' cannot be preloaded: .*{FAULTS[name]}", record.getMessage())


def test_the_first_program_does_not_fail_of_a_library_that_it_does_not_use(preloading):
    assert preloading("import time; time.sleep(0.5); import absent").call("return 1").result == 1


def test_the_libraries_can_be_tried_without_an_instance(tmp_path, faulty):
    faults = library_faults(tmp_path, ["json", *FAULTS, "fractions"])
    assert faults.keys() == FAULTS.keys()
    assert all(cause in faults[name] for name, cause in FAULTS.items())


def test_a_frozen_preloader_does_not_keep_the_keeper_from_its_limits(preloading):
    driver = preloading()
    frozen = psutil.Process(preloader(driver))
    waits = []
    for _ in range(3):  # the shortest counts, since a busy machine can only add to it
        frozen.suspend()
        began = time.monotonic()
        driver.start(program=driver.program("pass"))
        driver.until(lambda frozen=frozen: not alive(frozen.pid))  # the keeper has stopped waiting for it
        waits.append(time.monotonic() - began)
        frozen = psutil.Process(preloader(driver))
    assert min(waits) < 1


def test_the_preloader_ends_with_the_pool(tmp_path):
    (tmp_path / "heavy.py").write_text(LIBRARY)
    driver = Driver(tmp_path, preload=["heavy"])
    with closing(driver.pool):
        importer = psutil.Process(preloader(driver))
    importer.wait(30)
