"""The process that imports the libraries of `preload` once, so that work processes can be forked with them.

It is not the keeper, which must not depend on users' libraries. It only saves time: while there is none, the
keeper forks, and each work process imports the libraries itself.
"""

import gc
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import msgpack

from nightrun.ipc.framing import READ_BYTES, Frames, frame
from nightrun.model.errors import BadInput
from nightrun.model.messages import Preloaded
from nightrun.process_tree import signal_when_orphaned
from nightrun.programs.loading import Programs
from nightrun.worker import replaced
from nightrun.worker.channel import Descriptors
from nightrun.worker.libraries import Libraries
from nightrun.worker.work_process import WorkProcess

_FORK_TIMEOUT_SECONDS = 0.25  # the keeper enforces no limit and no lease while it waits
_NUMBER_BYTES = 4


class Preloader:
    """The keeper's end."""

    def __init__(
        self, fork: Callable[[Callable[[], None]], int], home: Path, shared: list[str], names: list[str]
    ) -> None:
        """It imports those of the libraries that are `shared`, and leaves the rest to each of its forks."""

        def main() -> None:
            self.connection.close()
            with suppress(ConnectionError):  # the keeper has died, or has stopped waiting
                _serve(theirs, home, shared, names)

        self.importing = shared[:]  # those for which it has yet to answer
        self._answers = Frames(msgpack.Decoder(Preloaded))
        self.connection, theirs = socket.socketpair()
        self.connection.setblocking(False)
        with theirs:
            self.pid = fork(main)

    def read_fault(self) -> Preloaded | None:
        """While it is importing: the library that it cannot share, if it has met one. It is then of no more use."""
        try:
            data = self.connection.recv(READ_BYTES)
        except BlockingIOError:
            return None
        if not data:
            return Preloaded(self.importing[0], "the process ended during its import")
        for answer in self._answers.feed(data):
            if answer.failure or not answer.is_shared:
                return answer
            self.importing.remove(answer.name)
        return None

    def fork(self, descriptors: Descriptors, place: int) -> int | None:
        """The ID of a new child of the keeper, or None while it still imports. OSError if it is of no more use."""
        if self.importing:
            return None
        # The work process gets its descriptors only once the keeper knows it, so none works unseen.
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(self.connection, [b"."], [theirs.fileno()])
            ours.settimeout(_FORK_TIMEOUT_SECONDS)
            if not (pid := int.from_bytes(ours.recv(_NUMBER_BYTES))):
                raise ConnectionError
            socket.send_fds(ours, [place.to_bytes(_NUMBER_BYTES)], descriptors)
        return pid


def _serve(keeper: socket.socket, home: Path, shared: list[str], names: list[str]) -> None:
    """The preloader's own end. It returns in the processes that it forks, too."""
    signal_when_orphaned(signal.SIGKILL)
    os.chdir(home)
    programs = Programs(home)
    replaced.handlers()  # before a library can do `from signal import signal`
    libraries = Libraries(programs, names)
    for name in shared:
        try:
            answer = Preloaded(name, is_shared=libraries.load_shared(name))
        except BadInput as error:
            answer = Preloaded(name, str(error))
        keeper.sendall(frame(answer))
    gc.freeze()
    while (received := socket.recv_fds(keeper, 1, 1)[1]) and not programs.changed():
        with socket.socket(fileno=received[0]) as connection:
            if pid := _fork_orphan():
                with suppress(ConnectionError):
                    connection.send(pid.to_bytes(_NUMBER_BYTES))
                continue
            os.setsid()
            keeper.close()
            libraries.reseed()
            place, descriptors, _, _ = socket.recv_fds(connection, _NUMBER_BYTES, len(Descriptors._fields))
        if descriptors:
            WorkProcess(home, Descriptors(*descriptors), int.from_bytes(place), programs, libraries).serve()
        return


def _fork_orphan() -> int:
    """As os.fork(), but through a process that ends at once, so that the keeper adopts the child."""
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as answer, open(writer, "wb", buffering=0) as question:
        if not (between := os.fork()):
            if not (pid := os.fork()):
                return 0
            question.write(pid.to_bytes(_NUMBER_BYTES))
            os._exit(0)
        if os.waitpid(between, 0)[1]:
            raise ChildProcessError("No work process could be forked.")
        return int.from_bytes(answer.read(_NUMBER_BYTES))
