"""The way from a request to the operations: as the request's user, and off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from starlette.requests import Request

from nightrun.home import Home
from nightrun.model.errors import Unauthenticated
from nightrun.model.user import Actor
from nightrun.operations.access.requests import perform
from nightrun.operations.call import Call
from nightrun.operations.operation import Operation
from nightrun.operations.users.authentication import by_token
from nightrun.store.database import Database
from nightrun.web.waiters import Waiters

T = TypeVar("T")
Identify = Callable[[Call, Request], Actor] | None  # None for logging in, which is the system's own work

_THREADS = 16


def actor_of(call: Call, request: Request) -> Actor:
    """It asks the database every time, so that a revoked token or a locked user stops at once."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated(
            "Send a token, as 'Authorization: Bearer TOKEN'. To make one: nightrun token create USER"
        )
    return by_token(call, token.strip())


class Gateway:
    def __init__(self, database: Database, home: Home) -> None:
        self.database, self.home = database, home
        self.waiters = Waiters(database)
        self._system = Call(database, home)
        # Changes queue for the write lock and may inspect programs, so they cannot take the readers' threads.
        self._threads = {changes: ThreadPoolExecutor(_THREADS) for changes in (False, True)}

    def work(
        self,
        request: Request,
        task: Callable[[Call], T],
        *,
        slow: bool = False,
        identify: Identify = actor_of,
    ) -> asyncio.Future[T]:
        """Authenticate, then do the task. Both take one trip to a thread, which costs more than either."""
        return asyncio.get_running_loop().run_in_executor(
            self._threads[slow], self._work, request, task, identify
        )

    async def admit(self, request: Request, identify: Identify = actor_of) -> None:
        """Only authenticate."""
        await self.work(request, lambda _: None, identify=identify)

    async def ask(self, request: Request, operation: Operation[..., T], /, **kwargs: Any) -> T:
        return await self.work(request, lambda call: perform(call, operation, kwargs), slow=operation.changes)

    def _work(self, request: Request, task: Callable[[Call], T], identify: Identify) -> T:
        actor = identify(self._system, request) if identify else None
        return task(Call(self.database, self.home, actor=actor, cache=self._system.cache))
