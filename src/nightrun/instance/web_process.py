"""Keep an instance's web process running. The instance owns the port, so a restart drops no caller."""

import logging
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

from msgspec import structs
from msgspec.json import encode

from nightrun.home import Home
from nightrun.instance.reloading import Port
from nightrun.model.errors import Refused

log = logging.getLogger("nightrun")

CANNOT_START = 78  # the web process's exit code when it has logged a cause that will not go away
LAST_CALLERS_SECONDS = 70  # after a reload; longer than a request may wait

_PORT_TIMEOUT = 2.0  # the web process of an instance that was killed lets go of the port within this time
_LONGEST_PAUSE = 30.0


class WebProcess:
    """It ends when its input closes: also if this process is killed."""

    def __init__(self, home: Home, *, needs_port: bool, inherited: Port | None = None) -> None:
        """With `needs_port`, a port that cannot be had is an error. Otherwise it is waited for.

        The home's settings get the port that is taken.
        """
        self._home, self._web = home, home.settings.web
        self._stopping, self._changing = threading.Event(), threading.Lock()
        self._running: list[tuple[subprocess.Popen[bytes], socket.socket]] = []  # each with its input
        self._thread: threading.Thread | None = None
        self._first_word: SimpleQueue[str] = SimpleQueue()
        self._socket: socket.socket | None = None
        if inherited and (inherited.host, inherited.number) == (self._web.host, self._web.port):
            self._socket = socket.socket(fileno=inherited.descriptor)
        elif inherited:
            with socket.socket(fileno=inherited.descriptor) as earlier:
                # The two hosts may overlap, as 127.0.0.1 and 0.0.0.0 do, and for a moment both listen.
                is_shared = inherited.number == self._web.port
                earlier.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, is_shared)
                self._socket = self._listen(is_shared=is_shared)
        elif needs_port:
            self._socket = self._listen()
        elif not self._web.port:
            with suppress(Refused):  # it is tried again, and logged
                self._socket = self._listen()
        if self._socket:  # links to the monitor need the number that port 0 has turned into
            bound = structs.replace(self._web, port=self._socket.getsockname()[1])
            home.settings = structs.replace(home.settings, web=bound)

    @property
    def address(self) -> str:
        """Once it has its port."""
        assert self._socket
        return self._web.address(*self._socket.getsockname()[:2])

    @property
    def port(self) -> Port | None:
        return Port(self._socket.fileno(), self._web.host, self._web.port) if self._socket else None

    def start(self) -> None:
        if not self._thread or self._stopping.is_set():
            self._stopping = threading.Event()
            self._thread = threading.Thread(target=self._keep, args=[self._stopping], name="web", daemon=True)
            self._thread.start()

    def wait_until_ready(self) -> None:
        if failure := self._first_word.get():
            raise Refused(f"The HTTP API cannot start. {failure}")

    def retire(self) -> None:
        """It only answers the callers that it has, and frees its port, where new ones might wait for nobody."""
        with self._changing:
            self._stopping.set()
            for process, _ in self._running:
                process.terminate()
            if self._socket:
                self._socket.close()
                self._socket = None

    def close(self) -> None:
        if self._thread and self._stopping.is_set():
            self._thread.join(LAST_CALLERS_SECONDS)
        with self._changing:
            self._stopping.set()
            for _, lifeline in self._running:
                with suppress(OSError):
                    lifeline.shutdown(socket.SHUT_WR)
        if self._thread:
            self._thread.join(5)
        if self._socket:
            self._socket.close()

    def _listen(self, *, is_shared: bool = False) -> socket.socket:
        host, port = self._web.host, self._web.port
        give_up = time.monotonic() + _PORT_TIMEOUT
        while True:
            try:
                family = socket.AF_INET6 if ":" in host else socket.AF_INET
                return socket.create_server((host, port), family=family, backlog=2048, reuse_port=is_shared)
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

    def _keep(self, stopping: threading.Event) -> None:
        self._wait_for_port()
        if not (listener := self._socket):
            return
        log.info("Listening on %s.", self.address)
        pause = 0.0
        while not stopping.wait(pause):
            began = time.monotonic()
            try:
                code = self._run(listener, stopping)
                ending = f"ended with exit code {code}" if code >= 0 else f"got signal {-code}"
            except OSError as error:
                code, ending = 1, f"could not be started: {error.strerror}"
            self._first_word.put(f"Its process {ending}.")
            if code == CANNOT_START:
                self._socket = None
                listener.close()
            if code == CANNOT_START or stopping.is_set():
                return
            log.warning("The web process %s. It is started again.", ending)
            has_lasted = time.monotonic() - began > _LONGEST_PAUSE
            pause = 0 if has_lasted else min(pause * 2 + 0.1, _LONGEST_PAUSE)

    def _run(self, listener: socket.socket, stopping: threading.Event) -> int:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs, self._changing:
                if stopping.is_set():
                    return 0
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "nightrun.web", self._home.path, str(listener.fileno())],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,  # a terminal's Ctrl-C is for the instance alone
                )
                self._running.append((process, ours))
            # The instance's own settings, since the file may have changed by the time of a restart.
            with suppress(OSError), ours.makefile() as answer:
                ours.sendall(encode(self._home.settings) + b"\n")
                if line := answer.readline():  # empty once it is ready, or why it is not
                    self._first_word.put(line.strip())
            code = process.wait()
            with self._changing:
                self._running.remove((process, ours))
            return code
