"""The dialect seam: what the SQL in this package needs from a database.

SQL is written once, with `?` for values. Two spellings take a whole set as one value, made by `each`:
`column IN each(?)`, and `FROM each(?)`, whose one column is `value`, in the order given.
That column is text on PostgreSQL, so numbers need `CAST(value AS BIGINT)`.
`column IN listed(SELECT ...)`, at a statement's end, looks up each row that the subquery gives.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

from msgspec import Struct

# "write" is for status changes and events, one at a time. "append" is for what can go on beside them.
Mode = Literal["read", "append", "write"]
Row = tuple[Any, ...]

SYSTEM_USER = "nightrun"


class Patience(Struct):
    """How many seconds a database's transactions wait, and are waited for."""

    turn: float  # for the write lock, or for a server that restarts
    silence: float  # for any sign of the server
    stall: float = 20  # a transaction that stands still this long is taken for frozen, and ended
    confirms: bool = True  # whether to find out what became of a commit whose answer was lost


class Transaction(ABC):
    """A connection, lent out for one transaction at a time."""

    now: float = 0  # the one instant at which everything in the transaction happens
    user: str  # who acts, and why, for the audit trail
    reason: str | None
    jobs: Sequence[str]  # the patterns that the user is limited to; with none, every job is seen
    wake: bool  # whether instances have something to look at after the commit
    definitions: dict[int, Any]  # the database's cache of them, which all its connections share
    has_sequel: bool  # whether its opener will write more, even after `insert_last`

    @abstractmethod
    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]: ...

    @abstractmethod
    def write(self, sql: str, values: Sequence[Any] = ()) -> None:
        """Run a statement without a result. It may be sent later, but before the next `rows`."""

    @abstractmethod
    def write_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...

    def update(self, table: str, fields: str, rows: Sequence[Sequence[Any]], *, unseen: bool = False) -> None:
        """Set fields, named with blanks between them. Each row has their values, and then an id of its own.

        `unseen` says that it changes the answer of nothing that was read ahead.
        """
        self.write_many(update_sql(table, fields), rows)

    def flush(self) -> None:  # noqa: B027
        """Send the writes that wait, so that an error in one of them shows now."""

    def read_last(self, sql: str, values: Sequence[Any]) -> list[Row]:
        """The last query of a read transaction, whose end may go out with it."""
        return self.rows(sql, values)

    def read_ahead(self, read: Callable[[], object]) -> None:  # noqa: B027
        """A hint that this call is likely to come soon. Its first query may go out with the next read."""

    def send_ahead(self) -> None:  # noqa: B027
        """A hint that no read follows soon, so that a server may as well start on the writes. Not in an attempt."""

    @abstractmethod
    def insert_last(self, sql: str, values: Sequence[Any]) -> int:
        """Insert one row and give its id. Nothing may follow, because the commit may go out with it."""

    def attempt(self, change: Callable[[], object]) -> Exception | None:
        """Make a change, or undo it and give the error if it fails on its data. The transaction goes on."""
        self.rows("SAVEPOINT attempt")
        try:
            change()
            self.rows("RELEASE attempt")
        except Exception as error:
            if self.outage(error):
                raise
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
    def begin(self, mode: Mode) -> float:
        """Connect if need be, and return the time by the clock that all instances share."""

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
def update_sql(table: str, fields: str) -> str:
    return f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in fields.split())} WHERE id = ?"
