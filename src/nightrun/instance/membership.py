"""This instance among the others: its record, the settings in force, and the peers that it watches."""

import logging
import os
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from math import inf

from msgspec import json

from nightrun.instance.lease import RENEWALS, Lease, Watch
from nightrun.lifecycle import engines, leases
from nightrun.lifecycle.modes import follow_timetable
from nightrun.model.engine import Offer
from nightrun.model.errors import Refused
from nightrun.model.settings import Settings
from nightrun.model.state import InstanceRecord, RunState
from nightrun.model.user import UserRecord
from nightrun.rules import capacity
from nightrun.secrets import secret_variables
from nightrun.store.administration import instances, presence, system, users
from nightrun.store.applied import catalog, modes
from nightrun.store.database import Database
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs
from nightrun.timing import durations, wall_clock

log = logging.getLogger("nightrun")

_WATCH_SECONDS = 1.0
_LOCK_SECONDS = 2.0
_ENDING_SECONDS = 35.0  # the containers' watchdog lets go before that


def lock_seconds(holder: InstanceRecord | None) -> float:
    """How long to wait for its lock. One that was killed holds it until its processes and containers are gone."""
    try:
        if holder and holder.host == socket.gethostname():
            os.kill(holder.pid, 0)
    except OSError as error:
        if isinstance(error, ProcessLookupError):
            return _ENDING_SECONDS
    return _LOCK_SECONDS


class NameTaken(Refused):
    def __init__(self, other: InstanceRecord) -> None:
        super().__init__(
            f"Instance '{other.name}' is running already, on {other.host}. For a second one, give it a --name."
        )


class Membership:
    """Whoever makes one holds the instance's lock on this machine."""

    def __init__(
        self,
        database: Database,
        name: str,
        groups: Sequence[str],
        settings: Settings,
        offers: Mapping[str, Offer] = {},
        lock_name: str | None = None,
    ) -> None:
        self.name = name  # its record has another while a successor has this one
        self.engines = offers
        self._database, self._settings = database, settings
        self._peers: list[InstanceRecord] = []
        self._watch_at = 0.0
        self.record = InstanceRecord(
            name, os.urandom(8).hex(), socket.gethostname(), os.getpid(), 0, 0, 0, groups=" ".join(groups)
        )
        self.record.engines = json.encode(offers).decode()
        self.record.lock_name = lock_name or name
        self._earlier_lock = presence.identity(database.instance_folder, self.record.lock_name)
        self.record.lock = presence.take_new_identity(database.instance_folder, self.record.lock_name)
        self.record.lease = durations.seconds(settings.lease) if database.needs_leases else None
        self._watch = Watch()
        self.lease = Lease(database, self.record, self._watch)
        self.stopping = False
        self.takes_runs = self.is_replaced = False
        self.inherited: set[int] = set()  # the numbers of the work processes that its predecessors still use
        self.restricted: dict[str, UserRecord] = {}  # kept here, so that a claim need not ask for them
        self.secret_variables: set[str] = set()
        self.switch_at = inf  # by the database's clock: when the timetable of modes has to be looked at

    @property
    def is_due(self) -> bool:
        """Whether `keep_up` has something to do."""
        return bool(self._peers) and time.monotonic() >= self._watch_at

    @property
    def has_predecessors(self) -> bool:
        return any(peer.gave_way_to(self.record) for peer in self._peers)

    @property
    def successor(self) -> InstanceRecord | None:
        return next((peer for peer in self._peers if peer.name == self.name and not peer.out_of_touch), None)

    def join(self, gives_up: Callable[[], bool] = lambda: False, replaces: str | None = None) -> None:
        """If an instance elsewhere has the name, only its lease can tell whether it lives.

        `replaces` is the token of the one that has started this as its successor.
        """
        began = time.monotonic()
        while (other := self._try_to_join(replaces)) and self._database.sees_lock_of(other):
            if time.monotonic() > began + lock_seconds(other):
                raise NameTaken(other)
            time.sleep(0.1)
        first = other
        if first:
            log.info(
                "Instance %s was last on %s. Waiting up to %s to see whether it still runs there.",
                *(first.name, first.host, durations.spell(first.lease or 0)),
            )
        while first and other:
            if (other.token, other.renewals) != (first.token, first.renewals):
                raise NameTaken(other)
            if gives_up():
                raise Refused(f"Instance '{other.name}' was stopped before its name was free.")
            self._watch.see([other], _WATCH_SECONDS * 2)
            time.sleep(min((other.lease or 0) / RENEWALS, _WATCH_SECONDS))
            other = self._try_to_join()

    def _try_to_join(self, replaces: str | None = None) -> InstanceRecord | None:
        """Join, or give the instance that has the name."""
        began = time.monotonic()
        with self._database.transaction("write") as tx:
            everyone = instances.every(tx)
            if replaces and all(other.token != replaces for other in everyone):
                raise Refused(
                    f"Its predecessor is not on {self._database.label}. To change databases, restart it."
                )
            for other in everyone:
                if other.name == self.name and not self._takes_name_of(tx, other, replaces):
                    return other
            leases.join(tx, self._database, self.record, self._settings.timezone)
            self.refresh(tx, may_rejoin=False)
        self.lease.grant(began)
        return None

    def _takes_name_of(self, tx: Transaction, other: InstanceRecord, replaces: str | None) -> bool:
        had_this_lock = (
            other.lock == self._earlier_lock if other.lease else other.lock_name == self.record.lock_name
        )
        if had_this_lock or self._database.has_died(other):
            leases.reap(tx, other)
        elif other.token == replaces:
            self.record.drained = other.drained
            leases.step_aside(tx, other)
        elif not leases.give_up_on(tx, other, self._watch.silence(other)):
            if not any(each.token == other.token and each.out_of_touch for each in instances.every(tx)):
                return False
            leases.step_aside(tx, other)
        return True

    def leave(self) -> None:
        with self._database.transaction("write") as tx:
            self.record.name = self.stored_name(tx)
            leases.leave(tx, self.record)

    def stored_name(self, tx: Transaction) -> str:
        """A successor may have changed it just now."""
        return next(
            (each for each in instances.every(tx) if each.token == self.record.token), self.record
        ).name

    def pass_on(self, tx: Transaction, going_on: list[RunState]) -> list[RunState]:
        """Further steps are for the new code, which must also learn of each work process that is free again."""
        system.revise(tx)
        # Read anew, since one that has begun to stop would leave without looking for them.
        self._peers = [other for other in instances.every(tx) if other.token != self.record.token]
        if not self.successor or self.successor.stopping:
            return going_on
        for run in going_on:
            run.instance = self.name
        return []

    def keep_up(self, tx: Transaction) -> None:
        """Follow the timetable of modes, and end the runs of peers that have died."""
        if tx.now >= self.switch_at:
            follow_timetable(tx, modes.plan(tx, wall_clock.zone(system.read(tx).timezone)))
        if self.is_due:
            self._watch_at = time.monotonic() + _WATCH_SECONDS
            for peer in instances.every(tx):
                if peer.token == self.record.token:
                    continue
                if has_died := self._database.has_died(peer):
                    leases.reap(tx, peer)
                if has_died or leases.give_up_on(tx, peer, self._watch.silence(peer)):
                    log.warning(
                        "Instance %s has died. Its active runs end as lost, unless they are on a cluster.",
                        peer.name,
                    )

    def own_runs(self, tx: Transaction) -> list[RunState]:
        """Those in process here, with the ones on its engines that another instance has left."""
        record, at_work = self.record, runs.in_process(tx)
        if self.engines and not (record.stopping or record.drained):
            joined = {each.name for each in (record, *self._peers) if not each.out_of_touch}
            engines.adopt(tx, at_work, record, self.engines, joined)
        earlier = {each.name for each in self._peers if each.gave_way_to(record)}
        self.inherited = {run.process for run in at_work if run.process and run.instance in earlier}
        return [run for run in at_work if run.instance == record.name]

    def refresh(self, tx: Transaction, *, may_rejoin: bool) -> bool:
        """Read what has changed. False if the others have given this instance up, and it cannot rejoin yet."""
        everyone = instances.every(tx)
        self._peers = [other for other in everyone if other.token != self.record.token]
        stored = next((other for other in everyone if other.token == self.record.token), None)
        if stored is None:
            self.takes_runs = False
            if not may_rejoin:
                return False
            for other in everyone:
                if other.name == self.record.name:
                    raise NameTaken(other)
            log.warning("The other instances took this one for dead. It joins them again.")
            leases.join(tx, self._database, self.record, self._settings.timezone)
        else:
            self._follow_name(tx, stored)
        state, record = system.read(tx), self.record
        plan = modes.plan(tx, wall_clock.zone(state.timezone))
        switch, self.switch_at = plan.in_force(record.targets, tx.now), plan.next_look(tx.now)
        record.mode = switch.mode if switch else None
        settings = capacity.in_force(
            self._settings, state.settings, plan.modes[switch.mode] if switch else None
        )
        record.work_processes, record.reserved_for_a = settings.work_processes, settings.reserved_for_a
        record.scheduler_interval = durations.interval_seconds(settings.scheduler_interval)
        record.stopping, record.drained = self.stopping or self.is_replaced, (stored or record).drained
        if not stored or instances.changing(record) != instances.changing(stored):
            instances.update(tx, record)
        self.restricted = users.restricted(tx)
        self.secret_variables = catalog.secret_variables(tx) | secret_variables.of_sources(self._settings)
        self.takes_runs = not (state.paused or record.stopping or record.drained)
        return True

    def _follow_name(self, tx: Transaction, stored: InstanceRecord) -> None:
        """It takes its name back if the successor is gone, since it would else be hours until anything starts."""
        self.record.name, self.record.reload_asked = stored.name, stored.reload_asked
        if (
            stored.name != self.name
            and not self.stopping
            and all(each.name != self.name for each in self._peers)
        ):
            leases.rename(tx, stored, self.name, runs.in_process(tx, stored.name))
            self.record.name = self.name
        self.is_replaced = self.record.name != self.name
