"""A home with a client, an instance that the test turns by hand, and a clock that the test sets."""

import datetime as dt
import os
import select
import tempfile
import textwrap
import time
from functools import cache, cached_property
from pathlib import Path

from msgspec import structs

from nightrun.client.local import Client
from nightrun.home import create_home, find_home
from nightrun.instance.dispatcher import POLL_SECONDS
from nightrun.instance.serve import Instance
from nightrun.lifecycle.claim import activate, choose
from nightrun.operations.call import Call
from nightrun.store.opening import open_database, open_home

PROGRAMS = '''
import os
import time

import nightrun


@nightrun.program
def ok(value: str = ""):
    return value or None


@nightrun.program
def fail():
    raise ValueError("it went wrong")


@nightrun.program
def block(gate: str = "gate"):
    """Run until the file is there."""
    while not os.path.exists(gate):
        time.sleep(0.005)


@nightrun.program
def need(file: str):
    """Fail unless the file is there."""
    os.stat(file)
'''


class Clock:
    """The time of day, and a monotonic clock. Neither moves by itself."""

    def __init__(self, text="2027-03-01T12:00:00+00:00"):
        self.now, self.elapsed = None, 0.0
        self.jumped = 0.0
        self.on_time_passed = lambda: None
        self.set(text)

    def uptime(self):
        return self.now - self.jumped

    def jump(self, **duration):
        """Set the time of day wrong, or right again. No time passes."""
        seconds = dt.timedelta(**duration).total_seconds()
        self.now += seconds
        self.jumped += seconds

    def monotonic(self):
        return self.elapsed

    def __call__(self):
        return self.now

    def set(self, text):
        moment = dt.datetime.fromisoformat(text)
        before, self.now = self.now, moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()
        self.elapsed += abs(self.now - (before or self.now))
        self.on_time_passed()

    def advance(self, **duration):
        seconds = dt.timedelta(**duration).total_seconds()
        self.now += seconds
        self.elapsed += abs(seconds)
        self.on_time_passed()


class System:
    def __init__(self, folder, database_url=None):
        settings = 'timezone = "UTC"\nkill_grace = "1s"\n'
        folder.mkdir(exist_ok=True)
        (folder / "nightrun.toml").write_text(
            settings + (f'database = "{database_url}"\n' if database_url else "")
        )
        self.folder = create_home(folder).path
        self.write("work.py", PROGRAMS)
        self.clock = Clock()
        self.home = find_home(folder)
        if not (database_url or os.path.exists(self.home.database)):
            Path(self.home.database).touch(mode=0o600)
            Path(self.home.database).write_bytes(_migrated_file())
        self.database = open_home(self.home, clock=self.clock)
        self.client = self.local = Client(Call(self.database, self.home, "ada"))
        self.instances = []
        self.clock.on_time_passed, self._watched = self._watch_the_clock, 0.0

    def _watch_the_clock(self):
        """In production a thread does this. Time that no instance has seen pass does not age the history."""
        if self.clock.elapsed - self._watched >= 1800:
            self._watched = self.clock.elapsed
            for instance in self.instances:
                instance.clock_watch.look()

    @cached_property
    def web(self):
        """The HTTP API of this home, with its clock."""
        from web_server import WebServer

        return WebServer(self.database, self.home)

    def write(self, name, text):
        path = self.folder / name
        path.write_text(textwrap.dedent(text))
        return path

    def apply(self, text, **options):
        return self.client.apply([self.write("jobs.yaml", text)], **options)

    def start(self, name="one", groups=(), **settings):
        home = find_home(self.folder)
        home.settings = structs.replace(home.settings, **{"work_processes": 2, **settings})
        self.instances.append(
            Instance(home, name, groups, clock=self.clock, monotonic=self.clock.monotonic).__enter__()
        )
        return self.instances[-1]

    def stop(self):
        while self.instances:
            self.instances.pop().__exit__()

    def close(self):
        self.stop()
        if "web" in vars(self):
            self.web.close()
        self.local.close()

    def turn(self, longest_sleep=0):
        """As in production. A short sleep passes at once; the poll comes only when the test moves the clock."""
        for instance in self.instances:
            dispatcher = instance.dispatcher
            if 0 < dispatcher.seconds_to_look < POLL_SECONDS / 4:
                self.clock.elapsed += dispatcher.seconds_to_look + 1e-6
            _await_notifications(instance)
            dispatcher.turn(longest_sleep / len(self.instances))

    def until(self, condition, seconds=30):
        """It looks ever more rarely, to leave the cores to the processes. A report still wakes it at once."""
        began = time.monotonic()
        self.turn()
        while not condition():
            waited = time.monotonic() - began
            assert waited < seconds, f"still waiting; the runs are {self.table()}"
            time.sleep(0.001)
            self.turn(min(waited, 0.05) if waited > 0.02 else 0)

    def settle(self):
        """Turn until nothing changes any more and no run is active but those that wait at a closed gate."""
        seen = [None, None]

        def is_quiet():
            runs = self.local.runs(limit=5000)
            seen.append([(run.id, run.status, run.attempt) for run in runs])
            return seen[-1] == seen[-2] == seen[-3] and not any(map(self._is_busy, runs))

        self.until(is_quiet)

    def _is_busy(self, run):
        if run.status != "active":
            return False
        detail = self.local.show(run.id)
        if detail.members and self.local.why(run.id).causes[0].cause == "children":
            return False
        steps = detail.steps
        at_gate = any(step.status == "active" and step.name == "work:block" for step in steps)
        return not at_gate or (self.folder / run.params.get("gate", "gate")).exists() or bool(run.message)

    def at(self, text):
        self.clock.set(text)
        self.settle()

    def submit_blocking(self, gate="gate", **options):
        return self.client.submit("work:block", {"gate": gate}, **options)

    def open_gate(self, gate="gate"):
        (self.folder / gate).touch()
        self.settle()

    def statuses(self, numbers):
        return [outcome(self.client.get(number)) for number in numbers]

    def runs(self, job=None):
        """Oldest first."""
        return self.client.runs(job=job, limit=5000)[::-1]

    def outcomes(self, job=None):
        return [outcome(run) for run in self.runs(job)]

    def members(self, chain):
        """Each member's outcome, in the order written."""
        return {each.job.rpartition("/")[2]: outcome(each) for each in self.client.show(chain).members}

    def table(self):
        return [(run.id, run.job, outcome(run), run.message) for run in self.runs()][-30:]


@cache
def _migrated_file():
    """A new SQLite database, which is cheaper to copy than to make."""
    with tempfile.TemporaryDirectory() as folder:
        open_database(f"{folder}/new.db").close()
        return Path(folder, "new.db").read_bytes()


def _await_notifications(instance):
    """PostgreSQL sends a wake-up a moment after the commit, but before it answers another query."""
    listener = instance.dispatcher._listener
    if (wire := getattr(listener, "_wire", None)) and not select.select([listener], [], [], 0)[0]:
        wire.exchange([(b"SELECT 1", ())], 30)
        if list(iter(wire._libpq.notifies, None)):
            instance.wake()


def claim(tx, instance, idle, restricted):
    """For tests that play the work processes' part themselves."""
    chosen = choose(tx, instance, idle, restricted)
    activate(tx, chosen)
    return chosen


def outcome(run):
    """The status, or for a cancelled run its reason."""
    return str(run.reason or run.status)
