"""The turn: in one transaction, record what ended, advance what that woke, and claim what can start."""

import logging
import time
from collections.abc import Callable
from functools import partial
from math import inf

from nightrun.instance.backlog import Backlog
from nightrun.instance.membership import Membership, NameTaken
from nightrun.instance.pool import Pool
from nightrun.lifecycle import claim
from nightrun.lifecycle.advance import BATCH, advance
from nightrun.lifecycle.singly import advance_singly
from nightrun.model.errors import Unavailable
from nightrun.model.messages import Assignment
from nightrun.model.run import Reason
from nightrun.model.state import RunState
from nightrun.store import edges, queue, runs, system
from nightrun.store.database import Database
from nightrun.store.transaction import Listener, Transaction

log = logging.getLogger("nightrun")

POLL_SECONDS = 1.0
_PASSES = 8  # of `advance` in one turn, so that a long cascade does not keep results waiting
_RETRY_SECONDS = 0.2
_GATHER_SECONDS = 0.003
_AFTER_START_SECONDS = 0.01  # a busy instance has its next turn before then anyway


class Dispatcher:
    def __init__(self, database: Database, pool: Pool, member: Membership, listener: Listener) -> None:
        self._database, self._pool, self._member = database, pool, member
        self._backlog = Backlog(database)
        self._revision = -1  # the system's, as last seen; -1 has everything reread
        self._look_at = 0.0  # on the monotonic clock: when a turn is due even if nothing is reported
        self._drains: dict[int, Callable[[], object]] = {}
        self._outage: str | None = None
        self._killing: str | None = None
        self._just_started: set[int] = set()
        self._turn_seconds = self._gather_until = 0.0
        self._woke_runs = False  # in the last turn, which the next is likely to resemble
        self._listener = listener
        self.on_revision: Callable[[], object] = lambda: None
        self.wake_on(listener.fileno(), listener.drain)
        pool.live_until(member.lease.until)

    @property
    def active(self) -> int:
        return len(self._backlog.held)

    @property
    def waits_only_for_database(self) -> bool:
        return bool(self._outage) and not self._backlog.is_working

    def wake_on(self, descriptor: int, drain: Callable[[], object]) -> None:
        self._drains[descriptor] = drain
        self._pool.watch(descriptor)

    def reread(self) -> None:
        self._revision, self._look_at = -1, 0.0

    def kill_all(self, message: str) -> None:
        self._killing = message
        for number in self._backlog.held:
            self._pool.stop(number, Reason.KILLED, message)

    def turn(self) -> None:
        """Sleep until there is something to do, and do it."""
        backlog, lease = self._backlog, self._member.lease
        if backlog.is_full:
            time.sleep(_RETRY_SECONDS)  # unread, the pipes fill up and make the runs wait
        else:
            self._poll(min(self._look_at, lease.due))
            # Steps that end within the time of a turn are cheaper to wait for than to give a turn of their own.
            while (
                0 < len(backlog.reports) < self._database.worth_a_turn
                and backlog.reports[0].cpu_seconds < self._turn_seconds
                and time.monotonic() < self._gather_until
                and any(map(backlog.is_working_on, self._just_started))
            ):
                self._poll(self._gather_until)
        try:
            if time.monotonic() >= lease.due:
                self._renew_lease()
            backlog.store_long_output()
            if backlog.reports or backlog.pulses or (time.monotonic() >= self._look_at and self._has_work()):
                self._work()
            elif backlog.pieces:
                backlog.store_output()
        except NameTaken:
            raise
        except Exception as error:
            # The commit may have gone through, so what this instance owns is read again.
            self._revision, self._look_at = -1, time.monotonic() + _RETRY_SECONDS
            if self._outage != str(error):
                unforeseen = not isinstance(error, Unavailable)
                log.warning(
                    "%s. Work waits, and goes on by itself.", str(error).rstrip("."), exc_info=unforeseen
                )
            self._outage = str(error)

    def _poll(self, until: float) -> None:
        polled = self._pool.poll(max(until - time.monotonic(), 0))
        self._backlog.add(polled)
        for descriptor in polled.woken:
            self._drains[descriptor]()
            self._look_at = 0.0

    def _renew_lease(self) -> None:
        lease = self._member.lease
        held = lease.holds
        lease.renew()
        self._pool.live_until(lease.until)
        if not (held and lease.holds):
            self.reread()

    def _has_work(self) -> bool:
        """While it can start nothing, a wake-up need not take the write lock from those who submit."""
        if (self._pool.idle and self._member.takes_runs) or self._member.is_due:
            return True
        with self._database.transaction("read") as tx:
            revision, wake_at = queue.glance(tx)
        self._plan_look(tx.now, wake_at)
        if tx.now >= self._member.switch_at:
            return True
        return revision != self._revision or (wake_at is not None and wake_at <= tx.now)

    def _work(self) -> None:
        try:
            self._transact(singly=False)
        except (Unavailable, NameTaken):
            raise
        except Exception:
            self._transact(singly=True)
        self._listener.mend()
        if self._outage:
            log.info("Work goes on.")
            self._outage = None

    def _transact(self, *, singly: bool) -> None:
        backlog, member = self._backlog, self._member
        owned, began = None, time.monotonic()
        loan = self._database.transaction("write")
        self._read_ahead(loan.tx)
        with loan as tx:
            starting = backlog.record(tx, singly)
            if starting:
                tx.read_ahead(partial(backlog.positions, tx, starting))
            elif not tx.wake:
                tx.send_ahead()
            member.keep_up(tx)
            idle = backlog.idle_processes(member.record.work_processes, starting)
            revision, wake_at = self._advance(tx, singly, len(idle))
            woke_earlier, tx.wake = tx.wake, False
            if revision != self._revision:
                is_member = member.refresh(tx, may_rejoin=not backlog.is_working)
                owned = runs.in_process(tx, member.record.name) if is_member else []
                starting = [run for run in owned if not backlog.is_working_on(run.id)]
                revision = revision if is_member else -1
                idle = backlog.idle_processes(member.record.work_processes, starting)
            if idle and member.takes_runs and member.lease.holds:
                starting += claim.claim(tx, member.record, idle, member.restricted)
            starts = [(run, claim.assignment(tx, run)) for run in starting]
            positions = backlog.positions(tx, starting)
            if tx.wake:
                # Starts have woken runs or set their timeouts since the glance, and no instance rings itself.
                wake_at = min(wake_at or inf, tx.now + _AFTER_START_SECONDS)
            tx.wake = (woke_earlier or tx.wake) and member.has_peers
        self._revision = revision
        self._plan_look(tx.now, wake_at)
        self._hand_out(starts, positions, owned)
        now = time.monotonic()
        self._turn_seconds = min(now - began, _GATHER_SECONDS)
        self._gather_until = now + self._turn_seconds

    def _hand_out(
        self,
        starts: list[tuple[RunState, Assignment]],
        positions: dict[int, dict[str, int]],
        owned: list[RunState] | None,
    ) -> None:
        """Bring the pool in line with what was committed. `owned` is given if the turn has reread everything."""
        backlog, member, pool = self._backlog, self._member, self._pool
        self._just_started = {run.id for run, _ in starts}
        for number in backlog.settle() - self._just_started:
            pool.release(number)
        if owned is not None:
            pool.withhold(member.secret_variables)
            # What it owns it must start, even if the pool is to shrink.
            pool.resize(max(member.record.work_processes, len(backlog.held) + len(starts)))
        for run, assignment in starts:
            pool.start(assignment)
            backlog.hold(run, positions.get(run.id, {}))
        if owned is not None:
            pool.resize(member.record.work_processes)
            self._stop_unwanted(owned)
            self.on_revision()
        if self._killing:
            self.kill_all(self._killing)

    def _read_ahead(self, tx: Transaction) -> None:
        """What the turn will ask before its first write can go out with its beginning."""
        backlog, instance = self._backlog, self._member.record
        reported = [report.run for report in backlog.reports]
        tx.read_ahead(partial(runs.load, tx, reported))
        if reported and self._woke_runs:
            tx.read_ahead(partial(edges.leaving, tx, reported))
            tx.read_ahead(partial(edges.successors, tx, reported))
        else:
            tx.read_ahead(partial(queue.glance, tx))
            tx.read_ahead(partial(claim.candidates, tx, instance, self._pool.idle + len(backlog.reports)))

    def _advance(self, tx: Transaction, singly: bool, idle: int) -> tuple[int, float | None]:
        """Give the revision and the next time to wake a run, as they stand afterwards."""
        woken = partial(queue.woken, tx, BATCH)
        candidates = partial(claim.candidates, tx, self._member.record, idle)
        for read in (woken, partial(system.read, tx)) if tx.wake and self._woke_runs else (candidates,):
            tx.read_ahead(read)
        revision, wake_at = queue.glance(tx)
        self._woke_runs = wake_at is not None and wake_at <= tx.now
        for _ in range(_PASSES):
            if wake_at is None or wake_at > tx.now:
                break
            (advance_singly if singly else advance)(tx, woken())
            tx.read_ahead(candidates)
            revision, wake_at = queue.glance(tx)
        return revision, wake_at

    def _stop_unwanted(self, owned: list[RunState]) -> None:
        by_number = {run.id: run for run in owned}
        for number, held in self._backlog.held.items():
            run = by_number.get(number)
            if run and run.stop:
                self._pool.stop(number, Reason(run.stop), run.message or "")
            elif number not in self._just_started and (run is None or run.claim != held.claim):
                self._pool.stop(number, Reason.LOST, "The run was taken from this instance.")

    def _plan_look(self, now: float, wake_at: float | None) -> None:
        seconds = POLL_SECONDS if wake_at is None else min(POLL_SECONDS, wake_at - now)
        seconds = min(seconds, self._member.switch_at - now)
        if interval := self._member.record.scheduler_interval:
            seconds = min(seconds, interval - now % interval)
        self._look_at = time.monotonic() + seconds
