"""The backup's file, which is the same for every database.

It is gzip, whose checksum shows damage. Inside are a line with the version of the tables, then frames of
MessagePack that each hold some rows of one table, then an empty frame.
"""

import errno
import fcntl
import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import MsgspecError, Struct, msgpack

from nightrun.model import limits
from nightrun.model.errors import BadInput, Refused, Unavailable

_HEAD = re.compile(rb"nightrun backup, format ([1-9]\d{0,8})\n")
_HEAD_BYTES = 40
_LENGTH_BYTES = 4
_PART_PREFIX, _PART_SUFFIX = ".nightrun-backup-", ".part"
_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, MsgspecError, UnicodeError)


class Batch(Struct, array_like=True):
    table: str
    columns: list[str]
    rows: list[tuple[Any, ...]]


def write(path: Path, version: int, batches: Iterable[Batch], overwrite: bool) -> None:
    """The file appears whole or not at all, and for its owner alone."""
    try:
        if os.path.lexists(path):
            if not (path.is_file() and (not path.stat().st_size or _is_backup(path))):
                raise Refused(f"{path} exists and is not a backup. Name a new file.")
            if not overwrite:
                raise FileExistsError
        with _appearing(path, overwrite) as descriptor, open(descriptor, "wb", closefd=False) as raw:  # noqa: SIM117
            with gzip.GzipFile("", "wb", 1, raw) as file:
                file.write(b"nightrun backup, format %d\n" % version)
                for batch in batches:
                    data = msgpack.encode(batch)
                    file.write(len(data).to_bytes(_LENGTH_BYTES) + data)
                file.write(bytes(_LENGTH_BYTES))
    except FileExistsError:
        raise Refused(f"{path} exists. Name a new file, or add --overwrite.") from None
    except OSError as error:
        kind = Unavailable if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO) else BadInput
        raise kind(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


@contextmanager
def _appearing(path: Path, overwrite: bool) -> Iterator[int]:
    _delete_abandoned_parts(path.parent)
    descriptor, temporary = tempfile.mkstemp(_PART_SUFFIX, _PART_PREFIX, path.parent)
    try:
        with suppress(OSError):  # on a file system without locks, no part is taken for abandoned either
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
        os.fsync(descriptor)
        if overwrite:
            os.replace(temporary, path)
        else:
            _rename_to_new(temporary, path)
    finally:
        os.close(descriptor)
        with suppress(FileNotFoundError):
            os.unlink(temporary)
    with suppress(PermissionError):  # a folder may allow writing but not reading
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _delete_abandoned_parts(folder: Path) -> None:
    """Those of backups that were killed. One that is under way locks its part before it writes to it."""
    for part in folder.glob(f"{_PART_PREFIX}*{_PART_SUFFIX}"):
        with suppress(OSError), open(os.open(part, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if os.fstat(file.fileno()).st_size:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                part.unlink()


def _rename_to_new(temporary: str, path: Path) -> None:
    try:
        os.link(temporary, path)  # unlike a rename, it fails if the name was taken meanwhile
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError from None
        os.rename(temporary, path)  # this file system has no links


def _is_backup(path: Path) -> bool:
    with suppress(*_DAMAGE), gzip.open(path) as file:
        return bool(_HEAD.fullmatch(file.readline(_HEAD_BYTES)))
    return False


@contextmanager
def read(path: Path) -> Iterator[tuple[int, Iterator[Batch]]]:
    """The version and the rows of a file that has been checked to its end."""
    try:
        if os.path.exists(path) and not path.is_file():
            raise BadInput(f"{path} is not a file. Name one that `nightrun backup` wrote.")
        with gzip.open(path) as file:
            if not _is_backup(path):
                raise BadInput(
                    f"{path} does not begin like a backup. Name a file as `nightrun backup` wrote it, "
                    "neither unpacked nor packed again."
                )
            while file.read(limits.MIB):
                pass
            file.seek(0)
            yield int(file.readline().split()[-1]), _batches(file)
    except _DAMAGE:
        raise BadInput(f"{path} is damaged or cut short. Use another copy of the backup.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def _batches(file: gzip.GzipFile) -> Iterator[Batch]:
    while (length := file.read(_LENGTH_BYTES)) != bytes(_LENGTH_BYTES):
        yield msgpack.decode(file.read(int.from_bytes(length)), type=Batch)
