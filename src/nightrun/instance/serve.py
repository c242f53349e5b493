"""Start an instance, run it, and stop it."""

import logging
import os
import re
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from pathlib import Path

from msgspec import json

from nightrun.home import Home
from nightrun.instance.dispatcher import Dispatcher
from nightrun.instance.duties import deadlines, files
from nightrun.instance.duties.clock import ClockWatch
from nightrun.instance.duties.follows import Following
from nightrun.instance.duties.outbox import Outbox
from nightrun.instance.duties.watching import Duty, Watching
from nightrun.instance.engines.runner import Engines, PoolAndEngines
from nightrun.instance.membership import Membership, lock_seconds
from nightrun.instance.pool import Pool
from nightrun.model.errors import BadInput, Refused, Unavailable
from nightrun.model.state import INSTANCE_NAME
from nightrun.operations import zone
from nightrun.operations.secret_arguments import own_secrets
from nightrun.process_tree import KEEPER_VARIABLE, kill_unkept
from nightrun.secrets import secret_variables
from nightrun.store.administration import instances, presence
from nightrun.store.database import Clock, Database
from nightrun.store.maintenance import space
from nightrun.store.opening import open_home
from nightrun.store.sqlite import linked_home
from nightrun.store.transaction import Timeouts
from nightrun.timing import durations, wall_clock

log = logging.getLogger("nightrun")

_STARTING_TIMEOUT = 30.0
_SPARE_SECONDS = 10.0


class Instance:
    """Use it in a `with` statement: it joins at the beginning, and leaves no process behind at the end."""

    follows_workstations = True
    has_successor = True  # which can find its steps on engines again

    def __init__(
        self,
        home: Home,
        name: str | None = None,
        groups: Sequence[str] = (),
        *,
        clock: Clock | None = None,
        monotonic: Clock = time.monotonic,
        environment: Mapping[str, str] = {},
        replaces: str | None = None,
    ) -> None:
        """`replaces` is the token of the instance that this one is to succeed."""
        self.name = name or machine_name()
        for word in (self.name, *groups):
            if not re.fullmatch(INSTANCE_NAME, word):
                raise BadInput(
                    f"{word!r} cannot name an instance or group. Use letters, digits, '.', '-', '_'."
                )
        self._home, self._groups, self._clock, self._environment = home, groups, clock, environment
        self._monotonic, self._replaces = monotonic, replaces
        self.on_reload: Callable[[], None] = self._decline_reload
        self._own_stops = self._stops_passed_on = self._stops_heeded = 0
        self._interrupter: socket.socket | None = None

    def __enter__(self) -> "Instance":
        home = self._home
        with ExitStack() as stack:
            database = self.database = open_home(home, clock=self._clock, timeout=_STARTING_TIMEOUT)
            stack.callback(database.close)
            if database.needs_leases:
                home.make_state()
            lock_name, lock = self._take_lock(database)
            stack.callback(os.close, lock)
            space.keep_reserve(database)
            keeper = stack.enter_context(_killing_leftovers(database.instance_folder, self.name, lock_name))
            listener = database.listen(lock_name)
            stack.callback(listener.close)
            secrets = own_secrets(database, home)
            engines = Engines(database, home, self.name, self._monotonic, secrets, lock)
            stack.callback(engines.close)
            offers = engines.offers(outlive=self.has_successor)
            self.member = Membership(database, self.name, self._groups, home.settings, offers, lock_name)
            self.member.record.flags = json.encode(home.flags).decode()
            self.clock_watch = ClockWatch(database, self.wake)
            self.clock_watch.look()  # joining ends a dead instance's runs, which takes the right time
            self.member.join(lambda: bool(self._asked_to_stop), self._replaces)
            stack.callback(self._leave)
            stack.callback(engines.close)  # before its runs count as lost
            zone.follow_setting(database, home)
            _shorten_timeouts(database.timeouts, self.member.record.lease or inf)
            pool = Pool(
                home.path,
                kill_grace=durations.seconds(home.settings.kill_grace),
                preload=home.settings.preload,
                clock=self._monotonic,
                keep_open=[lock],
                environment={**self._environment, KEEPER_VARIABLE: keeper},
                secrets=secrets,
            )
            stack.callback(pool.close)
            pool.withhold(
                secret_variables.of_settings(home.settings) | secret_variables.of_database(home.database)
            )
            pool.on_heartbeat = lambda: presence.beat(
                database.instance_folder, lock_name, is_failing=self.dispatcher.is_failing
            )
            steps = PoolAndEngines(pool, engines)
            self.dispatcher = Dispatcher(database, steps, self.member, listener, self._monotonic, home.path)
            self.dispatcher.output_writer.on_done = self.wake
            stack.callback(self.dispatcher.output_writer.close)
            duties = [deadlines.duty(database, wall_clock.zone(home.settings.timezone))]
            duties.append(self.clock_watch.duty())
            duties.append(files.duty(database, home.path, self.member.record.targets, self.wake))
            if database.needs_leases:
                duties.append(files.forgetting(database, home))
                duties.append(Duty("Closing spare connections", _SPARE_SECONDS, database.close_spare))
            if self.follows_workstations:
                following = Following(database, home, self.name, self.wake)
                stack.callback(following.close)
                duties += following.duties()
            if home.delivers:
                self.outbox = Outbox(database, home)
                stack.callback(self.outbox.close)
                duties += self.outbox.duties()
            self.watching = Watching(duties)
            self.dispatcher.on_revision = self._on_revision
            interrupts, self._interrupter = map(stack.enter_context, socket.socketpair())
            self.dispatcher.wake_on(interrupts.fileno(), lambda: interrupts.recv(100))
            self._stack = stack.pop_all()
        processes = self.member.record.work_processes
        log.info("Instance %s is running with %d work processes on %s.", self.name, processes, database.label)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def note_home(self) -> None:
        linked_home.note_served(self.database.instance_folder, self.member.record.lock_name, self._home)

    def _take_lock(self, database: Database) -> tuple[str, int]:
        folder = database.instance_folder
        if self._replaces:
            return presence.hold_another(folder, self.name)
        if (lock := presence.hold(folder, self.name, 0)) is None:
            with database.transaction("read") as tx:
                holder = next((each for each in instances.every(tx) if each.name == self.name), None)
            lock = presence.hold(folder, self.name, lock_seconds(holder))
        if lock is None:
            raise Refused(f"Instance '{self.name}' is running already. For a second one, give it a --name.")
        return self.name, lock

    def _on_revision(self) -> None:
        self.watching.wake()
        if self.member.record.reload_asked:
            self.on_reload()

    def _decline_reload(self) -> None:
        with self.database.transaction("write") as tx:
            instances.set_reload_failure(tx, self.member.record, "It was not started by `nightrun serve`.")

    @property
    def _asked_to_stop(self) -> int:
        """A signal to all processes of a service reaches a successor in both ways, and must not kill its runs."""
        return max(self._own_stops, self._stops_passed_on)

    def stop(self) -> None:
        """The first time: take no new runs. The second: kill the active ones. Safe in a signal handler or thread."""
        self._own_stops += 1
        self.wake()

    def stop_with_service(self) -> None:
        """As `stop`, for a signal that the service's first process has passed on."""
        self._stops_passed_on += 1
        self.wake()

    def wake(self) -> None:
        """Have the dispatcher take a turn. A commit wakes only the other instances."""
        if self._interrupter:
            with suppress(OSError):  # it has stopped already
                self._interrupter.send(b".")

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        """Work until it was stopped and has no active run, or until the condition holds."""
        with self.watching:
            self.turn_until(until)

    def turn_until(self, until: Callable[[], bool]) -> None:
        """As `run`, but it leaves the duties to others."""
        dispatcher = self.dispatcher
        while not until():
            if self._asked_to_stop > self._stops_heeded:
                self._heed_stop()
                if self.member.has_predecessors and not dispatcher.is_failing:
                    dispatcher.turn()  # it takes over the runs that they have passed on, and ends the passing
            if self._stops_heeded and not dispatcher.active:
                return
            if self._stops_heeded > 1 and dispatcher.waits_only_for_database:
                return  # whoever comes next ends its runs as lost
            dispatcher.turn()

    def _heed_stop(self) -> None:
        self._stops_heeded, self.member.stopping = self._asked_to_stop, True
        self.dispatcher.reread()
        if self._stops_heeded > 1:
            log.warning("Killing the active runs.")
            self.dispatcher.kill_all(f"Killed because instance '{self.name}' was told twice to stop.")
        elif self.dispatcher.active:
            log.info(
                "Stopping once %d active runs have ended. A second signal kills them.", self.dispatcher.active
            )

    def _leave(self) -> None:
        with suppress(Unavailable):  # whoever comes next finds this instance dead
            self.member.leave()
        log.info("Instance %s has stopped.", self.member.record.name)


def machine_name() -> str:
    return "-".join(re.findall(r"[A-Za-z0-9_]+", socket.gethostname().partition(".")[0])) or "local"


@contextmanager
def _killing_leftovers(folder: Path, name: str, own_lock: str) -> Iterator[str]:
    """Kill what an earlier life left, if its keeper was killed with it. Gives the value of the keeper's variable."""

    def keeper_of(lock_name: str) -> str:
        status = os.stat(folder / f"{lock_name}.lock")
        return f"{status.st_dev}-{status.st_ino}"  # no instance that lives has the same lock

    for lock_name in (name, *presence.lock_names(folder, name)):
        sign = presence.sign_of_life(folder, lock_name)
        if sign.exists() and (lock_name == own_lock or not presence.is_held(folder, lock_name)):
            kill_unkept(keeper_of(lock_name))
    presence.beat(folder, own_lock)
    try:
        yield keeper_of(own_lock)
    finally:
        with suppress(OSError):
            presence.sign_of_life(folder, own_lock).unlink()


def _shorten_timeouts(timeouts: Timeouts, lease: float) -> None:
    """Short waits keep the dispatcher answering to signals and renewing its lease. It tries again anyway."""
    timeouts.lock = min(lease / 8, 2)
    timeouts.idle_transaction = min(lease / 4, 5)
    timeouts.answer = lease / 4
    timeouts.confirms_commits = False  # it rereads what it owns


@contextmanager
def stopped_by_signals(stop: Callable[[], None]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = [signal.signal(number, lambda *_: stop()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
