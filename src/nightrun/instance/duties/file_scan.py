"""The files that match one pattern, and which of them have stopped changing. A look costs little in any folder."""

import fnmatch
import glob
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from math import inf
from pathlib import Path

from msgspec import Struct

from nightrun.rules.file_starts import FilePattern

_SWEPT = 1000  # known files that a look asks about; one that is rewritten does not change its folder
_ENTRIES_PER_SECOND = 10_000  # a larger folder is listed less often
_CLOCK_GRAIN = 2.0  # a folder's times may not show a change that comes this soon after another
_TRUSTED_SECONDS = 120.0  # then a folder is listed although it seems the same
_LONG_LINE, _LINE_SECONDS = 20, 0.5  # while more files than this wait, the others are looked at only so often
_WILD = re.compile(r"[*?]")


class File(Struct, order=True, gc=False):
    """One state of a file. The oldest sorts first."""

    mtime: int  # in nanoseconds
    path: str  # as the pattern spells it, so relative if that is
    size: int
    ctime: int  # it shows a writer that sets size and mtime beforehand, and when a copy came


class Scan:
    def __init__(self, home: Path, pattern: FilePattern, clock: Callable[[], float]) -> None:
        self.fault: str | None = None
        self._home, self._clock = str(home.absolute()), clock
        self._root, self._levels = _levels(pattern)
        self._files: dict[str, File | None] = {}  # None for what is not a file at present
        self._sweep: deque[str] = deque()
        self._young: deque[tuple[float, File]] = deque()  # each with when it was first seen so
        self._settled: list[File] = []  # sorted, and without those known to be taken
        self._old: list[File] = []  # taken out of those, as unchanged since `_changed_from`
        self._vanished: list[File] = []
        self._changed_from = -inf
        self._folders: dict[str, object] = {}  # with their stamps
        self._looked = self._same_since = self._listed = self._rests_until = -inf

    def absolute(self, path: str) -> str:
        return os.path.join(self._home, path)

    @property
    def is_empty(self) -> bool:
        return not any(self._files.values())

    @property
    def youngest(self) -> File | None:
        return next((file for _, file in reversed(self._young) if self._is_current(file)), None)

    @property
    def too_old(self) -> File | None:
        return next(filter(self._is_current, reversed(self._old)), None)

    def look(self, stable: float) -> None:
        """Stillness is watched, not read from a file's times, which may be a copy's or another clock's."""
        began = self._clock()
        # Files that stand in line are handed out one for each look, and `oldest` asks about each anew.
        if len(self._settled) > _LONG_LINE and self._looked <= began < self._looked + _LINE_SECONDS:
            return
        self._looked = began
        self._sweep = self._sweep or deque(self._files)
        for _ in range(min(_SWEPT, len(self._sweep))):
            if (path := self._sweep.popleft()) in self._files:
                self._see(path)
        if self._needs_listing():
            self._list()
        now, count = self._clock(), len(self._settled)
        while self._young and (not stable or self._young[0][0] + stable <= now):
            if self._is_current(file := self._young.popleft()[1]):
                self._settled.append(file)
        if len(self._settled) > count:
            self._settled.sort()

    def oldest(self, changed_from: float, untaken: Callable[[Sequence[File]], list[File]]) -> File | None:
        """The first file that has settled, has started no run, and is still as it was."""
        if changed_from < self._changed_from:
            self._settled, self._old = sorted(self._settled + self._old), []
        self._changed_from, size = changed_from, 1
        while batch := self._settled[:size]:
            left: list[File] = []
            for file in untaken(batch):
                (self._old if max(file.mtime, file.ctime) < changed_from * 1e9 else left).append(file)
            self._settled[:size] = left
            for file in left:
                if self._is_current(file):
                    self._see(file.path)
                if self._is_current(file):
                    return file
                del self._settled[0]
            size = min(size * 8, _SWEPT)
        return None

    def take_vanished(self) -> list[File]:
        """The files that were there and have not been found again, since this was last asked."""
        vanished, self._vanished = self._vanished, []
        return vanished

    def _is_current(self, file: File) -> bool:
        return self._files.get(file.path) is file

    def _see(self, path: str) -> None:
        status = self._status(path)
        if not (status and stat.S_ISREG(status.st_mode)):
            if known := self._files.get(path):
                self._vanished.append(known)
            self._files[path] = None
            return
        file = File(status.st_mtime_ns, path, status.st_size, status.st_ctime_ns)
        if file != self._files.get(path):
            self._files[path] = file
            self._young.append((self._clock(), file))

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return os.stat(self.absolute(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError) as error:
            self._note(path, error)
            return None

    def _note(self, path: str, error: Exception) -> None:
        self.fault = f"{self.absolute(path)!r} cannot be read: {getattr(error, 'strerror', error)}."

    def _stamp(self, folder: str) -> object:
        status = self._status(folder)
        return status and (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)

    def _needs_listing(self) -> bool:
        now = self._clock()
        if self._listed <= now < self._rests_until:
            return False
        self._rests_until = now + len(self._folders) // _SWEPT
        is_trusted = self._same_since + _CLOCK_GRAIN <= self._listed <= now < self._listed + _TRUSTED_SECONDS
        return not is_trusted or any(self._stamp(path) != stamp for path, stamp in self._folders.items())

    def _list(self) -> None:
        before, self._folders, self.fault = self._folders, {}, None
        began, paths, entries = self._clock(), [self._root], 0
        for level in self._levels:
            folders, paths = paths, []
            for folder in folders:
                if isinstance(level, str):
                    paths.append(os.path.join(folder, level))
                    continue
                names, prefix = self._names(folder), os.path.join(folder, "")
                entries += len(names) + 10
                paths += [prefix + name for name in filter(level.match, names)]
        known, self._files = self._files, {}
        for path in paths:
            if file := known.get(path):
                self._files[path] = file
            elif _is_text(path):
                self._see(path)
            else:
                self.fault = f"{self.absolute(path)!r} starts no run, since its name is not UTF-8. Rename it."
        self._vanished += [file for path, file in known.items() if file and path not in self._files]
        self._settled = list(filter(self._is_current, self._settled))
        self._old = list(filter(self._is_current, self._old))
        now = self._clock()
        self._same_since = self._same_since if self._folders == before else now
        self._listed, self._rests_until = began, began + entries // _ENTRIES_PER_SECOND

    def _names(self, folder: str) -> list[str]:
        self._folders[folder] = self._stamp(folder)
        try:
            return os.listdir(self.absolute(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError) as error:
            self._note(folder, error)
            return []


def matches(home: str, pattern: FilePattern, path: str) -> bool:
    """Whether a scan would find a file with this absolute path."""
    root, levels = _levels(pattern)
    wanted: list[str | re.Pattern[str]] = []
    for level in (*Path(home, root).parts, *levels):
        wanted = wanted[:-1] if level == ".." else [*wanted, level]
    names = Path(path).parts
    return len(names) == len(wanted) and all(
        level == name if isinstance(level, str) else level.match(name)
        for level, name in zip(wanted, names, strict=True)
    )


def _levels(pattern: FilePattern) -> tuple[str, list[str | re.Pattern[str]]]:
    """Where the path begins, and then a name or a pattern for each level."""
    levels: list[str | re.Pattern[str]] = []
    masks = iter(pattern.mask + "/")
    for name in pattern.text.split("/"):
        mask = "".join(islice(masks, len(name) + 1))
        if _WILD.search(mask):
            signs = (
                sign if shown in "*?" else glob.escape(sign) for sign, shown in zip(name, mask, strict=False)
            )
            # As in a shell. A file under way, such as rsync's, often begins with a dot.
            levels.append(
                re.compile(("" if name[0] == "." else r"(?!\.)") + fnmatch.translate("".join(signs)))
            )
        elif name not in ("", "."):
            levels.append(name)
    if pattern.mask.startswith("~/"):
        return os.path.expanduser("~"), levels[1:]
    return "/" if pattern.text.startswith("/") else "", levels


def _is_text(path: str) -> bool:
    return path.isascii() or not re.search("[\ud800-\udfff]", path)
