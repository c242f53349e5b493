"""Slows the guessing of passwords: after a few failures, attempts are turned away for a time that doubles."""

import math
import threading
from weakref import WeakKeyDictionary

from nightrun.model.errors import TooManyAttempts
from nightrun.store.database import Database

_FREE = {"user": 5, "source": 20}  # many users can share an address
_LONGEST_WAIT = 300
_FORGOTTEN_AFTER = 3600
_MOST_KEPT = 50_000


class Attempts:
    """Kept in memory, so that strangers cannot make the database write."""

    def __init__(self) -> None:
        self._failures: dict[tuple[str, str], tuple[int, float]] = {}  # count and last time; oldest first
        self._lock = threading.Lock()

    def begin(self, name: str, source: str, now: float) -> None:
        """Count an attempt as failed before it is checked, so that many at once gain nothing."""
        keys = [("user", name), ("source", source)]
        with self._lock:
            if (wait := math.ceil(max(self._open_at(key) for key in keys) - now)) > 0:
                raise TooManyAttempts(f"Too many failed logins. Try again in {wait} s.")
            for key in keys:
                count, last = self._failures.pop(key, (0, now))
                self._failures[key] = (count + 1 if now - last < _FORGOTTEN_AFTER else 1, now)
            while len(self._failures) > _MOST_KEPT:
                del self._failures[next(iter(self._failures))]

    def succeeded(self, name: str, source: str) -> None:
        """The source keeps its earlier failures, or one's own login would buy guesses at others'."""
        with self._lock:
            self._failures.pop(("user", name), None)
            count, last = self._failures.pop(("source", source), (1, 0))
            if count > 1:
                self._failures["source", source] = (count - 1, last)

    def _open_at(self, key: tuple[str, str]) -> float:
        count, last = self._failures.get(key, (0, 0))
        excess = count - _FREE[key[0]]
        return last + min(1 << min(excess, 16), _LONGEST_WAIT) if excess >= 0 else 0


_by_database: WeakKeyDictionary[Database, Attempts] = WeakKeyDictionary()


def attempts_on(database: Database) -> Attempts:
    return _by_database.setdefault(database, Attempts())
