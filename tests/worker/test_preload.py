import os
import signal
from contextlib import ExitStack, closing

import psutil
import pytest
from pool_driver import Driver, alive

from nightrun.model.run import Reason

LIBRARY = """
import os, random
IMPORTER, DB, VERSION = os.getpid(), os.getenv("DB"), 1
DICE, LOADED_DICE = random.Random(), random.Random(7)
TABLE = b"x" * (100 * 2**20)
"""


@pytest.fixture
def preloading(tmp_path):
    with ExitStack() as stack:

        def start(library=LIBRARY):
            (tmp_path / "heavy.py").write_text(library)
            driver = Driver(tmp_path, size=2, preload=["heavy"])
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


def test_a_library_that_cannot_be_imported_fails_programs_with_its_name(preloading):
    driver = preloading("import absent")
    for _ in range(2):
        assert "'heavy' cannot be preloaded: ModuleNotFoundError" in driver.call("pass").failure
    assert driver.run(run="echo next").spool == "next\n"


def test_the_preloader_ends_with_the_pool(tmp_path):
    (tmp_path / "heavy.py").write_text(LIBRARY)
    driver = Driver(tmp_path, preload=["heavy"])
    with closing(driver.pool):
        importer = psutil.Process(preloader(driver))
    importer.wait(30)
