"""The dialect seam: what the SQL in this package needs from a database.

SQL is written once, with `?` for values. Two spellings take a whole set as one value, made by `each`:
`column IN each(?)`, and `FROM each(?)`, whose one column is `value`, in the order given.
That column is text on PostgreSQL, so numbers need `CAST(value AS BIGINT)`.
`column IN listed(SELECT ...)` looks up each row that the subquery gives.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, Literal

from msgspec import Struct

from nightrun.model.seen import Seen
from nightrun.store.loaded_runs import LoadedRuns

# "write" is for status changes and events, one at a time. "append" is for what can go on beside them.
Mode = Literal["read", "append", "write"]
Row = tuple[Any, ...]
Query = tuple[str, Sequence[Any]]

SYSTEM_USER = "nightrun"
_STOPPING_SECONDS = 1.0


class Timeouts(Struct):
    """How many seconds a database's transactions wait, and are waited for."""

    lock: float  # for the write lock, or for a server that restarts
    answer: float  # for any sign of the server
    idle_transaction: float = 20  # a transaction that stands still this long is taken for frozen, and ended
    confirms_commits: bool = True  # whether to find out what became of a commit whose answer was lost
    is_wanted: Callable[[], bool] | None = None  # a step's: it waits for as long as this holds

    def allow(self, waited: float) -> bool:
        """Whether to go on waiting for a database that is locked or away."""
        if self.is_wanted:
            return waited < _STOPPING_SECONDS or self.is_wanted()
        return waited < self.lock


class Transaction(ABC):
    """A connection, used for one transaction at a time."""

    now: float = 0  # the one instant at which everything in the transaction happens
    clock_offset: float = 0  # by how much the database's clock is ahead of that, after a jump
    user: str  # who acts, and why, for the audit trail
    reason: str | None
    seen: Seen | None = None  # by that user, if they act from a page
    jobs: Sequence[str]  # the patterns that the user is limited to; with none, every job is seen
    runs: LoadedRuns
    revisions: int  # by how much it has raised the system's revision
    first_answers: list[list[Row]]  # to the queries that went with its beginning
    mode: Mode
    definitions: dict[int, Any]  # the database's cache of them, which all its connections share
    answers: dict[tuple[Any, ...], list[Row]] | None = None  # see `remember_answers`
    more_writes_follow: bool  # whether its opener will write more, even after `insert_last`

    @property
    def wakes(self) -> bool:
        """Whether instances have something to look at after the commit."""
        return self.runs.wakes or self.revisions > 0

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        if self.answers is not None:
            return self.ask([(sql, values)])[0]
        self._precede(sql)
        return self._ask([(sql, values)])[0]

    def large_rows(self, sql: str, values: Sequence[Any]) -> list[Row]:
        """They are never remembered, so that reading piece by piece holds one piece in memory."""
        self._precede(sql)
        return self._ask([(sql, values)])[0]

    def remember_answers(self) -> None:
        """From now on, no query is asked twice. It is for a reader that comes to the same facts by many ways.

        Such a reader can also `ask` several queries in one round trip, and then call the functions that read them.
        """
        assert self.mode == "read", "only a reader's answers stay the same"
        if self.answers is None:
            self.answers = {}

    def ask(self, queries: Sequence[Query]) -> list[list[Row]]:
        """The rows of each, in one round trip."""
        if self.answers is not None:
            if new := [(sql, values) for sql, values in queries if (sql, *values) not in self.answers]:
                self.answers.update(zip([(sql, *values) for sql, values in new], self._ask(new), strict=True))
            return [list(self.answers[sql, *values]) for sql, values in queries]
        for sql, _ in queries:
            self._precede(sql)
        return self._ask(queries) if queries else []

    def write(self, sql: str, values: Sequence[Any] = ()) -> None:
        """Run a statement without a result. It may be sent later, but before the next query."""
        self.write_many(sql, (values,))

    def write_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self._precede(sql)
            self._write(sql, rows)

    def load(self, table: str, columns: Sequence[str], batches: Iterable[Sequence[Row]]) -> None:
        """Insert any number of rows, with one batch of them in memory at a time."""
        self._load(f'"{table}"', ", ".join(f'"{column}"' for column in columns), batches)

    def store_runs(self) -> None:
        for fields, rows in self.runs.take_changes():
            self._update_runs(fields, rows)

    def _precede(self, sql: str) -> None:
        """A statement about runs finds the loaded ones as they are in memory."""
        if self.runs.changes and _is_about_runs(sql):
            self.store_runs()

    @abstractmethod
    def _ask(self, queries: Sequence[Query]) -> list[list[Row]]: ...

    @abstractmethod
    def _write(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...

    @abstractmethod
    def _load(self, table: str, columns: str, batches: Iterable[Sequence[Row]]) -> None: ...

    def _update_runs(self, fields: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
        """Each row has the values of the fields, and then a run's number."""
        self._write(update_sql(fields), rows)

    def flush(self) -> None:  # noqa: B027
        """Send the writes that wait, so that an error in one of them shows now."""

    def read_last(self, sql: str, values: Sequence[Any]) -> list[Row]:
        """The last query of a read transaction, whose end may go out with it."""
        return self.rows(sql, values)

    def insert_last(self, sql: str, values: Sequence[Any]) -> int:
        """Insert one row and give its id. Nothing may follow, because the commit may go out with it."""
        self.store_runs()
        return self._insert_last(sql, values)

    @abstractmethod
    def _insert_last(self, sql: str, values: Sequence[Any]) -> int: ...

    def attempt(self, change: Callable[[], object]) -> Exception | None:
        """Make a change, or undo it and give the error if it fails on its data. The transaction goes on."""
        self.store_runs()
        restore_runs, revisions = self.runs.savepoint(), self.revisions
        self.rows("SAVEPOINT attempt")
        try:
            change()
            self.store_runs()
            self.rows("RELEASE attempt")
        except Exception as error:
            if self.outage(error):
                raise
            restore_runs()
            self.revisions = revisions
            self.undo_attempt()
            return error
        return None

    def undo_attempt(self) -> None:
        self.rows("ROLLBACK TO attempt")
        self.rows("RELEASE attempt")

    @abstractmethod
    def each(self, values: Sequence[int] | Sequence[str]) -> object: ...

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    def make_room(self) -> None:  # noqa: B027
        """Create what the dialect needs before the first table."""

    @abstractmethod
    def change_schema(self, script: str) -> None: ...

    @abstractmethod
    def begin(self, first: Sequence[Query]) -> tuple[float, list[list[Row]]]:
        """Connect if need be. Give the time by the clock that all instances share, and the rows of each query."""

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def rollback(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Disconnect until the next `begin`."""

    @abstractmethod
    def is_duplicate(self, error: BaseException, table: str) -> bool:
        """Whether the error says that the table has a row with that primary key already."""

    @abstractmethod
    def outage(self, error: BaseException) -> str | None:
        """The cause in words, if the error lies with the database's state rather than with the request."""

    @abstractmethod
    def can_be_repeated(self, error: BaseException) -> bool:
        """Whether that outage is of a kind that passes, and the transaction has surely stored nothing."""


class Listener(ABC):
    """An instance's end of the wake-ups. They are hints: a poll backs them."""

    @abstractmethod
    def fileno(self) -> int: ...

    @abstractmethod
    def drain(self) -> None: ...

    def mend(self) -> None:  # noqa: B027
        """Connect again, if the connection was lost."""

    @abstractmethod
    def close(self) -> None: ...


@cache
def update_sql(fields: tuple[str, ...]) -> str:
    return f"UPDATE runs SET {', '.join(f'{name} = ?' for name in fields)} WHERE id = ?"


@cache
def _is_about_runs(sql: str) -> bool:
    """A false alarm only stores changes sooner than they had to be."""
    return "runs" in re.findall(r"\w+", sql)
