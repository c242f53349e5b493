"""The turn: in one transaction, record what ended, advance what that woke, and claim what can start."""

import logging
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from math import inf

from msgspec import Struct

from nightrun.instance.active_step import Timeout
from nightrun.instance.backlog import Backlog
from nightrun.instance.membership import Membership, NameTaken
from nightrun.instance.pool import Pool
from nightrun.instance.timeouts import Timeouts
from nightrun.lifecycle import claim
from nightrun.lifecycle.advance import BATCH, advance
from nightrun.lifecycle.singly import one_by_one
from nightrun.model.errors import UNFORESEEN, Unavailable
from nightrun.model.messages import Assignment
from nightrun.model.run import Reason
from nightrun.model.state import RunState
from nightrun.rules.process_kinds import process_kind
from nightrun.store import definitions, edges, queue, runs, system
from nightrun.store.database import Clock, Database
from nightrun.store.transaction import Listener, Transaction

log = logging.getLogger("nightrun")

POLL_SECONDS = 1.0
_PASSES = 8  # of `advance` in one turn, so that a long cascade does not keep results waiting
_RETRY_SECONDS = 0.2
_GATHER_SECONDS = 0.003
_AFTER_START_SECONDS = 0.01  # a busy instance has its next turn before then anyway


class _Start(Struct, gc=False):
    run: RunState
    assignment: Assignment
    kind: Hashable
    timeout: Timeout | None


class Dispatcher:
    def __init__(
        self, database: Database, pool: Pool, member: Membership, listener: Listener, monotonic: Clock
    ) -> None:
        self._database, self._pool, self._member, self._monotonic = database, pool, member, monotonic
        self._timeouts = Timeouts()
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

    @property
    def seconds_to_look(self) -> float:
        """Until it takes a turn even if nothing wakes it."""
        return self._look_at - self._monotonic()

    def wake_on(self, descriptor: int, drain: Callable[[], object]) -> None:
        self._drains[descriptor] = drain
        self._pool.watch(descriptor)

    def reread(self) -> None:
        self._revision, self._look_at = -1, 0.0

    def kill_all(self, message: str) -> None:
        self._killing = message
        for number in self._backlog.held:
            self._pool.stop(number, Reason.KILLED, message)

    def turn(self, longest_sleep: float = inf) -> None:
        """Sleep until there is something to do, and do it."""
        backlog, lease = self._backlog, self._member.lease
        if backlog.is_full:
            time.sleep(_RETRY_SECONDS)  # unread, the pipes fill up and make the runs wait
        else:
            self._poll(min(self.seconds_to_look, lease.due - time.monotonic(), longest_sleep))
            # Steps that end within the time of a turn are cheaper to wait for than to give a turn of their own.
            while (
                0 < len(backlog.reports) < self._database.worth_a_turn
                and backlog.reports[0].cpu_seconds < self._turn_seconds
                and time.monotonic() < self._gather_until
                and any(map(backlog.is_working_on, self._just_started))
            ):
                self._poll(self._gather_until - time.monotonic())
        if backlog.pieces:
            for number, message in backlog.refuse_what_would_fill_the_disk():
                self._pool.stop(number, Reason.ERROR, message)
        try:
            if time.monotonic() >= lease.due:
                self._renew_lease()
            backlog.store_long_output()
            if backlog.has_news or (self.seconds_to_look <= 0 and self._has_work()):
                self._work()
            elif backlog.pieces:
                backlog.store_output()
        except NameTaken:
            raise
        except Exception as error:
            # The commit may have gone through, so what this instance owns is read again.
            self._revision, self._look_at = -1, self._monotonic() + _RETRY_SECONDS
            if self._outage != str(error):
                unforeseen = not isinstance(error, Unavailable)
                log.warning(
                    "%s. Work waits, and goes on by itself.%s",
                    *(str(error).rstrip("."), f" {UNFORESEEN}" * unforeseen),
                    exc_info=unforeseen,
                )
            self._outage = str(error)
            self._carry_out_kills()

    def _carry_out_kills(self) -> None:
        """A database that takes no changes can often still be read."""
        if self._backlog.is_working:
            with suppress(Unavailable), self._database.transaction("read") as tx:
                self._stop_unwanted(runs.in_process(tx, self._member.record.name))

    def _poll(self, seconds: float) -> None:
        polled = self._pool.poll(max(seconds, 0))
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
        except Exception as error:
            if not self._outage:
                log.error("A turn failed, and is repeated run by run. %s", UNFORESEEN, exc_info=error)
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
            takes_runs = idle and member.takes_runs and member.lease.holds
            chosen = claim.choose(tx, member.record, idle, member.restricted) if takes_runs else []
            starts = (self._start_singly if singly else self._start)(tx, starting, chosen)
            positions = backlog.positions(tx, [start.run for start in starts])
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

    def _start(
        self, tx: Transaction, going_on: Sequence[RunState], chosen: Sequence[RunState]
    ) -> list[_Start]:
        claim.activate(tx, chosen)
        starts, kinds = [], {}
        for run in (*going_on, *chosen):
            if (alike := (run.definition, run.step, run.username)) not in kinds:
                definition = definitions.get(tx, run.definition)
                kinds[alike] = process_kind(definition, definition.job.all_steps[run.step], run.username)
            timeout = self._timeouts.of(tx, run) if run.expires or run.parent else None
            starts.append(_Start(run, claim.assignment(tx, run), kinds[alike], timeout))
        return starts

    def _start_singly(
        self, tx: Transaction, going_on: Sequence[RunState], chosen: Sequence[RunState]
    ) -> list[_Start]:
        alone: dict[int, tuple[list[RunState], list[RunState]]] = {run.id: ([run], []) for run in going_on}
        alone |= {run.id: ([], [run]) for run in chosen}
        return one_by_one(tx, list(alone), lambda number: self._start(tx, *alone[number]))

    def _hand_out(
        self,
        starts: list[_Start],
        positions: dict[int, dict[str, int]],
        owned: list[RunState] | None,
    ) -> None:
        """Bring the pool in line with what was committed. `owned` is given if the turn has reread everything."""
        backlog, member, pool = self._backlog, self._member, self._pool
        self._just_started = {start.run.id for start in starts}
        for number in backlog.settle() - self._just_started:
            pool.release(number)
        if owned is not None:
            pool.withhold(member.secret_variables)
            pool.resize(member.record.work_processes)
        for start in starts:
            written = positions.get(start.run.id, {})
            pool.start(start.assignment, start.kind, start.timeout, written.get("spool", 0))
            backlog.hold(start.run, written)
        if owned is not None:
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
            if singly:
                one_by_one(tx, [run.id for run in woken()], partial(_advance_one, tx))
            else:
                advance(tx, woken())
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
        self._look_at = self._monotonic() + seconds


def _advance_one(tx: Transaction, number: int) -> list[None]:
    advance(tx, runs.load(tx, [number]))
    return []
