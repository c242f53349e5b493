"""A work process's signal handlers: undo those that a step sets, and keep its own from a program's children."""

import os
import signal
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any


@cache
def replaced_handlers() -> dict[int, Any]:
    """From the first call on, `signal.signal` notes here the handler that each signal had before.

    Asking for every signal's handler after each step would cost twice as much as all the rest of the step.
    """
    replaced: dict[int, Any] = {}
    set_handler = signal.signal

    @wraps(set_handler)
    def noting(signalnum: int, handler: Any) -> Any:
        before = set_handler(signalnum, handler)
        replaced.setdefault(signalnum, before)
        return before

    signal.signal = noting
    return replaced


def keep_from_children(handler: Callable[..., None]) -> None:
    """multiprocessing ends its children with SIGTERM, and waits for ever if one survives.

    Python forgets a signal that a child catches before its first line, so it is held back until the handler is gone.
    """
    forking = threading.local()

    def hold_back() -> None:
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def let_through() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def drop_handler() -> None:
        if signal.getsignal(signal.SIGTERM) == handler:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        let_through()

    os.register_at_fork(before=hold_back, after_in_parent=let_through, after_in_child=drop_handler)
