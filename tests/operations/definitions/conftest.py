"""A home with two programs, in which job files are written and applied."""

from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest

from nightrun.home import find_home
from nightrun.operations.call import Call
from nightrun.operations.definitions.apply import apply
from nightrun.store.opening import open_database

BILLING = '''
import datetime as dt

import nightrun

@nightrun.program
def invoices(company: int, cutoff: dt.date | None = None):
    """Bill a company."""

@nightrun.program
def report(title: str = "", *, customer: nightrun.Selection[int]):
    pass
'''


@pytest.fixture
def clock():
    return SimpleNamespace(now=1_800_000_000.0)  # 2027-01-15 08:00 UTC


@pytest.fixture
def call(tmp_path, monkeypatch, clock):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nightrun.toml").write_text('timezone = "UTC"')
    (tmp_path / "billing.py").write_text(BILLING)
    home = find_home(tmp_path)
    home.make_state()
    database = open_database(home.database, clock=lambda: clock.now)
    yield Call(database, home, "ann")
    database.close()


@pytest.fixture
def write(call):
    def write(text, name="jobs.yaml"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(dedent(text).lstrip("\n"))
        return [name]

    return write


@pytest.fixture
def applied(call, write):
    return lambda text, name="jobs.yaml", **options: apply(call, write(text, name), **options)
