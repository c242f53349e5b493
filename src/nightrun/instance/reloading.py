"""A reload: an instance starts its successor, which takes its name once it is fit to work.

The process that was started first stays until the last successor has ended, so that a shell, a container or systemd
goes on seeing one service. It passes each stop on to them, and they all die with it.
"""

import logging
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from msgspec import Struct, json

from nightrun.model.errors import NightrunError
from nightrun.model.values import clean_text

log = logging.getLogger("nightrun")

STARTING_SECONDS = 45
_VARIABLE = "NIGHTRUN_HANDOVER"
_STOPPED_IN_ORDER = b"."


class Port(NamedTuple):
    descriptor: int
    host: str  # this and the number as the settings have them
    number: int


class Handover(Struct):
    """What a successor is told. A later release must be able to read it."""

    token: str
    lifeline: int
    stops: list[int]
    log: int
    port: Port | None


class Reloader:
    def __init__(self) -> None:
        told = os.environ.pop(_VARIABLE, None)
        self.handover = json.decode(told, type=Handover) if told else None
        self.has_succeeded = False
        self._unsent_stops: list[int] = []
        self._first_end: socket.socket | None = None
        if self.handover:
            self._lifeline, self._stops = self.handover.lifeline, self.handover.stops
        else:
            self._first_end, theirs = socket.socketpair()
            self._lifeline = theirs.detach()
            self._stops = []
            for ours, theirs in (socket.socketpair(), socket.socketpair()):
                self._unsent_stops.append(ours.detach())
                self._stops.append(theirs.detach())

    @contextmanager
    def starting(self, stop: Callable[[], None]) -> Iterator[None]:
        """Until its end, a successor's predecessor listens for what goes wrong."""
        if not self.handover:
            yield
            return
        threading.Thread(target=self._heed_first, args=[stop], name="lifeline", daemon=True).start()
        with open(os.dup(2), "w") as predecessor:
            os.dup2(self.handover.log, 2)
            os.close(self.handover.log)
            try:
                yield
            except Exception as error:
                is_foreseen = isinstance(error, NightrunError)
                print(error if is_foreseen else f"{type(error).__name__}: {error}", file=predecessor)
                raise
            predecessor.write("\0")

    def start_successor(self, token: str, port: Port | None) -> str | None:
        """Wait until it has taken over; or give the cause why it has not."""
        own_log, began = os.dup(2), time.monotonic()
        handover = Handover(token, self._lifeline, self._stops, own_log, port)
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "nightrun", *sys.argv[1:]],
                env=os.environ | {_VARIABLE: json.encode(handover).decode()},
                stdin=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[self._lifeline, *self._stops, own_log, *([port.descriptor] if port else [])],
                start_new_session=True,
            )
        except OSError as error:
            return f"{sys.executable} cannot be started: {error.strerror}."
        finally:
            os.close(own_log)
        assert process.stderr
        with process.stderr:
            timer = threading.Timer(STARTING_SECONDS, process.kill)
            timer.daemon = True
            timer.start()
            said = process.stderr.read().decode(errors="replace")
            timer.cancel()
        if said.endswith("\0"):
            self.has_succeeded = True
            threading.Thread(target=process.wait, name="successor", daemon=True).start()
            return None
        code = process.wait()
        if "Traceback (most recent call last)" in said:
            log.warning("%s", said.rstrip())
            said = said.strip().splitlines()[-1]
        is_late = time.monotonic() - began >= STARTING_SECONDS
        silent = (
            f"It did not start within {STARTING_SECONDS} s."
            if is_late
            else f"It ended with exit code {code}."
        )
        return clean_text(said.strip().removeprefix("Error: "), 2000) or silent

    def pass_on_stop(self) -> None:
        if self._unsent_stops:
            os.write(self._unsent_stops.pop(0), b".")

    def end(self, *, was_replaced: bool) -> bool:
        """Called when this instance has left. False if the last successor did not stop in order."""
        with socket.socket(fileno=self._lifeline if self._first_end else os.dup(self._lifeline)) as lifeline:
            if not was_replaced:
                with suppress(OSError):
                    lifeline.send(_STOPPED_IN_ORDER)
        if not self._first_end:
            return True
        with self._first_end, self._first_end.makefile("rb") as successors:
            return bool(successors.read())

    def _heed_first(self, stop: Callable[[], None]) -> None:
        """A stop is a byte that nobody takes, so all see it. A socket that closes without one tells of a death."""
        for descriptor in self._stops:
            with socket.socket(fileno=os.dup(descriptor)) as first:
                if not first.recv(1, socket.MSG_PEEK):
                    break
            stop()
        else:
            select.select([self._lifeline], [], [])
        os.kill(os.getpid(), signal.SIGKILL)
