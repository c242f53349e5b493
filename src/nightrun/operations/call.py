"""Who asks for an operation, and of which system."""

import os
import pwd
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from nightrun.home import Home, find_home
from nightrun.model.step import Secret
from nightrun.model.user import Actor
from nightrun.secrets import step_secrets
from nightrun.store.administration import system
from nightrun.store.database import Database
from nightrun.store.opening import TIMEOUT, open_database, open_home
from nightrun.store.transaction import Transaction
from nightrun.timing import wall_clock


class Parent(NamedTuple):
    """The run whose program is asking, with what its children get from its job."""

    run: int
    env: dict[str, str | Secret]
    python: str | None


class OnEngine(NamedTuple):
    """The run whose program is asking from an engine, with what keeps all that it submits there."""

    run: int
    keys: dict[str, Any]  # of a job
    python: str | None


class Call:
    """Who asks, and of which system. Operations take it as their first argument.

    Without an `actor` it is the local caller, who is admin: they can write the database anyway.
    """

    def __init__(
        self,
        database: Database,
        home: Home | None,
        user: str | None = None,
        *,
        actor: Actor | None = None,
        cache: dict[object, Any] | None = None,
    ) -> None:
        self.database = database
        self.home = home
        self.remote = actor is not None
        self.actor = actor or Actor(user or _login_name(), "admin")
        self.user = self.actor.name
        self.parent: Parent | None = None
        self.on_engine: OnEngine | None = None
        self.code: str | None = None  # for the work that a program submits
        self.masked: list[Secret] = []  # in the output of submitted work, which does not get them
        self.cache = {} if cache is None else cache  # what is worth keeping from one operation to the next

    @cached_property
    def zone(self) -> ZoneInfo:
        """The system's time zone. Read it before a transaction, not in one."""
        if self.home:
            return wall_clock.zone(self.home.settings.timezone)
        with self.read() as tx:
            return wall_clock.zone(system.read(tx).timezone)

    def read(self) -> AbstractContextManager[Transaction]:
        return self.database.transaction("read", self.user, None, self.actor.jobs)

    def append(self, reason: str | None = None) -> AbstractContextManager[Transaction]:
        """For a change that alters no run's status and raises no event."""
        return self.database.transaction("append", self.user, reason, self.actor.jobs)

    def write(self, reason: str | None = None) -> AbstractContextManager[Transaction]:
        return self.database.transaction("write", self.user, reason, self.actor.jobs)


def open_call(where: str | os.PathLike[str] | None, timeout: float = TIMEOUT) -> Call:
    """`timeout` is how many seconds it waits for a database that is locked or away."""
    masked = step_secrets.sources()
    if isinstance(where, str) and "://" in where:
        # Only a home makes a database: no instance would look at one that a mistyped address had made.
        call = Call(open_database(where, timeout=timeout, must_exist=True), None)
    else:
        home = find_home(None if where is None else os.fspath(where))
        call = Call(open_home(home, timeout=timeout), home)
    call.masked = masked
    return call


def _login_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # as in a container that runs under a bare number
        return f"uid{os.geteuid()}"
