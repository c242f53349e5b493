"""Keep an instance's web process running. The instance owns the port, so a restart drops no caller."""

import logging
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.json import encode

from nightrun.home import Home
from nightrun.model.errors import Refused

log = logging.getLogger("nightrun")

CANNOT_START = 78  # the web process's exit code when it has logged a cause that will not go away

_PORT_TIMEOUT = 2.0  # the web process of an instance that was killed lets go of the port within this time
_LONGEST_PAUSE = 30.0


class WebProcess:
    """It runs inside `running`, and ends when its input closes: also if this process is killed."""

    def __init__(self, home: Home, *, needs_port: bool) -> None:
        """With `needs_port`, a port that cannot be had is an error. Otherwise it is waited for."""
        self._home, self._web = home, home.settings.web
        self._stopping, self._changing = threading.Event(), threading.Lock()
        self._lifeline: socket.socket | None = None
        self._socket = self._listen() if needs_port else None

    @property
    def address(self) -> str:
        """Once it has its port."""
        assert self._socket
        return self._web.address(*self._socket.getsockname()[:2])

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._keep, name="web", daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self._changing, suppress(OSError):
                self._stopping.set()
                if self._lifeline:
                    self._lifeline.shutdown(socket.SHUT_WR)
            thread.join(5)

    def _listen(self) -> socket.socket:
        host, port = self._web.host, self._web.port
        give_up = time.monotonic() + _PORT_TIMEOUT
        while True:
            try:
                family = socket.AF_INET6 if ":" in host else socket.AF_INET
                return socket.create_server((host, port), family=family, backlog=2048)
            except OSError as error:
                if time.monotonic() > give_up or self._stopping.wait(0.05):
                    cause = (error.strerror or str(error)).partition(" (while")[0]
                    raise Refused(
                        f"Cannot listen on port {port} of {host}: {cause}. "
                        "Choose another with --port, or none with --no-web."
                    ) from None

    def _wait_for_port(self) -> None:
        warned = False
        while not (self._socket or self._stopping.is_set()):
            try:
                self._socket = self._listen()
            except Refused as error:
                if not warned:
                    log.warning("%s Jobs run all the same, and the port is tried again.", error)
                warned = True
                self._stopping.wait(5)

    def _keep(self) -> None:
        self._wait_for_port()
        if not self._socket:
            return
        with self._socket as listener:
            log.info("Listening on %s.", self.address)
            pause = 0.0
            while not self._stopping.wait(pause):
                began = time.monotonic()
                try:
                    code = self._run(listener)
                    ending = f"ended with exit code {code}" if code >= 0 else f"got signal {-code}"
                except OSError as error:
                    code, ending = 1, f"could not be started: {error.strerror}"
                if code == CANNOT_START or self._stopping.is_set():
                    return
                log.warning("The web process %s. It is started again.", ending)
                has_lasted = time.monotonic() - began > _LONGEST_PAUSE
                pause = 0 if has_lasted else min(pause * 2 + 0.1, _LONGEST_PAUSE)

    def _run(self, listener: socket.socket) -> int:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs, self._changing:
                if self._stopping.is_set():
                    return 0
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "nightrun.web", self._home.path, str(listener.fileno())],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,  # a terminal's Ctrl-C is for the instance alone
                )
                self._lifeline = ours
            # The instance's own settings, since the file may have changed by the time of a restart.
            with suppress(OSError):
                ours.sendall(encode(self._home.settings) + b"\n")
            return process.wait()
