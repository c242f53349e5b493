"""Notice that a file which has started a run has left its folder, so that it is a new file if it comes back.

Its record is kept until then: a copy on another machine, or an outdated view of a shared folder, must start nothing.
"""

from collections.abc import Sequence
from math import inf

from nightrun.formats import file_trace
from nightrun.store.database import Database
from nightrun.store.triggers import watches
from nightrun.store.triggers.watches import TakenFile

_PAGE = 1000
_MANY, _REST_SECONDS = 20, 1.0  # after a page with more files than this, the next has to wait


class Departures:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._after = ""
        self._rests_from = -inf

    def look(self, now: float) -> None:
        """Ask about the next page of files. That needs no waiting run, and no memory of an earlier life."""
        if self._rests_from <= now < self._rests_from + _REST_SECONDS:
            return
        with self._database.transaction("read") as tx:
            page = watches.files_in_place(tx, self._after, _PAGE)
        self._after = page[-1].digest if len(page) == _PAGE else ""
        self._rests_from = now if len(page) > _MANY else -inf
        self._note(page, seen_here=False)

    def note_vanished(self, digests: Sequence[str]) -> None:
        """This instance has seen these files, and no longer does."""
        with self._database.transaction("read") as tx:
            taken = [file for file in watches.taken_records(tx, digests) if not file.gone]
        self._note(taken, seen_here=True)

    def still_taken(self, digests: Sequence[str]) -> set[str]:
        """Of the files that this instance sees, those that have started a run and have not come back since."""
        with self._database.transaction("read") as tx:
            taken = watches.taken_records(tx, digests)
        if back := {file for file in taken if file.gone and file_trace.is_back(file.trace)}:
            with self._database.transaction("write") as tx:
                watches.forget_files(tx, list(back))
        return {file.digest for file in taken if file not in back}

    def _note(self, taken: Sequence[TakenFile], *, seen_here: bool) -> None:
        changed = []
        for file in taken:
            gone, trace = file_trace.follow(file.trace, seen_here=seen_here)
            if gone or trace != file.trace:
                changed.append(file._replace(gone=gone, trace=trace))
        if changed:
            with self._database.transaction("write") as tx:
                watches.update_files(tx, changed)
