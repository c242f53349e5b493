"""Reads one pod's log, in a thread for each request, so that a slow node holds up no other step."""

import threading
import time
from collections.abc import Callable

from nightrun.engines.kubernetes import wrapper
from nightrun.engines.kubernetes.api import Api, Rejected, Silent, lines_of
from nightrun.engines.kubernetes.log_lines import Line, Position, new_lines
from nightrun.engines.kubernetes.manifests import CONTAINER
from nightrun.model.errors import Unavailable

_GAP = b"nightrun: Output may be missing here, since Kubernetes has rotated or removed the pod's log.\n"
_HELD_BYTES = 2 * 2**20
_TURN_SECONDS = 5.0
_WHOLE_LOG_SECONDS = 60.0
_PAUSE_SECONDS = 1.0
_ROTATION_SECONDS = 5.0  # by default, a node rotates a log at most every 10


class LogReader:
    def __init__(self, api: Api, pod: str, tag: str | None, cursor: str, wake: Callable[[], None]) -> None:
        self._api, self._pod, self._tag, self._wake = api, pod, tag.encode() if tag else None, wake
        self.cursor = cursor  # the end of what has been taken
        self.not_before = 0.0
        self.is_last_read = False  # the step has ended
        self.is_complete = False
        self.others_wait = False  # for a thread
        self.fault: str | None = None
        self._position = Position.of(cursor)
        self._spool, self._log = bytearray(), bytearray()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None  # any other has been abandoned

    @property
    def is_reading(self) -> bool:
        return self._thread is not None

    def read(self) -> None:
        self._thread = threading.Thread(target=self._work, name=f"log {self._pod}", daemon=True)
        self._thread.start()

    def take(self) -> tuple[bytes, bytes, bool]:
        """The spool and the log since the last time, and whether that is all."""
        with self._changed:
            taken = bytes(self._spool), bytes(self._log), self.is_complete
            self._spool.clear()
            self._log.clear()
            self.cursor = self._position.cursor
            self._changed.notify_all()
            return taken

    def abandon(self) -> None:
        with self._changed:
            self._thread = None
            self._changed.notify_all()

    def step_has_ended(self) -> None:
        """A stream that ends does not say why, so only one more request shows that nothing is missing."""
        if not self.is_last_read:
            self.abandon()
            self.is_last_read, self.not_before, self.fault = True, 0.0, None

    def give_up(self) -> None:
        with self._changed:
            self.abandon()
            if not self.is_complete:
                self._log += _GAP
                self.is_complete = True

    def _work(self) -> None:
        is_last, fault, is_removed = self.is_last_read, None, False
        try:
            self._request(is_last=is_last)
        except Rejected as error:
            fault, is_removed = str(error), error.status in (400, 404)
        except Silent as error:
            fault = str(error) if is_last else None
        except Exception as error:
            fault = str(error) if isinstance(error, Unavailable) else f"{error!r}."
        with self._changed:
            if self._thread is threading.current_thread():
                if is_last and is_removed:
                    self.give_up()
                self.is_complete |= is_last and not fault
                self._thread, self.fault, self.not_before = None, fault, time.monotonic() + _PAUSE_SECONDS
        self._wake()

    def _request(self, *, is_last: bool) -> None:
        query = {"container": CONTAINER, "timestamps": "true", "follow": str(not is_last).lower()}
        if (position := self._position).stamp:
            query["sinceTime"] = position.since
        silence = _WHOLE_LOG_SECONDS if is_last else _TURN_SECONDS
        turn_ends, began = None, time.monotonic()
        with self._api.stream("GET", f"pods/{self._pod}/log", None, query, silence) as answer:
            for line in new_lines(lines_of(answer), position, is_whole=is_last):
                has_advanced = self._position is not position
                if line and has_advanced and not is_last and self._may_have_skipped_to(line[0], began):
                    return  # a new request shows whether the line before it is in the same file
                turn_ends = turn_ends or time.monotonic() + _TURN_SECONDS
                if not self._keep(line):
                    return
                if line and self.others_wait and not is_last and time.monotonic() > turn_ends:
                    return

    def _may_have_skipped_to(self, following: Position, began: float) -> bool:
        """A stream that is two rotations behind goes on in the newest file. That looks like a pause."""
        return (
            time.monotonic() - began > _ROTATION_SECONDS
            and (following.time - self._position.time).total_seconds() > _ROTATION_SECONDS
        )

    def _keep(self, line: Line | None) -> bool:
        with self._changed:
            while (
                len(self._spool) + len(self._log) > _HELD_BYTES and self._thread is threading.current_thread()
            ):
                self._wake()
                self._changed.wait()
            if self._thread is not threading.current_thread():
                return False
            if not line:
                self._log += _GAP
                return True
            position, text = line
            if self._tag and not self._position.stamp and text != self._tag + b"+\n":
                self._log += _GAP
            spool, log = wrapper.split(text, self._tag) if self._tag else (b"", text)
            self._spool += spool
            self._log += log
            self._position = position
            return True
