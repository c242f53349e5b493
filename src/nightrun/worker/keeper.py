"""The keeper: forks work processes, and kills every descendant when its instance ends."""

import gc
import os
import select
import signal
import socket
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from msgspec import msgpack

from nightrun.ipc.framing import READ_BYTES, Frames, frame
from nightrun.model.messages import Fork, Forked, Gone, LiveUntil, Measure, Spare, Stop, Withhold
from nightrun.model.secret_values import withhold
from nightrun.process_tree import adopt_orphans
from nightrun.worker.channel import Descriptors
from nightrun.worker.process_trees import PAST_LEASE, ProcessTrees
from nightrun.worker.work_process import WorkProcess

_Request = Fork | Stop | Spare | Measure | LiveUntil | Withhold
_ENDING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_HANDLED = (signal.SIGCHLD, *_ENDING)
_DESCRIPTORS = len(Descriptors._fields)


class Keeper:
    def __init__(self, home: Path, kill_grace: float, channel: socket.socket, kept: list[int]) -> None:
        self._home = home
        self._channel = channel
        self._kept = kept
        self._trees = ProcessTrees(kill_grace)
        self._requests: Frames[_Request] = Frames(msgpack.Decoder(_Request))
        self._received: list[int] = []
        self._unsent = bytearray()
        self._signals, self._signals_in = os.pipe()

    def serve(self) -> None:
        adopt_orphans()
        self._take_signals()
        # Never wait for the instance, which may itself be waiting to send.
        self._channel.setblocking(False)
        gc.freeze()  # collections would otherwise copy the pages that work processes share with us
        try:
            with suppress(ConnectionError):
                while self._turn():
                    pass
        finally:
            self._trees.kill_all()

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
        ready = dict(poller.poll(self._trees.patience_ms))
        if self._signals in ready and not set(os.read(self._signals, READ_BYTES)).isdisjoint(_ENDING):
            return False
        if not self._obey():
            return False
        for gone in self._trees.sweep():
            self._unsent += frame(gone)
        if self._unsent:
            with suppress(BlockingIOError):
                del self._unsent[: self._channel.send(self._unsent)]
        return True

    def _obey(self) -> bool:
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
                    case Fork(process, slot):
                        self._unsent += frame(self._fork(process, slot))
                    case Measure():
                        self._unsent += frame(self._trees.measure(request))
                    case Stop(process, at_once):
                        self._trees.stop(process, at_once)
                    case Spare(process):
                        self._trees.spare(process)
                    case LiveUntil(monotonic):
                        self._trees.live_until = monotonic
                    case Withhold(names):
                        withhold(names)

    def _fork(self, process: int, slot: int) -> Forked | Gone:
        descriptors = Descriptors(*self._received[:_DESCRIPTORS])
        del self._received[:_DESCRIPTORS]
        # Blocked until the child has its own handlers; ours would pass its signals to us.
        signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
        try:
            if self._trees.is_past_lease:
                return Gone(process, failure=PAST_LEASE)
            pid = os.fork()
            if not pid:
                self._become_work_process(descriptors, slot)
        except OSError as error:
            return Gone(process, failure=f"No work process could be started: {error.strerror}.")
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            for descriptor in descriptors:
                os.close(descriptor)
        self._trees.add(process, pid)
        return Forked(process, pid)

    def _become_work_process(self, descriptors: Descriptors, slot: int) -> NoReturn:
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            for number in _HANDLED:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            self._channel.close()
            for descriptor in (self._signals, self._signals_in, *self._kept, *self._received):
                os.close(descriptor)
            WorkProcess(self._home, descriptors, slot).serve()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
