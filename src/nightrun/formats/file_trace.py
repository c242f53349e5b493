"""A note about a file, from which it can be told later whether that file is certainly gone.

A missing path alone is no proof: a disk may be unmounted, or the file may be on another machine.
"""

import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Trace(NamedTuple):
    host: str
    path: str
    mtime: int | None
    folders: list[int]  # their inodes, upward as far as its disk goes
    disk: list[int] | None = None  # the top folders of two disks may well have the same inode
    ctime: int | None = None  # a move changes it


def trace(path: str) -> str:
    mtime, ctime, folders, disk = None, None, [], None
    with suppress(OSError):
        disk = _disk(os.path.dirname(path))
        for folder in map(os.stat, Path(path).parents):
            if folder.st_dev != disk[0]:
                break
            folders.append(folder.st_ino)
        file = os.stat(path)
        mtime, ctime = file.st_mtime_ns, file.st_ctime_ns
    return json.dumps(_Trace(socket.gethostname(), path, mtime, folders, disk, ctime))


def path_of(note: str) -> str:
    return _read(note).path


def is_gone(note: str) -> bool:
    """Whether it was removed or written anew, in a place that is still the same."""
    known = _read(note)
    if known.host != socket.gethostname():
        return False
    try:
        with suppress(FileNotFoundError):
            if os.stat(known.path).st_mtime_ns == known.mtime:
                return False
        for folder, inode in zip(Path(known.path).parents, known.folders, strict=False):
            with suppress(FileNotFoundError):
                return bool(folder.stat().st_ino == inode)
    except OSError:
        pass
    return False


def follow(note: str, *, seen_here: bool) -> tuple[bool, str]:
    """Whether the file's very folder is there without it, and the note brought up to date.

    Another machine's note is judged only if this machine has seen the file too.
    """
    known = _read(note)
    is_own = known.host == socket.gethostname()
    if not (is_own or seen_here):
        return False, note
    path, name = os.path.split(known.path)
    try:
        # Both questions go to one open folder, whatever is mounted or renamed meanwhile.
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return False, note
    try:
        # Each machine numbers its disks in its own way.
        is_same_disk = not is_own or known.disk in (None, _disk(folder))
        is_same = is_same_disk and known.folders[:1] == [os.stat(folder).st_ino]
        try:
            os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            return is_same, note
        # As after a reboot or a move to another disk, the file is there but its folder has other numbers.
        if is_own and not (is_same and known.disk) and os.stat(known.path).st_mtime_ns == known.mtime:
            return False, trace(known.path)
    except OSError:
        pass
    finally:
        os.close(folder)
    return False, note


def is_back(note: str) -> bool:
    """Whether a file that had left is in its place again."""
    known = _read(note)
    now = _read(trace(known.path))
    if now.mtime is None:
        return False
    return known.host == now.host or (known.folders[:1] == now.folders[:1] and known.ctime != now.ctime)


def _read(note: str) -> _Trace:
    return _Trace(*json.loads(note))


def _disk(folder: str | int) -> list[int]:
    return [os.stat(folder).st_dev, os.statvfs(folder).f_fsid]
