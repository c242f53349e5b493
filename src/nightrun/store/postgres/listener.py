"""Wake-ups on PostgreSQL: NOTIFY, and behind a pooler, which passes none on, this machine's named pipe."""

import selectors
import time
from collections.abc import Callable
from contextlib import suppress

import psycopg

from nightrun.store.postgres.wire import Broken, Wire
from nightrun.store.transaction import Listener, Timeouts

_RETRY_SECONDS = 5.0
# Each instance has a channel of its own, so that none is woken by its own commits.
_NAME_LENGTH = 50
NOTIFY = b"SELECT pg_notify('nightrun ' || left(name, %d), '') FROM instances WHERE name <> $1" % _NAME_LENGTH


class Notifications(Listener):
    def __init__(
        self, instance: str, connect: Callable[[], Wire], pipe: Listener, timeouts: Timeouts
    ) -> None:
        self._listen = f'LISTEN "nightrun {instance[:_NAME_LENGTH]}"'.encode()
        self._connect, self._pipe, self._timeouts = connect, pipe, timeouts
        self._wire: Wire | None = None
        self._is_pooled = False
        self._try_at = 0.0
        # The selector's own descriptor stays the same while connections come and go.
        self._selector = selectors.DefaultSelector()
        self._selector.register(pipe, selectors.EVENT_READ)
        self.mend()

    def fileno(self) -> int:
        return self._selector.fileno()

    def drain(self) -> None:
        for key, _ in self._selector.select(0):
            if key.fileobj is self._pipe:
                self._pipe.drain()
            elif self._wire:
                try:
                    self._wire.take_notifications()
                except Broken:
                    self._hang_up()

    def mend(self) -> None:
        if self._wire or self._is_pooled or time.monotonic() < self._try_at:
            return
        with suppress(Broken, psycopg.Error):  # the poll stands in until the next try
            self._wire = wire = self._connect()
            self._selector.register(wire.socket, selectors.EVENT_READ)
            self._is_pooled = wire.is_pooled
            if not wire.is_pooled:
                wire.exchange([(self._listen, ())], self._timeouts.answer)
                return
        self._hang_up()
        self._try_at = time.monotonic() + _RETRY_SECONDS

    def close(self) -> None:
        self._hang_up()
        self._selector.close()
        self._pipe.close()

    def _hang_up(self) -> None:
        if self._wire:
            self._selector.unregister(self._wire.socket)
            self._wire.close()
            self._wire = None
