"""The duty that finds a file for each run that waits for one on this instance."""

import os
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from nightrun.home import Home
from nightrun.instance.duties.watching import DORMANT, SOON, Duty
from nightrun.lifecycle import claim, files
from nightrun.model.errors import BadInput
from nightrun.model.event import FILE
from nightrun.model.job import Definition
from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.operations.call import Call
from nightrun.store.administration import system
from nightrun.store.applied.renaming import identity
from nightrun.store.database import Database
from nightrun.store.maintenance import deleting
from nightrun.store.transaction import SYSTEM_USER, Transaction
from nightrun.store.triggers import watches
from nightrun.store.work import backfills, definitions, runs
from nightrun.timing import durations

if TYPE_CHECKING:
    from nightrun.instance.duties.departures import Departures
    from nightrun.instance.duties.file_scan import File, Scan
    from nightrun.rules.file_starts import FilePattern

_INTERVAL = 1.0
_LEAD = 5.0  # beyond `stable`, so that a file that is there in time delays nothing
_KEPT_SECONDS = 3600  # a scan outlasts the time in which its job's next run has a file and waits for its turn
_HURRIED_SECONDS = 1.0
_FORGET_INTERVAL = 86400.0


def duty(database: Database, home: Path, targets: Sequence[str], wake: Callable[[], None]) -> Duty:
    return Duty("Watching files", _INTERVAL, Watcher(database, home, targets, wake).look, blocks=True)


def forgetting(database: Database, home: Home) -> Duty:
    """Only the machine that saw a file can tell that it is gone, and the standard job may never run on it."""

    def look() -> None:
        with database.transaction("read") as tx:
            if not deleting.old_files(tx, ""):
                return
        from nightrun.operations.housekeeping import forget_files

        forget_files(Call(database, home, SYSTEM_USER))

    return Duty("Forgetting files", _FORGET_INTERVAL, look, blocks=True)


class Watcher:
    def __init__(
        self, database: Database, home: Path, targets: Sequence[str], wake: Callable[[], None]
    ) -> None:
        self._database, self._home, self._targets, self._wake = database, home, targets, wake
        self._scans: dict[tuple[str, FilePattern], tuple[Scan, float]] = {}  # each with its last use
        self._served: dict[str, int] = {}  # by job, the run that was last given a file
        self._reserved: set[tuple[str, str | None]] = set()  # each job and date whose file is asked for
        self._told: dict[int, str] = {}
        self._clock_offset = 0.0
        self._hurries_until = -inf

    @cached_property
    def _departures(self) -> "Departures":
        from nightrun.instance.duties.departures import Departures

        return Departures(self._database)

    def _clock(self) -> float:
        """The database's, but it goes on while a slow disk holds up a look."""
        return time.monotonic() + self._clock_offset

    def look(self) -> object:
        with self._database.transaction("read") as tx:
            now, self._clock_offset = tx.now, tx.now - time.monotonic()
            waiting, awaiting = [], runs.awaiting(tx, [FILE])
            if not (awaiting or watches.FILES in watches.workstations(tx)):
                self._scans = {}
                return DORMANT
            for run in sorted(awaiting, key=lambda run: run.id):
                if run.status == Status.RELEASED and run.target in self._targets and not run.predecessors:
                    definition = definitions.get(tx, run.definition)
                    results = claim.results(tx, run, definition)
                    waiting.append((run, definition, results, identity(tx, run.job)))
            self._reserved = _reserved(tx, awaiting) if waiting else set()
            paused = bool(waiting) and system.read(tx).paused
        self._departures.look(now)
        told = {}
        for run, definition, results, known_as in waiting:
            if text := self._serve(run, definition, results, known_as, now, paused):
                told[run.id] = text
                # Instances that see different things must not overwrite each other's word at every look.
                if text != run.message and (run.message is None or text != self._told.get(run.id)):
                    with self._database.transaction("write") as tx:
                        files.tell(tx, run, text)
        self._told = told
        self._scans = {key: kept for key, kept in self._scans.items() if kept[1] + _KEPT_SECONDS > now}
        return SOON if time.monotonic() < self._hurries_until else None

    def _serve(
        self,
        run: RunState,
        definition: Definition,
        results: str | None,
        known_as: str,
        now: float,
        paused: bool,
    ) -> str | None:
        """Give the run its file, or say what is to be seen instead. `known_as` outlasts a rename."""
        assert definition.job.start
        assert definition.job.start.on_file
        stable = durations.seconds(definition.job.start.on_file.stable)
        if run.not_before and run.not_before > now + stable + _LEAD:
            return None
        from nightrun.formats.file_trace import trace
        from nightrun.rules import file_starts

        try:
            patterns = file_starts.patterns(run, definition, now, results)
        except BadInput as error:
            return f"Its path cannot be filled in: {error}"
        is_asked_for = file_starts.is_asked_for(run)
        is_dated = bool(self._reserved) and file_starts.names_day(definition.job)
        if self._served.get(known_as) == run.id:  # it has given its file back, which the scans take for taken
            self._scans = {key: kept for key, kept in self._scans.items() if key[0] != known_as}
            del self._served[known_as]
        changed_from, text = file_starts.changed_from(run, definition), None
        for pattern, date in patterns.items():
            if is_dated and not is_asked_for and (run.job, date) in self._reserved:
                text = text or f"The file of {date} is left to the run that was started for that day."
                continue
            # A job's own scans forget the files that are taken.
            scan = self._scan(f"{known_as}:asked" if is_asked_for else known_as, pattern, now)
            scan.look(stable)
            if vanished := scan.take_vanished():
                self._departures.note_vanished([_digest(known_as, file) for file in vanished])
            if run.not_before or paused:
                continue
            if file := scan.oldest(changed_from, list if is_asked_for else partial(self._untaken, known_as)):
                if is_asked_for:
                    self._untaken(known_as, [file])  # so that a file that has come back is recorded anew
                path = scan.absolute(file.path)
                note = trace(path)
                with self._database.transaction("write") as tx:
                    given = files.give(tx, run, _digest(known_as, file), path, date, note)
                if given:
                    if not is_asked_for:
                        self._served[known_as] = run.id
                    self._wake()
                self._hurries_until = time.monotonic() + _HURRIED_SECONDS  # more may be waiting
                return None
            text = _describe(scan, pattern, stable)
        return text

    def _scan(self, job: str, pattern: "FilePattern", now: float) -> "Scan":
        from nightrun.instance.duties.file_scan import Scan

        known = self._scans.get((job, pattern))
        scan = known[0] if known else Scan(self._home, pattern, self._clock)
        self._scans[job, pattern] = scan, now
        return scan

    def _untaken(self, job: str, found: Sequence["File"]) -> list["File"]:
        by_digest = [(_digest(job, file), file) for file in found]
        taken = self._departures.still_taken([digest for digest, _ in by_digest])
        return [file for digest, file in by_digest if digest not in taken]


def _reserved(tx: Transaction, awaiting: Sequence[RunState]) -> set[tuple[str, str | None]]:
    """A backfill's dates stay so after it has their files, since it gives those back if it is cancelled."""
    asked = [run for run in awaiting if run.by_hand and run.parent is None and not run.no_deliver]
    return {(run.job, run.date) for run in asked} | backfills.dates(tx)


def _digest(job: str, file: "File") -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(f"{job}\0{file.path}\0{file.size}\0{file.mtime}")).hexdigest()[:32]


def _describe(scan: "Scan", pattern: "FilePattern", stable: float) -> str:
    if scan.fault:
        return scan.fault
    if file := scan.youngest:
        return f"{file.path!r} is there, and has yet to stay unchanged for {durations.spell(stable)}."
    if file := scan.too_old:
        return f"{file.path!r} is there, but is older than 'since' allows."
    if scan.is_empty:
        return f"No file matches {scan.absolute(pattern.text)!r}."
    return f"Each file that matches {pattern.text!r} has started a run already."
