"""A file that holds some room on a SQLite database's disk, because even deleting needs room."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from nightrun.model.limits import KIB
from nightrun.store.sqlite.linked_home import instance_folder_of

_BYTES = 512 * KIB
_OPENING_BYTES = 32 * KIB  # the index of the write-ahead log, which even a reader has to create


def keep(database: str) -> None:
    """Make it whole, unless that would itself leave the disk short of room."""
    with suppress(OSError):
        if shutil.disk_usage(database).free >= 3 * _BYTES:
            with open(_path(database), "ab") as file:
                file.write(os.urandom(max(_BYTES - file.tell(), 0)))  # a file system may compress zeros


def give_up_if_full(database: str) -> None:
    with suppress(OSError):
        if shutil.disk_usage(database).free < _BYTES:
            _path(database).unlink()


def make_room_to_open(database: str) -> bool:
    """Whether the disk lacked that room, and now has it."""
    with suppress(OSError):
        path = _path(database)
        size = path.stat().st_size
        if shutil.disk_usage(database).free < _OPENING_BYTES <= size:
            os.truncate(path, size - _OPENING_BYTES)
            return True
    return False


def _path(database: str) -> Path:
    return instance_folder_of(Path(database)) / "reserve"
