"""The runs that a write transaction has loaded: one object for each, whose changes are stored without being asked."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from math import inf
from operator import attrgetter
from typing import Any

from msgspec.structs import astuple, force_setattr

from nightrun.model.state import RunState

Place = tuple[str, float, int]  # in a queue: class, time and number


class StoredRun(RunState, gc=False):
    """A run as a transaction has read it. To change it, assign to its fields."""

    changes: defaultdict[int, set[str]] | None = None  # of a write transaction: the fields to store, by run

    def __setattr__(self, field: str, value: object) -> None:
        if getattr(self, field) != value:
            assert self.changes is not None, "only a write transaction changes the runs that it has loaded"
            force_setattr(self, field, value)
            self.changes[self.id].add(field)


class LoadedRuns:
    def __init__(self) -> None:
        self.by_number: dict[int, StoredRun] = {}
        self.changes: defaultdict[int, set[str]] = defaultdict(set)
        self.wakes = False  # whether a stored change gives instances something to look at
        # What is known of the runs that are not loaded, so that they need not be asked for:
        self.next_wake = -inf  # none is to be woken before this
        self.queues: dict[str, Place | None] = {}  # none is at this place or before; with None, at any

    def adopt(self, rows: Iterable[Sequence[Any]]) -> list[RunState]:
        """A run that is loaded already keeps its object, which is as new as its row or newer."""
        found: list[RunState] = []
        for row in rows:
            if (run := self.by_number.get(row[0])) is None:
                run = self.by_number[row[0]] = StoredRun(*row)
                force_setattr(run, "changes", self.changes)
            found.append(run)
        return found

    def take_changes(self) -> Iterator[tuple[tuple[str, ...], list[tuple[Any, ...]]]]:
        """For each set of changed fields, their names, and a row with their values and the number for each run."""
        alike: defaultdict[frozenset[str], list[StoredRun]] = defaultdict(list)
        for number, fields in self.changes.items():
            run = self.by_number[number]
            alike[frozenset(fields)].append(run)
            if (run.queue and "queue" in fields) or (run.wake_at is not None and "wake_at" in fields):
                self.wakes = True
        self.changes.clear()
        for changed, runs in alike.items():
            names, values_of = _reader(changed)
            yield names, list(map(values_of, runs))

    def note_unloaded_change(self) -> None:
        """Runs were woken or queued by a statement that did not load them."""
        self.wakes, self.next_wake, self.queues = True, -inf, {}

    def close(self) -> None:
        """A later assignment would be lost, so it is refused."""
        for run in self.by_number.values():
            force_setattr(run, "changes", None)

    def savepoint(self) -> Callable[[], None]:
        """Gives what takes the objects back to how they are now."""
        saved = [(run, astuple(run)) for run in self.by_number.values()]

        def restore() -> None:
            self.close()
            self.changes.clear()
            self.by_number = {run.id: run for run, _ in saved}
            for run, values in saved:
                for field, value in zip(StoredRun.__struct_fields__, values, strict=True):
                    force_setattr(run, field, value)
            self.note_unloaded_change()

        return restore


@cache
def _reader(fields: frozenset[str]) -> tuple[tuple[str, ...], Callable[[RunState], tuple[Any, ...]]]:
    names = tuple(sorted(fields))
    return names, attrgetter(*names, "id")
