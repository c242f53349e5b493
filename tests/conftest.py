"""Fixtures for every test."""

import gc
import os
import signal
from pathlib import Path

import pytest
from harness import System
from hypothesis import settings
from postgres_server import postgres  # noqa: F401

from nightrun.model.errors import UNFORESEEN

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A developer's own home, database or server must not get the tests' commands.
for variable in ("NIGHTRUN_HOME", "NIGHTRUN_DATABASE", "NIGHTRUN_URL", "NIGHTRUN_TOKEN", "NIGHTRUN_CA_FILE"):
    os.environ.pop(variable, None)

PASSED = os.environ.get("NIGHTRUN_PASSED")

# A script's `make test &` ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # likewise under nohup


@pytest.fixture
def cases():
    """The folder of test data from outside the project."""
    if not os.environ.get("NIGHTRUN_CASES"):
        pytest.skip("NIGHTRUN_CASES is not set")
    return Path(os.environ["NIGHTRUN_CASES"])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a process."""
    return (os.cpu_count() or 1) + 1


def pytest_configure(config):
    config.addinivalue_line("markers", "databases(*kinds): run on 'sqlite', 'postgres' or 'http' alone")
    config.addinivalue_line("markers", "unforeseen: the instance is to log an error that it did not expect")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """An instance works around errors that it did not expect, and so would hide them from most tests."""
    report = yield
    was_logged = UNFORESEEN in report.caplog + report.capstderr
    if report.when == "call" and report.passed and was_logged != bool(item.get_closest_marker("unforeseen")):
        report.outcome = "failed"
        report.longrepr = f"The log {'has' if was_logged else 'lacks'} an unforeseen error."
    return report


def pytest_runtest_logreport(report):
    """With $NIGHTRUN_PASSED, note in that file what has passed, so that a later pass does only the rest."""
    if report.when == "call" and report.passed and PASSED and "PYTEST_XDIST_WORKER" not in os.environ:
        with open(PASSED, "a") as file:
            print(report.nodeid, file=file)


def pytest_collection_modifyitems(items):
    passed = set(Path(PASSED).read_text().splitlines()) if PASSED else set()
    items[:] = [item for item in items if item.nodeid not in passed]


def pytest_collection_finish():
    gc.freeze()  # or each collection of garbage walks through thousands of tests


def pytest_generate_tests(metafunc):
    if "database_url" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("databases")
        # The command line and the pages are thin faces, which the database plays no part in.
        usual = (
            ["sqlite"] if metafunc.definition.path.parent.name in ("cli", "pages") else ["sqlite", "postgres"]
        )
        if metafunc.definition.path.parent.name in ("client", "operations"):
            usual.append("http")
        metafunc.parametrize("database_url", marker.args if marker else usual, indirect=True)


@pytest.fixture
def database_url(request):
    """Each kind of database in turn. None stands for the home's own SQLite file, also behind HTTP."""
    if request.param in ("sqlite", "http"):
        yield None
    else:
        with request.getfixturevalue("postgres").migrated_database() as url:
            yield url


@pytest.fixture
def postgres_url(postgres):  # noqa: F811
    """A database without any table."""
    with postgres.borrowed_database() as url:
        yield url


@pytest.fixture
def system(request, tmp_path, database_url):
    made = System(tmp_path / "home", database_url)
    if request.node.callspec.params["database_url"] == "http":
        made.client = made.web.connect()
    yield made
    made.close()


@pytest.fixture
def driver(tmp_path):
    """A pool of one work process, with the variable TOKEN and one secret of the instance's own."""
    from pool_driver import Driver

    started = Driver(tmp_path, environment={"TOKEN": "canary-71"}, secrets=["db-password"])
    yield started
    started.pool.close()


@pytest.fixture(params=["sqlite", "postgres"])
def erp(request, tmp_path):
    """A users' database, as the source 'erp'."""
    from worklists import Erp

    if request.param == "sqlite":
        yield Erp(tmp_path)
        return
    with request.getfixturevalue("postgres").borrowed_database() as url:
        made = Erp(tmp_path, url)
        yield made
        with made.connect() as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
