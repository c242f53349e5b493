"""What a simulation has in place of an instance's work processes and of the disk's files."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from math import inf
from pathlib import Path

from nightrun.instance.collector import Polled
from nightrun.instance.duties.file_scan import File, Scan, matches
from nightrun.instance.duties.files import Watcher
from nightrun.instance.starts import Start
from nightrun.model.messages import Assignment, Report
from nightrun.model.run import Reason
from nightrun.rules.file_starts import FilePattern
from nightrun.store.database import Clock, Database


class SimulatedPool:
    def __init__(self, clock: Clock, play: Callable[[Assignment], tuple[float, Report]]) -> None:
        self._clock, self._play = clock, play
        self._size = 0
        self._runs: set[int] = set()
        self._steps: dict[int, tuple[float, Report]] = {}  # by run: when and how its step ends
        self._watched: list[int] = []
        self.changes = 0
        # Of the test's own functions, which the dispatcher would only log.
        self.fault: Exception | None = None

    @property
    def idle(self) -> int:
        return max(self._size - len(self._runs), 0)

    @property
    def next_end(self) -> float:
        return min((end for end, _ in self._steps.values()), default=inf)

    def resize(self, size: int) -> None:
        self._size = size

    def start(self, start: Start) -> None:
        assignment, timeout = start.assignment, start.timeout
        try:
            seconds, report = self._play(assignment)
        except Exception as error:
            self.fault, seconds, report = error, 0, Report(assignment.run, Reason.ERROR, str(error))
        if timeout and timeout.seconds < seconds:
            seconds, report = max(timeout.seconds, 0), Report(assignment.run, timeout.reason, timeout.message)
        if start.run.process:
            self._runs.add(assignment.run)
        self._steps[assignment.run] = self._clock() + seconds, report
        self.changes += 1

    def release(self, run: int) -> None:
        self._runs.discard(run)

    def stop(self, run: int, reason: Reason, message: str) -> None:
        if run in self._steps:
            self._steps[run] = self._clock(), Report(run, reason, message)

    def leave_unread(self, runs: Collection[int]) -> None:
        """A simulated step has no output."""

    def watch(self, descriptor: int) -> None:
        self._watched.append(descriptor)

    def poll(self, timeout: float) -> Polled:
        """It never waits, and always wakes the dispatcher: a turn is taken only when the simulation wants one."""
        ended = [run for run, (end, _) in self._steps.items() if end <= self._clock()]
        self.changes += len(ended)
        return Polled([self._steps.pop(run)[1] for run in ended], woken=self._watched)

    def live_until(self, monotonic: float, longer: Mapping[int, float]) -> None:
        """There is no process to end."""

    def withhold(self, names: Iterable[str]) -> None:
        """There is no process to keep them from."""


class SimulatedWatcher(Watcher):
    """The watcher of files, shown the files of a simulation in place of the disk's."""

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
