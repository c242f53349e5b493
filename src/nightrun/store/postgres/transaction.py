"""The PostgreSQL dialect. Statements without a result wait, and go out with the next read or the commit."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import psycopg
from psycopg.errors import LockNotAvailable, UniqueViolation
from psycopg.pq.abc import PGresult

from nightrun.store.postgres import receipts as postgres_receipts
from nightrun.store.postgres import sql as postgres_sql
from nightrun.store.postgres.begin import EVICT, LOCK_AND_TIME, TIME, opening, settings
from nightrun.store.postgres.listener import NOTIFY
from nightrun.store.postgres.server import Server
from nightrun.store.postgres.sql import SCHEMA
from nightrun.store.postgres.wire import Broken, InDoubt, ReadOnly, Silent, Statement, Wire
from nightrun.store.transaction import Query, Row, Transaction

_COMMIT: Statement = (b"COMMIT", ())
_BATCH = 1000  # so many waiting statements are sent before more join them
_ROWS_IN_UPDATE = 8  # each number of rows is a prepared statement of its own
_CLOCK_SECONDS = 1.0  # how long a reading of the server's clock is carried forward by our own
# Of the connection, the server's resources, its operator, its files, and rights; a frozen transaction; deadlock.
_OUTAGES = ("08", "53", "57", "58", "XX", "42501", "25P03", "40P01")
_PASSING = ("08", "53300", "55P03", "57", "25P03", "40P01")


class Connection(Transaction):
    def __init__(self, server: Server) -> None:
        self._server, self._timeouts = server, server.timeouts
        self._wire: Wire | None = None
        self._receipts = postgres_receipts.Receipts()
        self._waiting: list[Statement] = []
        self._begun = False  # whether the server has heard of this transaction
        self._reading = (0.0, 0.0, 0.0)  # the server's clock, with our monotonic and wall clocks just after

    def begin(self, first: Sequence[Query]) -> tuple[float, list[list[Row]]]:
        self._waiting, self._begun = [opening(self.mode)], False
        server, monotonic, wall = self._reading
        elapsed = time.monotonic() - monotonic
        # The wall clock shows whether this machine has slept meanwhile.
        if self.mode != "write" and elapsed < _CLOCK_SECONDS and time.time() - wall < _CLOCK_SECONDS:
            return server + elapsed, self._ask(first) if first else []
        try:
            ((now,),), *answers = self._ask([(LOCK_AND_TIME if self.mode == "write" else TIME, ()), *first])
        except LockNotAvailable:
            self.rollback()
            with suppress(psycopg.Error):
                self._ask([(EVICT, (self._timeouts.idle_transaction,))])
            self._begun = False
            raise
        self._reading = now, time.monotonic(), time.time()
        return now, answers

    def commit(self) -> None:
        if self.mode == "read":
            self.rollback()
        elif self._begun or self._waiting:
            self._commit(after_insert=False)

    def _insert_last(self, sql: str, values: Sequence[Any]) -> int:
        sql += " RETURNING id"
        if self.more_writes_follow:
            return int(self.rows(sql, values)[0][0])
        self._waiting.append((postgres_sql.statement(sql), values))
        return self._commit(after_insert=True)

    def _commit(self, *, after_insert: bool) -> int:
        """Give the id that the last statement returned, if it was an insert."""
        statements, self._waiting = self._waiting, []
        last = len(statements) - 1
        if self.wakes:
            statements.append((NOTIFY, (self._server.own_instance,)))
        if confirms := self._timeouts.confirms_commits:
            statements += self._receipts.next(self._reading[0], after_insert)
        statements.append(_COMMIT)
        is_whole = not self._begun
        while True:
            wire = self._open_wire() if self._begun else self._connected()
            self._begun = True
            try:
                answers = self._exchange(wire, statements, self._timeouts.answer)
                number: int = wire.rows(answers[last], statements[last][0])[0][0] if after_insert else 0
                break
            except Broken as error:
                self.close()
                if not confirms:
                    raise InDoubt(error) from None
                went_through, number = (False, 0) if isinstance(error, ReadOnly) else self._receipt(error)
                if went_through:
                    break
                if not is_whole:
                    raise Broken(f"{error}. Nothing was changed; try again") from None
                # Nothing of the transaction was seen, so it can be sent once more.
                statements[-2:-1] = self._receipts.next(self._reading[0], after_insert)
                is_whole = False
        self._begun = False
        if self.wakes and wire.is_pooled and self._server.local_wake_ups:
            self._server.local_wake_ups.send()
        return number

    def _receipt(self, error: Broken) -> Row:
        question, began = self._receipts.question(), time.monotonic()
        while self._timeouts.allow(time.monotonic() - began):
            try:
                wire = self._wire = self._server.connect(waits=False)
                answers = self._exchange(wire, [opening("append"), question, _COMMIT], self._timeouts.answer)
                return wire.rows(answers[-2])[0]
            except (Broken, psycopg.Error):
                self.close()
                time.sleep(0.05)
        raise InDoubt(
            f"{error}, during a commit. It is not known whether the change was stored: look before you repeat it"
        ) from None

    def rollback(self) -> None:
        self._waiting = []
        if self._begun and self._wire and self._wire.is_open:
            try:
                # Nothing depends on when a reader ends. But a pooler may not expect the next BEGIN before it has.
                if self.mode == "read" and not self._wire.is_pooled:
                    self._wire.post(b"ROLLBACK")
                else:
                    self._wire.exchange([(b"ROLLBACK", ())], self._timeouts.answer)
            except (Broken, psycopg.Error):
                self.close()
        self._begun = False

    def close(self) -> None:
        if self._wire:
            self._wire.close()
        self._wire, self._begun = None, False

    def _ask(self, queries: Sequence[Query]) -> list[list[Row]]:
        statements = [(postgres_sql.statement(sql), values) for sql, values in queries]
        self._waiting += statements
        answers, wire = self._flush(self._timeouts.answer)[-len(statements) :], self._open_wire()
        return [wire.rows(answer, sql) for answer, (sql, _) in zip(answers, statements, strict=True)]

    def flush(self) -> None:
        if self._waiting:
            self._flush(self._timeouts.answer)

    def read_last(self, sql: str, values: Sequence[Any]) -> list[Row]:
        assert self.mode == "read"
        statement = postgres_sql.statement(sql)
        self._waiting += ((statement, values), (b"ROLLBACK", ()))
        answer, self._begun = self._flush(self._timeouts.answer)[-2], False
        return self._open_wire().rows(answer, statement)

    def _write(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        statement = postgres_sql.statement(sql)
        self._queue([(statement, values) for values in rows])

    def _load(self, table: str, columns: str, batches: Iterable[Sequence[Row]]) -> None:
        self._waiting.append((f"SELECT {columns} FROM {table} LIMIT 0".encode(), ()))
        empty = self._flush(self._timeouts.answer)[-1]
        self._open_wire().copy(
            f"COPY {table} ({columns}) FROM STDIN (FORMAT binary)".encode(),
            [empty.ftype(place) for place in range(empty.nfields)],
            chain.from_iterable(map(postgres_sql.without_nul, batches)),
            self._timeouts.answer,
        )

    def _update_runs(self, fields: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
        groups = (rows[start : start + _ROWS_IN_UPDATE] for start in range(0, len(rows), _ROWS_IN_UPDATE))
        self._queue(
            [
                (postgres_sql.update_runs(fields, len(some)), [value for row in some for value in row])
                for some in groups
            ]
        )

    def _queue(self, statements: Sequence[Statement]) -> None:
        """What is handed over at once is in memory anyway, so it is never split into several round trips."""
        if len(self._waiting) >= _BATCH:
            self._flush(self._timeouts.answer)
        self._waiting += statements

    def undo_attempt(self) -> None:
        self._waiting = []
        super().undo_attempt()

    def each(self, values: Sequence[int] | Sequence[str]) -> object:
        return postgres_sql.array(values)

    def has_table(self, name: str) -> bool:
        # Not to_regclass(): its cache can be older than the lock that this transaction waited for.
        return bool(
            self.rows("SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = ?", (SCHEMA, name))
        )

    def make_room(self) -> None:
        # IF NOT EXISTS would need the right to create schemas even where an admin has made this one.
        if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = ?", (SCHEMA,)):
            self.write(f"CREATE SCHEMA {SCHEMA}")
        self.change_schema(postgres_receipts.TABLE)

    def change_schema(self, script: str) -> None:
        self._waiting.append((postgres_sql.schema_change(script), ()))
        self._flush(None)  # a new index on a long history takes its time

    def outside(self, sql: str) -> None:
        """End a read transaction, and run what cannot be part of one, however long it takes."""
        self.rollback()
        self._connected().exchange([(sql.encode(), ())], None)

    def is_duplicate(self, error: BaseException, table: str) -> bool:
        return isinstance(error, UniqueViolation) and error.diag.constraint_name == f"{table}_pkey"

    def outage(self, error: BaseException) -> str | None:
        if isinstance(error, Broken):
            return str(error)
        if isinstance(error, LockNotAvailable):
            return "another program keeps it locked"
        if isinstance(error, psycopg.DataError):  # one from psycopg itself has no code either
            return None
        if isinstance(error, psycopg.Error) and (error.sqlstate or "08").startswith(_OUTAGES):
            return error.diag.message_primary or "the connection broke"
        return None

    def can_be_repeated(self, error: BaseException) -> bool:
        if isinstance(error, psycopg.Error):
            return (error.sqlstate or "08").startswith(_PASSING)
        return not isinstance(error, InDoubt)

    def _flush(self, seconds: float | None) -> list[PGresult]:
        statements, self._waiting = self._waiting, []
        if not self._begun:
            wire, self._begun = self._connected(), True
            try:
                answers = self._exchange(wire, statements, seconds)
                wire.require_writable()
                return answers
            except Silent:
                raise
            except Broken:
                # Nothing of the transaction was seen yet, so it can as well begin on a new connection.
                self._connected()
                self._begun = True
        return self._exchange(self._open_wire(), statements, seconds)

    def _exchange(self, wire: Wire, statements: list[Statement], seconds: float | None) -> list[PGresult]:
        """Which settings a transaction needs is known only here, with the connection that it begins on."""
        needed = settings(wire, self.mode, self._timeouts) if statements[0][0].startswith(b"BEGIN") else []
        return wire.exchange([statements[0], *needed, *statements[1:]], seconds)[len(needed) :]

    def _open_wire(self) -> Wire:
        if not (self._wire and self._wire.is_open):
            raise Broken("the connection broke. Nothing was changed; try again")
        return self._wire

    def _connected(self) -> Wire:
        if self._wire is None or not self._wire.is_open or self._wire.was_dropped:
            self.close()
            self._wire = self._server.connect()
        return self._wire
