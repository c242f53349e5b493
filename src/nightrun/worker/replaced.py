"""Note what a step replaces, as it does so.

Comparing all signal handlers and variables after each step would cost twice as much as all the rest of the step.
"""

import os
import signal
from collections.abc import Callable
from functools import cache, wraps
from typing import Any


@cache
def handlers() -> dict[int, Any]:
    """From the first call on, `signal.signal` notes here the handler that each signal had before."""
    replaced: dict[int, Any] = {}
    set_handler = signal.signal

    @wraps(set_handler)
    def noting(signalnum: int, handler: Any) -> Any:
        before = set_handler(signalnum, handler)
        replaced.setdefault(signalnum, before)
        return before

    signal.signal = noting
    return replaced


@cache
def variables() -> dict[bytes, bytes | None]:
    """Likewise the value that each variable had. `os.environ` calls these two before it changes itself."""
    replaced: dict[bytes, bytes | None] = {}

    def noted(change: Callable[..., None]) -> Callable[..., None]:
        @wraps(change)
        def noting(name: str | bytes, *value: str | bytes) -> None:
            change(name, *value)
            name = os.fsencode(name)
            replaced.setdefault(name, os.environb.get(name))

        return noting

    os.putenv, os.unsetenv = noted(os.putenv), noted(os.unsetenv)
    return replaced
