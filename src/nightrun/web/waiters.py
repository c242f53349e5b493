"""Requests that wait for something to happen. One look at the database serves them all."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from nightrun.store.database import Database
from nightrun.store.reports import change_counters
from nightrun.store.reports.change_counters import Topic

_POLL_SECONDS = 0.025
_REST = 10  # times as long as a look took, so that very many waiters cannot take the processor


class _Waiter(NamedTuple):
    topic: Topic
    seen: int
    woken: asyncio.Future[int]


class Waiters:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: set[_Waiter] = set()
        self._looking: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1)

    async def beyond(self, topic: Topic, seen: int, seconds: float) -> int:
        """The topic's counter once it is past `seen`, or `seen` when the time is up."""
        waiter = _Waiter(topic, seen, asyncio.get_running_loop().create_future())
        self._waiting.add(waiter)
        if not self._looking or self._looking.done():
            self._looking = asyncio.create_task(self._poll_while_needed())
        try:
            return await asyncio.wait_for(waiter.woken, seconds)
        except TimeoutError:
            return seen
        finally:
            self._waiting.remove(waiter)

    async def _poll_while_needed(self) -> None:
        loop, pause = asyncio.get_running_loop(), _POLL_SECONDS
        while waiters := list(self._waiting):
            try:
                found, took = await loop.run_in_executor(self._thread, self._look, waiters)
                pause = max(_POLL_SECONDS, took * _REST)
            except Exception:
                # Each waiter asks for itself, and so its caller hears of the cause.
                found, pause = None, 1
            for topic, seen, woken in waiters:
                if not woken.done() and (found is None or found[topic] > seen):
                    woken.set_result(found[topic] if found else seen)
            await asyncio.sleep(pause)

    def _look(self, waiters: list[_Waiter]) -> tuple[dict[Topic, int], float]:
        began = time.thread_time()
        with self._database.transaction("read") as tx:
            return change_counters.read(tx, {waiter.topic for waiter in waiters}), time.thread_time() - began
