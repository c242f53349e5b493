"""The debugger of `nightrun run --debug`. A work process has no terminal, so it borrows that command's."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

from nightrun.model.parallel import DebugPoint

_VARIABLE = "NIGHTRUN_LENT_TERMINAL"  # POINTS:SOCKET
_PROMPT = "(Pdb) "


def stop_at(point: DebugPoint) -> None:
    """Enter the debugger in the caller's frame, if this point was asked for."""
    points, _, path = os.environ.get(_VARIABLE, "").partition(":")
    if str(point.value) not in points:
        return
    import pdb

    class Borrowing(pdb.Pdb):
        def interaction(self, *arguments: Any) -> None:
            """One connection for each stop, so that sub-jobs take turns at the terminal."""
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(path)
                with connection.makefile("r") as self.stdin, connection.makefile("w") as self.stdout:
                    if self.intro:
                        self.message(self.intro)
                        self.intro = None
                    super().interaction(*arguments)

    debugger = Borrowing(stdout=sys.stderr, nosigint=True, readrc=False)
    debugger.use_rawinput = False  # read the connection, and not this process's standard input
    debugger.prompt, debugger.intro = _PROMPT, f"Debug point {point.value} ({point.name.lower()})"
    debugger.set_trace(sys._getframe(1))


@contextmanager
def lent_terminal(points: str, write: Callable[[bytes], None]) -> Iterator[dict[str, str]]:
    """Gives the variable that makes work processes stop at these points."""
    with TemporaryDirectory(prefix="nightrun-") as folder, socket.socket(socket.AF_UNIX) as listener:
        path = str(Path(folder, "debug"))
        listener.bind(path)
        listener.listen()
        Thread(target=_exchange, args=(listener, write), daemon=True).start()
        yield {_VARIABLE: f"{points}:{path}"}


def _exchange(listener: socket.socket, write: Callable[[bytes], None]) -> None:
    # Unbuffered, because a thread that waits in sys.stdin would keep the interpreter from ending.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:
        while True:
            with listener.accept()[0] as connection, suppress(ConnectionError):
                said = b""
                while data := connection.recv(65536):
                    write(data)
                    said = said[-len(_PROMPT) :] + data
                    if said.endswith((_PROMPT.encode(), b"(Pdb)) ", b"(com) ")):
                        connection.sendall((typed.readline() or b"continue").rstrip(b"\n") + b"\n")
