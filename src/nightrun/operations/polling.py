"""When an operation that waits polls again."""

import time
from collections.abc import Iterator

from nightrun.operations import arguments


def polls(timeout: float | None) -> Iterator[None]:
    """Yields at once, then at growing intervals, so that an end is seen within a tenth of the time waited."""
    arguments.timeout(timeout)
    began = time.monotonic()
    while True:
        yield
        waited = time.monotonic() - began
        if timeout is not None and waited >= timeout:
            return
        time.sleep(min(max(waited / 10, 0.0005), 0.25, float("inf") if timeout is None else timeout - waited))
