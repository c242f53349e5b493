"""Keep runs' output from taking the last room on the disk of a SQLite database, which all other work needs."""

import shutil
from pathlib import Path

from nightrun.model.limits import KIB, MIB
from nightrun.model.sizes import spell_size

HARMLESS_BYTES = MIB  # a run that has written no more is never cancelled
_MOST_KEPT_FREE = 256 * MIB
_FULL_BYTES = 64 * KIB  # something else has filled the disk, and all output waits for room


def refusal(folder: Path, written: int, waiting: int) -> str | None:
    """Why a run that has written so much must stop, while so much of all runs' output waits to be stored.

    A run has to leave as much room as it has taken, so the one that writes most is stopped first.
    """
    try:
        free = shutil.disk_usage(folder).free
    except OSError:
        return None
    # What waits is written twice: to the write-ahead log, and from there to the file.
    if free < _FULL_BYTES or free - 2 * waiting >= min(written, _MOST_KEPT_FREE):
        return None
    return (
        f"Its output of {spell_size(written)} was about to fill the database's disk, which has "
        f"{spell_size(free)} left. Write to a file elsewhere, or make room."
    )
