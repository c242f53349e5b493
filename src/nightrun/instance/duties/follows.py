"""The duties behind `follows`: bring each workstation's events here, and commit them there."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from nightrun.client.workstations import WorkstationConnection
from nightrun.home import Home
from nightrun.instance.duties.watching import DORMANT, Duty
from nightrun.lifecycle import follows
from nightrun.model.errors import NightrunError, Unavailable
from nightrun.model.follows.messages import MOST_WAITS
from nightrun.model.follows.sap_options import LOCAL
from nightrun.operations.workstations import workstation_of
from nightrun.store.database import Database
from nightrun.store.triggers import followers, watches
from nightrun.store.triggers.watches import FILES, Watch

if TYPE_CHECKING:
    from nightrun.client.local import Client

log = logging.getLogger("nightrun")

_INTERVAL = 0.5
_POLL = 1.0  # short, because a job that is applied meanwhile is in the next request only
_BETWEEN_POLLS = 0.02
_COMMITS = 1000
_TELL_SECONDS = 600  # a position that is told late only has the other side keep more

Reach = Callable[[], AbstractContextManager["Client"]]


class Following:
    def __init__(self, database: Database, home: Home, instance: str, wake: Callable[[], None]) -> None:
        self._database, self._home, self._instance, self._wake = database, home, instance, wake
        self._told: dict[str, tuple[object, float]] = {}  # by workstation: which waits, and when
        self._links: list[WorkstationConnection] = []

    def duties(self) -> Iterator[Duty]:
        yield Duty("Following this system's events", _INTERVAL, self._look_here)
        for name in self._home.settings.workstations.keys() - {LOCAL}:
            yield from self._duties_for(name)

    def close(self) -> None:
        for link in self._links:
            link.close()

    def _duties_for(self, name: str) -> Iterator[Duty]:
        """Two, so that a token that may not commit still brings the events."""
        reading, writing = (WorkstationConnection(self._home, name, fail_fast=True) for _ in range(2))
        self._links += [reading, writing]
        yield Duty(f"Following {name}", _BETWEEN_POLLS, lambda: self._poll(name, reading), blocks=True)
        yield Duty(f"Committing on {name}", _INTERVAL, lambda: self._commit(name, writing), blocks=True)

    def _look_here(self) -> object:
        with self._database.transaction("read") as tx:
            names = watches.workstations(tx)
            unknown = names - {LOCAL, FILES, *self._home.settings.workstations}
            stranded = [watch for name in unknown for watch in watches.of_workstation(tx, name)]
        self._set_fault(
            [watch for watch in stranded if not watch.fault],
            f"Instance '{self._instance}' had no such workstation in its nightrun.toml when it started. "
            "Add it there, and restart the instance.",
        )
        return None if LOCAL in names and self._fetch(LOCAL, self._this_system, 0) else DORMANT

    @contextmanager
    def _this_system(self) -> Iterator["Client"]:
        from nightrun.client.local import Client
        from nightrun.operations.call import Call

        yield Client(Call(self._database, self._home))

    def _poll(self, name: str, link: WorkstationConnection) -> object:
        try:
            return None if self._fetch(name, link.client, _POLL) else DORMANT
        except Exception:
            time.sleep(_INTERVAL)
            raise

    def _fetch(self, name: str, reach: Reach, timeout: float) -> bool:
        """False if nothing follows that workstation."""
        with self._database.transaction("read") as tx:
            watched, now = watches.of_workstation(tx, name), tx.now
        try:
            if unbegun := [watch for watch in watched if watch.since is None]:
                self._begin(name, reach, unbegun)
                return True
            for first in range(0, len(watched), MOST_WAITS):
                self._ask(name, reach, watched[first : first + MOST_WAITS], timeout)
            if name != LOCAL:
                self._tell(name, reach, watched, now)
        except NightrunError as error:
            self._set_fault(watched, str(error))
            raise Unavailable(str(error)) from None
        return bool(watched)

    def _begin(self, name: str, reach: Reach, unbegun: Sequence[Watch]) -> None:
        with reach() as client:
            asked = self._now()
            theirs = client.event_mark().time.timestamp()
            answered = self._now()
        # Clocks that may be the same are taken to be. Otherwise the wait begins too early rather than too late.
        ahead = 0 if asked - 0.001 <= theirs <= answered + 0.001 else theirs - answered
        with self._database.transaction("write") as tx:
            follows.begin(tx, unbegun, ahead, workstation_of(self._home, name))

    def _tell(self, name: str, reach: Reach, watched: Sequence[Watch], now: float) -> None:
        """Have the workstation keep what these waits have yet to get, however long this system is away."""
        which = [(watch.awaits, watch.since, watch.last_time is None) for watch in watched]
        told, then = self._told.get(name, ([], now))
        if which == told and (not which or then <= now < then + _TELL_SECONDS):
            return
        with self._database.transaction("write") as tx:
            own = followers.own_name(tx, f"{self._instance[:64]}-{os.urandom(3).hex()}")
        with reach() as client:
            for part, first in enumerate(range(0, len(watched) or 1, MOST_WAITS)):
                waits = [follows.wait_of(watch) for watch in watched[first : first + MOST_WAITS]]
                client.keep_events(f"{own}-{name}{f'.{part}' if part else ''}", waits)
        self._told[name] = which, now

    def _ask(self, name: str, reach: Reach, watched: Sequence[Watch], timeout: float) -> None:
        is_faulty = any(watch.fault for watch in watched)
        with reach() as client:
            waits = [follows.wait_of(watch) for watch in watched]
            news = client.followed_events(waits, timeout=0 if is_faulty else timeout)
        if news:
            with self._database.transaction("write") as tx:
                for each in news:
                    follows.bring(tx, watched[each.wait], each, workstation_of(self._home, name))
            self._wake()
        for job in (watched[each.wait].job for each in news if each.gap):
            log.error("Job %s has missed raises, which %s deleted before they were fetched.", job, name)
        self._set_fault(watched, None)

    def _commit(self, name: str, link: WorkstationConnection) -> object:
        with self._database.transaction("read") as tx:
            owed = watches.owed_commits(tx, name, _COMMITS)
            if not (owed or name in watches.workstations(tx)):
                return DORMANT
        for event, numbers in owed.items():
            try:
                with link.client() as client:
                    client.commit_events(event, ids=numbers)
            except NightrunError as error:
                raise Unavailable(str(error)) from None
            with self._database.transaction("write") as tx:
                watches.settle_commits(tx, name, event, numbers)
        return None

    def _set_fault(self, watched: Sequence[Watch], fault: str | None) -> None:
        if changed := [watch for watch in watched if watch.fault != fault]:
            with self._database.transaction("write") as tx:
                for watch in changed:
                    watches.set_fault(tx, watch.job, fault)

    def _now(self) -> float:
        with self._database.transaction("read") as tx:
            return tx.now
