"""The instance's end of the keeper, the process that forks and kills work processes."""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import msgpack

from nightrun.ipc.framing import READ_BYTES, Frames, frame
from nightrun.model.messages import Fork, Forked, Gone, LiveUntil, Measure, Measured, Spare, Stop, Withhold


class Keeper:
    def __init__(
        self, home: Path, kill_grace: float, keep_open: Sequence[int], environment: Mapping[str, str]
    ) -> None:
        self.has_answered = False
        self._answers: Frames[Forked | Gone | Measured] = Frames(msgpack.Decoder(Forked | Gone | Measured))
        # An instance that a run started must not pass that run's parameters on to its own.
        # Nor may runs get its user's token, or a URL that would lead their commands away from the home.
        private = ("NIGHTRUN_PARAM_", "NIGHTRUN_TOKEN", "NIGHTRUN_URL")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(private)}
        self.channel, theirs = socket.socketpair()
        with theirs:
            descriptors = [theirs.fileno(), *keep_open]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "nightrun.worker", home, *map(str, [kill_grace, *descriptors])],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env={**inherited, "NIGHTRUN_HOME": str(home), **environment},
                pass_fds=descriptors,
                start_new_session=True,  # a terminal's Ctrl-C is for the instance alone
            )

    def send(
        self, request: Fork | Stop | Spare | Measure | LiveUntil | Withhold, descriptors: Sequence[int] = ()
    ) -> None:
        with suppress(ConnectionError):  # its death shows in receive()
            if descriptors:
                socket.send_fds(self.channel, [frame(request)], descriptors)
            else:
                self.channel.sendall(frame(request))

    def receive(self) -> list[Forked | Gone | Measured] | None:
        """None if the keeper has ended."""
        with suppress(ConnectionError):
            if data := self.channel.recv(READ_BYTES):
                self.has_answered = True
                return self._answers.feed(data)
        return None

    def close(self) -> int:
        """Have it kill every descendant, wait for that, and give its exit code."""
        # Only our direction: it reads all that we sent, and is free to answer.
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)
        exit_code = self._process.wait()
        self.channel.close()
        return exit_code
