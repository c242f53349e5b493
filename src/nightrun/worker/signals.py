"""Keep a work process's own signal handler from a program's children."""

import os
import signal
import threading
from collections.abc import Callable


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
