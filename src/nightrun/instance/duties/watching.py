"""An instance's periodic duties outside the dispatcher's turn."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nightrun.model.errors import Unavailable

log = logging.getLogger("nightrun")

_REST = 20  # times as long as a look took, so that duties leave the processor to the dispatcher
_STOP_SECONDS = 2.0
_SOON_SECONDS = 0.02
_DORMANT_SECONDS = 60.0  # for a run that outlives its job's definition

SOON = object()  # what a look gives if the next one should not wait for the interval
DORMANT = object()  # what it gives if no job needs it; it looks again when the duties are woken


class Duty(NamedTuple):
    name: str  # as it begins a sentence, such as "Watching deadlines"
    interval: float  # in seconds
    look: Callable[[], object]  # opens its own transactions, and takes the time from them
    blocks: bool = False  # it may wait for the outside world, so it has a thread of its own


class Watching:
    """Inside a `with` statement, each duty looks at once and then at its interval."""

    def __init__(self, duties: Sequence[Duty]) -> None:
        self._duties = duties
        self._faults: dict[Duty, str] = {}
        self._wake_ups: list[threading.Event] = []  # one for each thread

    def __enter__(self) -> None:
        self._stopping = threading.Event()
        shared = [duty for duty in self._duties if not duty.blocks]
        shares = [own for own in (shared, *([duty] for duty in self._duties if duty.blocks)) if own]
        self._wake_ups = [threading.Event() for _ in shares]
        self._threads = [
            # Daemons, so that a duty that hangs cannot keep the instance from stopping.
            threading.Thread(
                target=self._repeat, args=(own, wake_up, self._stopping), name="watching", daemon=True
            )
            for own, wake_up in zip(shares, self._wake_ups, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.wake()
        give_up = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(give_up - time.monotonic(), 0))

    def wake(self) -> None:
        """Let the dormant duties look."""
        for wake_up in self._wake_ups:
            wake_up.set()

    def step(self) -> None:
        """Let each duty look once, in the caller's thread. Errors are raised."""
        for duty in self._duties:
            duty.look()

    def _repeat(self, duties: Sequence[Duty], wake_up: threading.Event, stopping: threading.Event) -> None:
        due = dict.fromkeys(duties, 0.0)
        dormant: dict[Duty, float] = {}  # each with when it is due if it is woken
        while not stopping.is_set():
            duty = min(due, key=due.__getitem__)
            if wake_up.wait(max(due[duty] - time.monotonic(), 0)):
                wake_up.clear()
                due, dormant = due | dormant, {}
                continue
            began = time.thread_time()
            answer = self._look(duty)
            interval = _SOON_SECONDS if answer is SOON else duty.interval
            rest = 0 if duty.blocks else (time.thread_time() - began) * _REST
            due[duty] = time.monotonic() + max(interval, rest)
            dormant.pop(duty, None)
            if answer is DORMANT:
                dormant[duty] = due[duty]
                due[duty] += _DORMANT_SECONDS

    def _look(self, duty: Duty) -> object:
        try:
            answer = duty.look()
        except Exception as error:
            if self._faults.get(duty) != repr(error):
                unforeseen = not isinstance(error, Unavailable)
                cause = str(error).rstrip(".")
                log.warning("%s failed, and is tried again: %s.", duty.name, cause, exc_info=unforeseen)
            self._faults[duty] = repr(error)
            return None
        if self._faults.pop(duty, None):
            log.info("%s goes on.", duty.name)
        return answer
