"""The SQLite dialect."""

import os
import re
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import apsw
from msgspec.json import encode

from nightrun.model.state import InstanceRecord
from nightrun.store.administration import presence
from nightrun.store.database import Clock, Database
from nightrun.store.sqlite import reserve
from nightrun.store.sqlite.linked_home import instance_folder_of
from nightrun.store.transaction import Listener, Query, Row, Timeouts, Transaction

_OUTAGES: dict[type[BaseException], str] = {
    apsw.BusyError: "another program keeps it locked",
    apsw.FullError: "the disk is full",
    apsw.IOError: "reading or writing the file failed. Is the disk full?",
    apsw.CantOpenError: "the file cannot be opened. Check the permissions of the file and its folder",
    apsw.ReadOnlyError: "the file or its folder is not writable",
    apsw.NotADBError: "the file is not a SQLite database",
    apsw.CorruptError: "the file is damaged. Restore a backup",
}


class SQLite(Database):
    worth_a_turn = 3

    def __init__(self, path: Path, clock: Clock | None, timeout: float) -> None:
        super().__init__(clock, timeout)
        self.label = str(path)
        self.instance_folder = instance_folder_of(path)
        self._wake_ups = presence.WakeUps(self.instance_folder)

    def connection(self) -> Transaction:
        return Connection(self.label, self.timeouts, self._wake_ups)

    def listen(self, instance: str) -> Listener:
        return self._wake_ups.listen(instance)

    def sees_lock_of(self, instance: InstanceRecord) -> bool:
        return True


class Connection(Transaction):
    _cursor: apsw.Cursor

    def __init__(self, path: str, timeouts: Timeouts, wake_ups: presence.WakeUps) -> None:
        self._path, self._timeouts, self._wake_ups = path, timeouts, wake_ups
        self._open: apsw.Connection | None = None

    def _connect(self) -> None:
        if not os.path.exists(self._path):
            # SQLite would make the file readable by all, and gives its journal the same mode.
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        # The pool lends it to one thread at a time, so SQLite need not lock it for each value that it hands over.
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE | apsw.SQLITE_OPEN_NOMUTEX
        connection = apsw.Connection(self._path, flags, statementcachesize=400)
        # Otherwise SQLite plans a statement anew each time that a LIMIT is bound, at ten times the cost of running it.
        connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        connection.set_busy_handler(_Waiter(self._timeouts))
        # For a new file. A commit writes each page that it touched whole, and most commits touch a row or two.
        connection.execute("PRAGMA page_size = 2048")
        try:
            _set_up_file(connection, self._timeouts)
        except (apsw.IOError, apsw.FullError):
            if not reserve.make_room_to_open(self._path):
                raise
            _set_up_file(connection, self._timeouts)
        connection.execute(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
            "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864"
        ).fetchall()
        self._open, self._cursor = connection, connection.cursor()

    def begin(self, first: Sequence[Query]) -> tuple[float, list[list[Row]]]:
        if self._open is None:
            self._connect()
        self._cursor.execute("BEGIN" if self.mode == "read" else "BEGIN IMMEDIATE")
        return time.time(), self._ask(first)

    def commit(self) -> None:
        self._cursor.execute("COMMIT")
        if self.wakes:
            self._wake_ups.send()

    def rollback(self) -> None:
        if self._open and self._open.in_transaction:
            self._cursor.close(force=True)
            self._cursor = self._open.cursor()
            self._cursor.execute("ROLLBACK")

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None

    def _ask(self, queries: Sequence[Query]) -> list[list[Row]]:
        return [self._cursor.execute(_translate(sql), values).fetchall() for sql, values in queries]

    def _write(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._cursor.executemany(_translate(sql), rows)

    def _load(self, table: str, columns: str, batches: Iterable[Sequence[Row]]) -> None:
        for rows in filter(None, batches):
            self._write(f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def _insert_last(self, sql: str, values: Sequence[Any]) -> int:
        # RETURNING would build a temporary table, which costs as much as the insert.
        return self._cursor.execute(_translate(sql), values).connection.last_insert_rowid()

    def outside(self, sql: str, seconds: float | None = None) -> list[Row]:
        """Interrupt a read transaction for what cannot be part of one. It waits at most `seconds` for others."""
        self._cursor.execute("COMMIT")
        connection = self._cursor.connection
        connection.set_busy_handler(_Waiter(Timeouts(seconds, seconds) if seconds else self._timeouts))
        try:
            found = self._cursor.execute(sql).fetchall()
        finally:
            connection.set_busy_handler(_Waiter(self._timeouts))
        self._cursor.execute("BEGIN")
        return found

    def each(self, values: Sequence[int] | Sequence[str]) -> object:
        return encode(values).decode()

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?", (name,)))

    def change_schema(self, script: str) -> None:
        script = script.replace("convert_from(body, 'UTF8')", "CAST(body AS TEXT)")  # LIKE matches no BLOB
        # SQLite adds no key to a table that exists.
        script = re.sub(
            r"ALTER TABLE (\w+) .*ADD PRIMARY KEY", r"CREATE UNIQUE INDEX IF NOT EXISTS \1_key ON \1", script
        )
        self._cursor.execute(script.replace(" id ID,", " id INTEGER PRIMARY KEY,"))

    def is_duplicate(self, error: BaseException, table: str) -> bool:
        return isinstance(error, apsw.ConstraintError) and f"UNIQUE constraint failed: {table}." in str(error)

    def outage(self, error: BaseException) -> str | None:
        if isinstance(error, OSError) and error.filename == self._path:
            return f"the file cannot be created: {error.strerror}"
        return _OUTAGES.get(type(error))

    def can_be_repeated(self, error: BaseException) -> bool:
        return isinstance(error, apsw.BusyError)


class _Waiter:
    """Waits for the write lock in short naps. SQLite's own grow to 100 ms, which starves a waiter."""

    def __init__(self, timeouts: Timeouts) -> None:
        self._timeouts, self._since = timeouts, 0.0

    def __call__(self, tries: int) -> bool:
        if not tries:
            self._since = time.monotonic()
        time.sleep(0.0001 if tries < 200 else 0.002)
        return self._timeouts.allow(time.monotonic() - self._since)


def _set_up_file(connection: apsw.Connection, timeouts: Timeouts) -> None:
    # When two programs open a new file at once, SQLite refuses one without calling the busy handler.
    wait, tries = _Waiter(timeouts), 0
    while True:
        try:
            if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that it can shrink step by step
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except apsw.BusyError:
            if not wait(tries):
                raise
            tries += 1


@cache
def _translate(sql: str) -> str:
    sql = sql.replace("IN each(?)", "IN (SELECT value FROM json_each(?))")
    sql = sql.replace("IN listed(", "IN (")
    return sql.replace("FROM each(?)", "FROM json_each(?)")
