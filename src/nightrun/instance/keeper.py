"""The instance's end of the keeper, the process that forks and kills work processes."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import msgpack

from nightrun.ipc.framing import READ_BYTES, Frames, frame
from nightrun.model.messages import FromKeeper, Ping, ToKeeper
from nightrun.process_tree import KEEPER_VARIABLE, is_stopped, thaw_when_orphaned

# How many pings, one a second, it may leave unanswered. Its runs end with it, so one that may only be slow gets long.
_PINGS_WHEN_STOPPED = 6
_PINGS = 60


class Keeper:
    def __init__(
        self,
        home: Path,
        kill_grace: float,
        preload: Sequence[str],
        keep_open: Sequence[int],
        environment: Mapping[str, str],
    ) -> None:
        self.has_answered = self.was_frozen = False
        self.mark = environment[KEEPER_VARIABLE]
        self._unanswered = 0
        self._answers: Frames[FromKeeper] = Frames(msgpack.Decoder(FromKeeper))
        # An instance that a run started must not pass that run's parameters on to its own.
        # Nor may runs get its user's token, or a URL that would lead their commands away from the home.
        private = ("NIGHTRUN_PARAM_", "NIGHTRUN_TOKEN", "NIGHTRUN_URL")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(private)}
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(_PINGS)
        with theirs:
            descriptors = [theirs.fileno(), *keep_open]
            arguments = map(str, [home, kill_grace, " ".join(preload), *descriptors])
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "nightrun.worker", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env={**inherited, "NIGHTRUN_HOME": str(home), **environment},
                pass_fds=descriptors,
                start_new_session=True,  # a terminal's Ctrl-C is for the instance alone
                # Frozen, even at its start, it would keep a dead instance's lock and steps for ever.
                preexec_fn=thaw_when_orphaned(),
            )

    def send(self, request: ToKeeper, descriptors: Sequence[int] = ()) -> None:
        try:
            with suppress(ConnectionError):  # its death shows in receive()
                if descriptors:
                    socket.send_fds(self.channel, [frame(request)], descriptors)
                else:
                    self.channel.sendall(frame(request))
        except TimeoutError:
            self._kill_as_frozen()

    def ping(self) -> None:
        """Call it once a second. Pings are counted, not seconds, since whatever held up the caller may have held it."""
        if not self._unanswered:
            self.send(Ping())
        elif self._unanswered >= _PINGS or (
            self._unanswered >= _PINGS_WHEN_STOPPED and is_stopped(self._process.pid)
        ):
            self._kill_as_frozen()
        self._unanswered += 1

    def receive(self) -> list[FromKeeper] | None:
        """None if the keeper has ended."""
        with suppress(ConnectionError):
            if data := self.channel.recv(READ_BYTES):
                self.has_answered, self._unanswered = True, 0
                return self._answers.feed(data)
        return None

    def close(self) -> int:
        """Have it kill every descendant, wait for that, and give its exit code."""
        # Only our direction: it reads all that we sent, and is free to answer.
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)
        self._process.send_signal(signal.SIGCONT)
        try:
            self._process.wait(_PINGS)
        except subprocess.TimeoutExpired:
            self._kill_as_frozen()
        self.channel.close()
        return self._process.wait()

    def _kill_as_frozen(self) -> None:
        self.was_frozen = True
        self._process.kill()
