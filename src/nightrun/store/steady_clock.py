"""The time of a transaction: that of the database's clock, but for a jump that has not been accepted."""

import os
import time
from collections.abc import Callable
from functools import cached_property, partial

from nightrun.model.clock import JUMP_SECONDS, ClockState
from nightrun.store.administration import clock as stored
from nightrun.store.transaction import Transaction

# Unlike the monotonic clock, it goes on while the machine is suspended.
_uptime = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class SteadyClock:
    """Each process works the time out from what is stored, so that they all go by the same one."""

    def __init__(self, injected: Callable[[], float] | None) -> None:
        # An injected clock jumps only if it has an uptime to jump against.
        self.uptime: Callable[[], float] = getattr(injected, "uptime", injected) or _uptime
        self._injected = injected
        self._origin: float | None = None  # the reading at an uptime of 0, while readings are right
        self.has_schema = False
        self.is_watched = False  # by an instance in this process, which will accept a jump that lasts
        self.has_jumped = False  # since that instance last looked

    @cached_property
    def boot(self) -> str:
        """Tells whose uptime it is."""
        if self._injected:
            return getattr(self._injected, "boot", "")
        try:
            with open("/proc/sys/kernel/random/boot_id") as file:
                return f"{os.uname().nodename} {file.read().strip()}"
        except OSError:
            return os.uname().nodename

    def set_time(self, tx: Transaction, reading: float, before: float) -> None:
        """The database's clock was read after the uptime `before`."""
        tx.now, tx.clock_offset, origin = reading, 0.0, self._origin
        if origin is not None and before - JUMP_SECONDS <= reading - origin <= self.uptime() + JUMP_SECONDS:
            return
        if self.has_schema:
            self.has_jumped = True
            self.follow(tx, stored.read(tx), before)

    def follow(self, tx: Transaction, state: ClockState, before: float) -> None:
        reading, after = tx.now + tx.clock_offset, self.uptime()
        self.use(tx, state.time(reading, self.origin(state), before, after))

    def origin(self, state: ClockState) -> float | None:
        """The time at this machine's uptime of 0, if it is known.

        A virtual machine's uptime stands still while it is paused. So an origin runs out if no instance keeps it up,
        or if another machine has seen a later time than it gives.
        """
        if (origin := state.origins.get(self.boot)) is None:
            return None
        now = origin + self.uptime()
        has_fallen_behind = now < state.seen - JUMP_SECONDS / 2
        return origin if not has_fallen_behind and (self.is_watched or state.is_recent(now)) else None

    def use(self, tx: Transaction, now: float) -> None:
        tx.now, tx.clock_offset = now, tx.now + tx.clock_offset - now
        self._origin = None if tx.clock_offset else now - self.uptime()
