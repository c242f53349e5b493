"""The turn: in one transaction, record what ended, advance what that woke, and claim what can start."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path

from nightrun.instance.backlog import Backlog
from nightrun.instance.membership import Membership, NameTaken
from nightrun.instance.starts import Start, Starts
from nightrun.instance.step_runner import StepRunner
from nightrun.lifecycle import claim, engines
from nightrun.lifecycle.advance import advance_woken
from nightrun.lifecycle.batches import Batching, one_by_one, together
from nightrun.model.errors import UNFORESEEN, Unavailable
from nightrun.model.run import Reason
from nightrun.model.state import RunState, System
from nightrun.store.database import Clock, Database
from nightrun.store.transaction import Listener, Transaction
from nightrun.store.work import queue, runs

log = logging.getLogger("nightrun")

POLL_SECONDS = 1.0
_RETRY_SECONDS = 0.2
_GATHER_SECONDS = 0.003


class Dispatcher:
    def __init__(
        self,
        database: Database,
        pool: StepRunner,
        member: Membership,
        listener: Listener,
        monotonic: Clock,
        home: Path,
    ) -> None:
        self._database, self._pool, self._member, self._monotonic = database, pool, member, monotonic
        self._starts = Starts(home, member.engines)
        self._backlog = Backlog(database)
        self.output_writer = self._backlog.writer
        self._revision = -1  # the system's, as last seen; -1 has everything reread
        self._look_at = 0.0  # on the monotonic clock: when a turn is due even if nothing is reported
        self._drains: dict[int, Callable[[], object]] = {}
        self._outage: str | None = None
        self._killing: str | None = None
        self._just_started: set[int] = set()
        self._turn_seconds = self._gather_until = 0.0
        self._listener = listener
        self.on_revision: Callable[[], object] = lambda: None
        self.wake_on(listener.fileno(), listener.drain)
        pool.live_until(member.lease.until, {})

    @property
    def active(self) -> int:
        """The runs that need this instance. The others are on engines, where the next one finds them."""
        return self._backlog.needing_instance

    @property
    def is_failing(self) -> bool:
        return bool(self._outage)

    @property
    def waits_only_for_database(self) -> bool:
        return bool(self._outage) and self._backlog.all_have_ended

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
        for number, held in self._backlog.held.items():
            if not held.outlives:
                self._pool.stop(number, Reason.KILLED, message)

    def turn(self, longest_sleep: float = inf) -> None:
        """Sleep until there is something to do, and do it."""
        backlog, lease = self._backlog, self._member.lease
        if backlog.is_full:
            # Unread, the pipes fill up and make the runs wait.
            if not backlog.wait_for_writer(_RETRY_SECONDS) and self._outage:
                time.sleep(_RETRY_SECONDS)
        else:
            self._pool.leave_unread(backlog.too_fast)
            self._poll(min(self.seconds_to_look, lease.due - time.monotonic(), longest_sleep))
            # Steps that end within the time of a turn are cheaper to wait for than to give a turn of their own.
            while (
                0 < len(backlog.reports) < self._database.worth_a_turn
                and backlog.reports[0].cpu_seconds < self._turn_seconds
                and time.monotonic() < self._gather_until
                and any(map(backlog.is_working_on, self._just_started))
            ):
                self._poll(self._gather_until - time.monotonic())
        for number, message in backlog.take_refusals().items():
            self._pool.stop(number, Reason.ERROR, message)
        try:
            if time.monotonic() >= lease.due:
                self._renew_lease()
            backlog.store_long_output()
            if backlog.has_news or (self.seconds_to_look <= 0 and self._has_work()):
                self._work()
            elif backlog.has_short_output:
                backlog.store_short_output()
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
                self._stop_unwanted(runs.in_process(tx, self._member.stored_name(tx)))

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
        ends = {number: lease.until_for(each.started) for number, each in self._backlog.held.items()}
        self._pool.live_until(lease.until, {number: end for number, end in ends.items() if end > lease.until})
        if not (held and lease.holds):
            self.reread()

    def _has_work(self) -> bool:
        """While it can start nothing, a wake-up need not take the write lock from those who submit."""
        member = self._member
        if ((self._pool.idle or member.engines) and member.takes_runs) or member.is_due:
            return True
        with self._database.transaction("read") as tx:
            revision, wake_at = queue.revision_and_next_wake(tx)
        self._plan_look(tx.now, wake_at)
        return revision != self._revision or min(wake_at, self._member.switch_at) <= tx.now

    def _work(self) -> None:
        began = time.monotonic()
        try:
            self._transact(together)
        except (Unavailable, NameTaken):
            raise
        except Exception as error:
            if not self._outage:
                log.error("A turn failed, and is repeated run by run. %s", UNFORESEEN, exc_info=error)
            self._revision = -1  # what it has read may not have been committed
            self._transact(one_by_one)
        now = time.monotonic()
        self._turn_seconds = min(now - began, _GATHER_SECONDS)
        self._gather_until = now + self._turn_seconds
        self._listener.mend()
        if self._outage:
            log.info("Work goes on.")
            self._outage = None

    def _transact(self, batching: Batching) -> None:
        backlog, member = self._backlog, self._member
        room = self._pool.idle + len(backlog.reports) if member.takes_runs else 0
        opening = queue.Opening(backlog.concerned, member.record.targets, room)
        with self._database.transaction("write", first=opening.queries) as tx:
            state = opening.load(tx)
            going_on = backlog.record(tx, batching)
            member.keep_up(tx)
            advance_woken(tx, state, batching)
            owned = self._reread_if_revised(tx, state)
            if owned is not None:
                going_on = [run for run in owned if not backlog.is_working_on(run.id)]
            if member.is_replaced and (going_on or backlog.reports):
                going_on = member.pass_on(tx, going_on)
            starts = self._claim(tx, going_on, batching)
            wake_at = queue.next_wake(tx)
        self._plan_look(tx.now, wake_at)
        self._hand_out(starts, owned)

    def _reread_if_revised(self, tx: Transaction, state: System) -> list[RunState] | None:
        """The runs that this instance owns, if anything may have changed that it keeps in memory."""
        revision = state.revision + tx.revisions
        if revision == self._revision:
            return None
        is_member = self._member.refresh(tx, may_rejoin=not self._backlog.is_working)
        self._revision = revision if is_member else -1
        return self._member.own_runs(tx) if is_member else []

    def _claim(self, tx: Transaction, going_on: Sequence[RunState], batching: Batching) -> list[Start]:
        """All steps that start: the next of the runs that go on, and those of runs from the queue."""
        member = self._member
        idle = self._backlog.idle_processes(member.record.work_processes, going_on, member.inherited)
        takes_runs = member.takes_runs and member.lease.holds
        chosen = claim.choose(tx, member.record, idle, member.restricted) if takes_runs and idle else []
        starts = batching(tx, self._starts.of, going_on)  # first, since they count against their engines
        if takes_runs and member.engines:
            chosen += engines.choose(tx, member.record, member.engines, member.restricted)
        return starts + batching(tx, self._starts.activate, chosen)

    def _hand_out(self, starts: list[Start], owned: list[RunState] | None) -> None:
        """Bring the pool in line with what was committed. `owned` is given if the turn has reread everything."""
        backlog, member, pool = self._backlog, self._member, self._pool
        self._just_started = {start.run.id for start in starts}
        for number in backlog.settle() - self._just_started:
            pool.release(number)
        if owned is not None:
            pool.withhold(member.secret_variables)
            pool.resize(member.record.work_processes)
        for start in starts:
            pool.start(start)
            backlog.hold(start)
        if owned is not None:
            self._stop_unwanted(owned)
            self.on_revision()
        if self._killing:
            self.kill_all(self._killing)

    def _stop_unwanted(self, owned: list[RunState]) -> None:
        by_number = {run.id: run for run in owned}
        for number, held in self._backlog.held.items():
            run = by_number.get(number)
            if run and run.stop:
                self._pool.stop(number, Reason(run.stop), run.message or "")
            elif number not in self._just_started and (run is None or run.claim != held.claim):
                self._pool.stop(number, Reason.LOST, "The run was taken from this instance.")

    def _plan_look(self, now: float, wake_at: float) -> None:
        seconds = max(min(POLL_SECONDS, wake_at - now, self._member.switch_at - now), 0)
        if interval := self._member.record.scheduler_interval:
            seconds = min(seconds, interval - now % interval)
        self._look_at = self._monotonic() + seconds
