"""The watcher of files, shown the files of a simulation in place of the disk's."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from nightrun.instance.duties.file_scan import File, Scan, matches
from nightrun.instance.duties.files import Watcher
from nightrun.rules.file_starts import FilePattern
from nightrun.store.database import Clock, Database


class SimulatedWatcher(Watcher):
    def __init__(
        self, database: Database, home: Path, targets: Sequence[str], clock: Clock, wake: Callable[[], None]
    ) -> None:
        super().__init__(database, home, targets, wake)
        self._now = clock
        self._files: dict[str, File] = {}
        self.settling: set[float] = set()  # when files that were seen will have been stable for long enough

    def add(self, path: str) -> None:
        """One that is there already is written anew."""
        path, stamp = (
            os.path.normpath(self._home / os.path.expanduser(path)),
            round(self._now() * 1e3) * 10**6,
        )
        self._files[path] = File(stamp, path, 0, stamp)

    def _scan(self, job: str, pattern: FilePattern, now: float) -> Scan:
        return _SimulatedScan(self._home, pattern, self._now, self._files, self.settling)


class _SimulatedScan(Scan):
    def __init__(
        self, home: Path, pattern: FilePattern, clock: Clock, files: dict[str, File], settling: set[float]
    ) -> None:
        super().__init__(home, pattern, clock)
        self._files = {path: file for path, file in files.items() if matches(self._home, pattern, path)}
        self._settling = settling

    def look(self, stable: float) -> None:
        for file in sorted(filter(None, self._files.values())):
            if (settled := file.mtime / 1e9 + stable) <= self._clock() + 1e-3:
                self._settled.append(file)
            else:
                self._young.append((file.mtime / 1e9, file))
                self._settling.add(settled)

    def _see(self, path: str) -> None:
        """A simulated file stays as it is."""
