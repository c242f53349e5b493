"""@operation: something that people ask for, written once for Python, the command line and HTTP."""

import os
import pwd
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache, cached_property, update_wrapper, wraps
from types import MethodType
from typing import (
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    overload,
)
from zoneinfo import ZoneInfo

from nightrun.home import Home, find_home
from nightrun.model.step import Secret
from nightrun.model.user import Actor, Role
from nightrun.operations.argument_types import ArgumentTypes
from nightrun.operations.secret_arguments import refuse_in_arguments
from nightrun.store import system
from nightrun.store.database import Database
from nightrun.store.opening import open_database, open_home
from nightrun.store.transaction import Transaction
from nightrun.timing import wall_clock

P = ParamSpec("P")
R = TypeVar("R")


class Parent(NamedTuple):
    """The run whose program is asking, with what its children get from its job."""

    run: int
    env: dict[str, str | Secret]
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


def open_call(where: str | os.PathLike[str] | None) -> Call:
    if isinstance(where, str) and "://" in where:
        # Only a home makes a database: no instance would look at one that a mistyped address had made.
        return Call(open_database(where, must_exist=True), None)
    home = find_home(None if where is None else os.fspath(where))
    return Call(open_home(home), home)


_argument_types = cache(ArgumentTypes)  # made at the first call, so that a command starts quickly


def check_arguments(
    call: Call | None,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    stores: bool,
) -> dict[str, Any]:
    """The arguments by name, as plain values. There is no `call` if they go to a server."""
    given = _argument_types(function).check(args, kwargs)
    if stores:
        refuse_in_arguments(call, function.__name__, given)
    return given


def checked(
    function: Callable[Concatenate[Call, P], R], *, stores: bool = True
) -> Callable[Concatenate[Call, P], R]:
    """The function behind the check of its arguments, by whichever way it is called."""
    perform: Callable[..., R] = function

    @wraps(function)
    def check_and_perform(call: Call, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return perform(call, **check_arguments(call, function, args, kwargs, stores))

    return check_and_perform


class Performer(Protocol):
    def _perform(self, operation: "Operation[P, R]", /, *args: P.args, **kwargs: P.kwargs) -> R: ...


class Operation(Generic[P, R]):
    """Called with a Call, it is the plain function. As an attribute of a client, it is that client's method."""

    def __init__(self, function: Callable[Concatenate[Call, P], R], role: Role, local: bool = False) -> None:
        self.name = function.__name__
        self.role = role
        self.local = local
        self.changes = "reason" in (function.__kwdefaults__ or {})
        self.function, self.unchecked = checked(function, stores=self.changes), function
        update_wrapper(self, function)

        def method(client: Performer, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return client._perform(self, *args, **kwargs)

        self._method = update_wrapper(method, function)

    def __call__(self, call: Call, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(call, *args, **kwargs)

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: Performer, owner: type) -> Callable[P, R]: ...
    def __get__(self, client: Performer | None, owner: type) -> object:
        return self if client is None else MethodType(self._method, client)


def operation(
    role: Role, *, local: bool = False
) -> Callable[[Callable[Concatenate[Call, P], R]], Operation[P, R]]:
    """Mark a function as an operation, with the least role that may ask for it.

    Its docstring is its help: a summary, then `name: text` for each parameter under "Parameters:", then
    command lines under "Example:". One that changes anything takes `reason` and writes to the audit trail.
    A `local` one reads or writes the caller's own paths, and is never offered over HTTP.
    """
    return lambda function: Operation(function, role, local)


def _login_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # as in a container that runs under a bare number
        return f"uid{os.geteuid()}"
