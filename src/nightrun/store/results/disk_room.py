"""Keep runs' output from taking the last room on the disk of a SQLite database, which all other work needs."""

import shutil
from collections.abc import Callable

from nightrun.model.limits import KIB, MIB
from nightrun.model.sizes import spell_size
from nightrun.store.database import Database

HARMLESS_BYTES = MIB  # a run that has written no more is never stopped
_MOST_KEPT_FREE = 256 * MIB
_FULL_BYTES = 64 * KIB  # something else has filled the disk, and all output waits for room


def refusal(database: Database, written: Callable[[], int], waiting: int) -> str | None:
    """Why a run must stop, while so many bytes wait to be stored.

    A run has to leave as much room as it has taken, so the one that writes most is stopped first.
    `written` gives that, with its part of what waits. It is asked only when room is short.
    """
    if database.needs_leases:  # the disk is the server's
        return None
    try:
        free = shutil.disk_usage(database.label).free
    except OSError:
        return None
    left = free - 2 * waiting  # it is written twice: to the write-ahead log, and from there to the file
    if free < _FULL_BYTES or left >= _MOST_KEPT_FREE:
        return None
    size = written()
    if size <= max(left, HARMLESS_BYTES):
        return None
    return (
        f"Its output of {spell_size(size)} was about to fill the database's disk, which has "
        f"{spell_size(free)} left. Write to a file elsewhere, or make room."
    )
