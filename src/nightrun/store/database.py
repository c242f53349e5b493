"""An open database: a pool of connections for transactions, for any thread, and across forks."""

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType
from typing import TypeVar

from nightrun.model.errors import Unavailable
from nightrun.model.state import InstanceRecord
from nightrun.store.administration import presence
from nightrun.store.loaded_runs import LoadedRuns
from nightrun.store.repeating import repeated, this_thread
from nightrun.store.steady_clock import SteadyClock
from nightrun.store.transaction import SYSTEM_USER, Listener, Mode, Query, Timeouts, Transaction

T = TypeVar("T")
Clock = Callable[[], float]
FirstQueries = Callable[[Transaction], Sequence[Query]]  # they cost no round trip of their own


class Database(ABC):
    label: str  # what messages call it: never holds a password
    instance_folder: Path  # where the instances on this machine keep their locks
    secrets: Sequence[str] = ()  # what must be masked in the output of runs
    needs_leases = False  # whether instances can be on other machines
    worth_a_turn: int  # so many results are better stored at once than kept waiting for others

    def __init__(self, clock: Clock | None, timeout: float) -> None:
        self.clock, self.steady = clock, SteadyClock(clock)
        self.timeouts = Timeouts(lock=timeout, answer=timeout * 2)
        self._pool: list[PooledConnection] = []
        self._definitions: dict[int, object] = {}
        with _growing:
            _databases.add(self)

    @abstractmethod
    def connection(self) -> Transaction: ...

    @abstractmethod
    def listen(self, instance: str) -> Listener: ...

    @abstractmethod
    def sees_lock_of(self, instance: InstanceRecord) -> bool:
        """Whether the lock file of that name here is the one that the instance took."""

    def has_died(self, instance: InstanceRecord) -> bool:
        """Whether it is certain that the instance and the processes of its runs are gone."""
        return self.sees_lock_of(instance) and not presence.is_held(self.instance_folder, instance.lock_name)

    def is_alive(self, instance: InstanceRecord, now: float) -> bool:
        """As far as one look can tell. Clocks can jump, so this is no ground for ending its runs."""
        if self.sees_lock_of(instance):
            return presence.is_held(self.instance_folder, instance.lock_name)
        return now - instance.renewed < (instance.lease or 0)

    def answers(self, instance: InstanceRecord) -> bool:
        """False if it is on this machine, and it or its keeper is frozen."""
        is_here = self.sees_lock_of(instance)
        return not is_here or presence.has_heartbeat(self.instance_folder, instance.lock_name)

    def living(self, instances: list[InstanceRecord], now: float) -> list[InstanceRecord]:
        return [instance for instance in instances if self.is_alive(instance, now)]

    def transaction(
        self,
        mode: Mode,
        user: str = SYSTEM_USER,
        reason: str | None = None,
        jobs: Sequence[str] = (),
        *,
        first: FirstQueries | None = None,
    ) -> "PooledConnection":
        """Use in a `with` statement: it commits at the end, or rolls back on any error."""
        for pooled in self._pool:
            if pooled.taken.acquire(blocking=False):
                break
        else:
            pooled = PooledConnection(self.connection(), self.label, self.clock, self.steady)
            pooled.tx.definitions = self._definitions
            pooled.taken.acquire()
            with _growing:
                self._pool.append(pooled)
        pooled.first = first
        pooled.tx.mode, pooled.tx.user, pooled.tx.reason, pooled.tx.jobs = mode, user, reason, jobs
        return pooled

    def repeated(self, act: Callable[[], T]) -> T:
        """In a step, `act` is repeated if an outage cuts it short. Anywhere else it is tried once."""
        return repeated(act, self.timeouts.is_wanted)

    def close_spare(self) -> None:
        """Close the connections that only a busy moment needed. They connect again when they are next used."""
        for pooled in self._pool[1:]:
            if pooled.taken.acquire(blocking=False):
                try:
                    pooled.tx.close()
                finally:
                    pooled.taken.release()

    def close(self) -> None:
        for pooled in self._pool:
            with pooled.taken:
                pooled.tx.close()


class PooledConnection:
    def __init__(self, tx: Transaction, label: str, clock: Clock | None, steady: SteadyClock) -> None:
        self.tx, self.label, self.clock, self.steady = tx, label, clock, steady
        self.taken = threading.Lock()
        self.first: FirstQueries | None = None

    def __enter__(self) -> Transaction:
        tx = self.tx
        tx.runs, tx.revisions, tx.more_writes_follow = LoadedRuns(), 0, False
        try:
            before = self.steady.uptime()
            now, tx.first_answers = tx.begin(self.first(tx) if self.first else ())
            self.steady.set_time(tx, self.clock() if self.clock else now, before)
        except BaseException as error:
            self._abandon(error)
            raise
        return tx

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error:
            self._abandon(error)
            return
        try:
            self.tx.store_runs()
            self.tx.commit()
        except BaseException as failure:
            self._abandon(failure)
            raise
        if self.tx.mode != "read":
            this_thread.commits += 1
        self._give_back()

    def _give_back(self) -> None:
        self.tx.runs.close()
        self.tx.answers = None
        self.taken.release()

    def _abandon(self, error: BaseException) -> None:
        try:
            self.tx.rollback()
        finally:
            self._give_back()
        if cause := self.tx.outage(error):
            failure = Unavailable(f"database {self.label}: {cause}")
            this_thread.harmless = failure if self.tx.can_be_repeated(error) else None
            raise failure from None


# A connection must not cross a fork: SQLite's file locks would not follow it, and two processes would
# talk on one socket. So a fork waits for the open transactions, and both sides connect anew.
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_growing = threading.Lock()
_held_for_fork: list[PooledConnection] = []


def _before_fork() -> None:
    _growing.acquire()
    for database in _databases:
        for pooled in database._pool:
            pooled.taken.acquire()
            _held_for_fork.append(pooled)
            pooled.tx.close()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().taken.release()
    _growing.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
