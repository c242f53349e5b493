"""The keeper: forks work processes, holds them to their limits, and kills every descendant when its instance ends."""

import gc
import os
import select
import signal
import socket
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import msgpack

from nightrun.ipc.framing import READ_BYTES, Frames, frame
from nightrun.model.messages import (
    Fork,
    Forked,
    Gone,
    Lift,
    Lifted,
    Limit,
    LiveUntil,
    Measure,
    Ping,
    Spare,
    Stop,
    ToKeeper,
    Withhold,
)
from nightrun.process_tree import ADOPTS_ORPHANS, adopt_orphans
from nightrun.programs.loading import Programs
from nightrun.secrets.values import withhold
from nightrun.worker.channel import Descriptors
from nightrun.worker.libraries import Libraries
from nightrun.worker.preloader import Preloader
from nightrun.worker.process_trees import PAST_LEASE, ProcessTrees
from nightrun.worker.result_file import remove_left_folders
from nightrun.worker.work_process import WorkProcess

_ENDING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_HANDLED = (signal.SIGCHLD, *_ENDING)
_DESCRIPTORS = len(Descriptors._fields)


class Keeper:
    def __init__(
        self, home: Path, kill_grace: float, preload: list[str], channel: socket.socket, kept: list[int]
    ) -> None:
        self._home = home
        self._preload = list(dict.fromkeys(preload))  # less those that turn out not to import
        self._shared = self._preload[:]  # less those that each process must import for itself
        self._preloader: Preloader | None = None
        self._channel = channel
        self._kept = kept
        self._trees = ProcessTrees(kill_grace)
        self._requests: Frames[ToKeeper] = Frames(msgpack.Decoder(ToKeeper))
        self._received: list[int] = []
        self._unsent = bytearray()
        self._signals, self._signals_in = os.pipe()

    def serve(self) -> None:
        adopt_orphans()
        self._take_signals()
        remove_left_folders()  # an earlier keeper may have been killed
        # Never wait for the instance, which may itself be waiting to send.
        self._channel.setblocking(False)
        gc.freeze()  # collections would otherwise copy the pages that work processes share with us
        try:
            with suppress(ConnectionError):
                while self._turn():
                    pass
        finally:
            self._end_preloader()
            self._trees.kill_all()
            remove_left_folders()

    def _take_signals(self) -> None:
        # What `nohup` or a shell ignored or blocked for the instance must not be passed on to runs.
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
            if signal.getsignal(number) == signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        os.set_blocking(self._signals_in, False)
        signal.set_wakeup_fd(self._signals_in, warn_on_full_buffer=False)
        for number in _HANDLED:
            signal.signal(number, lambda *_: None)

    def _turn(self) -> bool:
        """False once it is time to end."""
        poller = select.poll()
        poller.register(self._signals, select.POLLIN)
        poller.register(self._channel, select.POLLIN | (select.POLLOUT if self._unsent else 0))
        if self._preloader and self._preloader.importing:
            poller.register(self._preloader.connection, select.POLLIN)
        ready = dict(poller.poll(self._trees.poll_timeout_ms))
        if self._signals in ready and not set(os.read(self._signals, READ_BYTES)).isdisjoint(_ENDING):
            return False
        self._check_preloader()
        if not self._handle_requests():
            return False
        for gone in self._trees.sweep():
            self._unsent += frame(gone)
        if self._unsent:
            with suppress(BlockingIOError):
                del self._unsent[: self._channel.send(self._unsent)]
        return True

    def _handle_requests(self) -> bool:
        while True:
            try:
                data, descriptors, _, _ = socket.recv_fds(self._channel, READ_BYTES, _DESCRIPTORS)
            except BlockingIOError:
                return True
            if not data:
                return False
            self._received += descriptors
            for request in self._requests.feed(data):
                match request:
                    case Fork():
                        self._unsent += frame(self._fork(request))
                    case Limit():
                        self._trees.limit(request)
                    case Lift(process):
                        if self._trees.lift(process):
                            self._unsent += frame(Lifted(process))
                    case Ping():
                        self._unsent += frame(request)
                    case Measure():
                        self._unsent += frame(self._trees.measure(request))
                    case Stop(process, at_once):
                        self._trees.stop(process, at_once)
                    case Spare(process):
                        self._trees.spare(process)
                    case LiveUntil():
                        self._trees.lease = request
                    case Withhold(names):
                        withhold(names)
                        self._renew_preloader()  # a library may have read them

    def _fork(self, request: Fork) -> Forked | Gone:
        descriptors = Descriptors(*self._received[:_DESCRIPTORS])
        try:
            if self._trees.is_past_lease:
                return Gone(request.process, failure=PAST_LEASE)
            pid = request.for_programs and self._fork_preloaded(descriptors, request.place)
            pid = pid or self._child(partial(self._work, descriptors, request), descriptors)
        except OSError as error:
            return Gone(request.process, failure=f"No work process could be started: {error.strerror}.")
        finally:
            del self._received[:_DESCRIPTORS]
            for descriptor in descriptors:
                os.close(descriptor)
        self._trees.add(request.process, pid)
        return Forked(request.process, pid)

    def _work(self, descriptors: Descriptors, request: Fork) -> None:
        programs = Programs(self._home)
        libraries = Libraries(programs, self._preload if request.for_programs else ())
        WorkProcess(self._home, descriptors, request.place, programs, libraries).serve()

    def _fork_preloaded(self, descriptors: Descriptors, place: int) -> int | None:
        try:
            return self._preloader.fork(descriptors, place) if self._preloader else None
        except OSError:
            self._renew_preloader()
            return None

    def _check_preloader(self) -> None:
        if not (self._preloader and self._preloader.importing):
            return
        if fault := self._preloader.read_fault():
            self._unsent += frame(fault)
            self._shared.remove(fault.name)
            if fault.failure:
                self._preload.remove(fault.name)
            self._renew_preloader()  # an import cannot be undone
        elif not (self._preloader.importing or ADOPTS_ORPHANS):
            self._end_preloader()  # its forks would not become ours, so it has served only to try the imports

    def _renew_preloader(self) -> None:
        self._end_preloader()
        if self._shared:
            with suppress(OSError):
                self._preloader = Preloader(
                    partial(self._child, kept=()), self._home, self._shared, self._preload
                )
                self._trees.ignore(self._preloader.pid)

    def _end_preloader(self) -> None:
        if self._preloader:
            self._trees.kill_ignored(self._preloader.pid)
            self._preloader.connection.close()
            self._preloader = None

    def _child(self, main: Callable[[], None], kept: Sequence[int]) -> int:
        """Fork a process in a session of its own, with none of the keeper's descriptors but `kept`."""
        # Blocked until the child has its own handlers; ours would pass its signals to us.
        signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
        try:
            if pid := os.fork():
                return pid
            try:
                os.setsid()
                signal.set_wakeup_fd(-1)
                for number in _HANDLED:
                    signal.signal(number, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_SETMASK, ())
                self._channel.close()
                if self._preloader:
                    self._preloader.connection.close()
                for descriptor in {self._signals, self._signals_in, *self._kept, *self._received} - {*kept}:
                    os.close(descriptor)
                main()
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
