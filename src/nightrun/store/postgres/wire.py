"""One connection to PostgreSQL: any number of statements in one round trip, and never a wait without end.

It uses libpq's pipeline through psycopg's `pq` layer. The cursor layer has no deadline for an answer.
"""

import math
import os
import select
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

import psycopg
from psycopg import pq
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Transformer
from psycopg.copy import Copy, Writer
from psycopg.pq.abc import PGresult
from psycopg.types.numeric import NumericBinaryLoader

from nightrun.store.postgres.address import Address
from nightrun.store.postgres.sql import parameters
from nightrun.store.transaction import Row

Statement = tuple[bytes, Sequence[Any]]

_BINARY = pq.Format.BINARY
_SYNC, _FAILED = int(pq.ExecStatus.PIPELINE_SYNC), int(pq.ExecStatus.FATAL_ERROR)
_PREPARED = int(pq.ExecStatus.COMMAND_OK)


class Broken(Exception):
    """The connection is gone, or could not be made."""


class Silent(Broken):
    """The server did not answer in time."""


class ReadOnly(Broken):
    """The server takes no changes, so it has stored none. Its address may lead to another one by now."""

    def __init__(self) -> None:
        super().__init__("the server is a standby, or read-only")


class InDoubt(Broken):
    """A commit may have gone through or not."""


class _Number(NumericBinaryLoader):
    """Sums and averages come as int or float, as they do from SQLite."""

    def load(self, data: Buffer) -> Any:
        number = super().load(data)
        return int(number) if number.as_tuple().exponent == 0 else float(number)


_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_loader("numeric", _Number)


class _CopyData(Writer):
    """Takes what psycopg would send for a COPY."""

    def __init__(self, send: Callable[[Buffer], None]) -> None:
        self._send = send

    def write(self, data: Buffer) -> None:
        self._send(data)


class Wire:
    def __init__(self, address: Address, seconds: float) -> None:
        options: dict[str, Any] = {"connect_timeout": math.ceil(min(seconds, 10)), **address.options}
        wanted = options.setdefault(
            "target_session_attrs", os.environ.get("PGTARGETSESSIONATTRS") or "read-write"
        )
        self._must_be_writable = wanted == "read-write"
        try:
            self._connection = psycopg.connect(**options)
        except psycopg.Error as error:
            if _cause(error) == "session is read-only":
                raise ReadOnly from None
            raise Broken(_cause(error)) from None
        self._libpq = self._connection.pgconn
        self._libpq.enter_pipeline_mode()
        self.socket = self._libpq.socket
        self.encoding = (self._libpq.parameter_status(b"server_encoding") or b"").decode()
        self._poller = select.poll()
        self._poller.register(self.socket, select.POLLIN)
        self._loaders: dict[bytes, psycopg.abc.Transformer] = {}
        self._names: dict[bytes, bytes] = {}
        self._numbers = count(1)
        self._is_owed_answer = False  # to a statement that was posted
        self.settings = b""  # the statement that made the session's own
        # A pooler makes up the process number that it tells its clients. Behind one, each transaction
        # may get another session, so nothing is left in it: no prepared statement and no LISTEN.
        self.is_pooled = True
        (answer,) = self.exchange([(b"SELECT pg_backend_pid()", ())], seconds)
        self.is_pooled = self.rows(answer) != [(self._libpq.backend_pid,)]

    def exchange(self, statements: Sequence[Statement], seconds: float | None) -> list[PGresult]:
        """Give each statement's answer, or raise the first one's error. `seconds` limits each silence."""
        encoded = [(sql, *parameters(values)) for sql, values in statements]
        try:
            preparing = self._send(encoded)
            if self._is_owed_answer:
                self._receive(seconds)
                self._is_owed_answer = False
            answers = self._receive(seconds)
        except BaseException as error:
            self.close()  # nobody knows what is still on its way
            if isinstance(error, psycopg.OperationalError):
                raise Broken(_cause(error)) from None
            raise
        failure = next((answer for answer in answers if answer.status == _FAILED), None)
        for place, sql in reversed(preparing):
            if answers.pop(place).status != _PREPARED:
                del self._names[sql]
        if failure is not None:
            refusal = psycopg.errors.error_from_result(failure)
            if isinstance(refusal, psycopg.errors.ReadOnlySqlTransaction):
                self.close()
                raise ReadOnly
            raise refusal
        return answers

    def post(self, sql: bytes) -> None:
        """Send a statement whose answer is of no interest, and do not wait for it."""
        assert not self._is_owed_answer
        try:
            self._libpq.send_query_params(sql, None)
            self._libpq.pipeline_sync()
            self._libpq.flush()
        except psycopg.OperationalError as error:
            raise Broken(_cause(error)) from None
        self._is_owed_answer = True

    def copy(self, sql: bytes, types: Sequence[int], rows: Iterable[Row], seconds: float) -> None:
        """Run a binary COPY FROM STDIN, which a pipeline does not take. The server stores rows while more are made."""
        libpq, failure = self._libpq, None
        try:
            libpq.exit_pipeline_mode()
            libpq.send_query(sql)
            answer = self._next_answer(seconds)
            if answer and answer.status == pq.ExecStatus.COPY_IN:
                try:
                    self._send_rows(types, rows, seconds)
                except (Broken, psycopg.OperationalError):
                    raise
                except Exception as error:  # of the rows, so the connection can serve on
                    failure = error
                while not libpq.put_copy_end(b"abandoned" if failure else None):
                    self._flush(seconds)
                answer = self._next_answer(seconds)
            while self._next_answer(seconds):
                pass
            libpq.enter_pipeline_mode()
        except BaseException as error:
            self.close()
            if isinstance(error, psycopg.OperationalError):
                raise Broken(_cause(error)) from None
            raise
        if answer and answer.status == _FAILED:
            raise failure or psycopg.errors.error_from_result(answer)

    def _send_rows(self, types: Sequence[int], rows: Iterable[Row], seconds: float) -> None:
        def send(data: Buffer) -> None:
            while not self._libpq.put_copy_data(data):
                self._flush(seconds)
            self._flush(seconds)

        with Copy(self._connection.cursor(), binary=True, writer=_CopyData(send)) as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)

    def rows(self, answer: PGresult, sql: bytes | None = None) -> list[Row]:
        """Given the statement, it keeps what it has found out about the columns for the next time."""
        if not answer.ntuples:
            return []
        known = self._loaders.get(sql) if sql else None
        loader = known or Transformer(_ADAPTERS)
        loader.set_pgresult(answer, set_loaders=not known)
        rows: list[Row] = loader.load_rows(0, answer.ntuples, tuple)
        loader.set_pgresult(None, set_loaders=False)
        if sql:
            self._loaders[sql] = loader
        return rows

    def require_writable(self) -> None:
        """Even a reader leaves a primary that has stepped down, since its rows grow stale."""
        is_read_only = self._libpq.parameter_status(b"default_transaction_read_only") == b"on"
        if is_read_only and self._must_be_writable and not self.is_pooled:
            self.close()
            raise ReadOnly

    def take_notifications(self) -> None:
        """Throw away those that have come."""
        try:
            self._libpq.consume_input()
        except psycopg.OperationalError as error:
            raise Broken(_cause(error)) from None
        while self._libpq.notifies():
            pass

    @property
    def is_open(self) -> bool:
        return not self._connection.closed

    @property
    def was_dropped(self) -> bool:
        """Between transactions, a server speaks only to answer what was posted, and to say goodbye."""
        try:
            while self._is_owed_answer and self._poller.poll(0):
                self._libpq.consume_input()
                while self._is_owed_answer and not self._libpq.is_busy():
                    if (answer := self._libpq.get_result()) is not None:
                        self._is_owed_answer = answer.status != _SYNC
                    elif not self.is_open:
                        return True
        except psycopg.OperationalError:
            return True
        return not self._is_owed_answer and bool(self._poller.poll(0))

    def close(self) -> None:
        self._connection.close()

    def _send(
        self, statements: Sequence[tuple[bytes, list[bytes | None], list[Any] | None]]
    ) -> list[tuple[int, bytes]]:
        """Give each statement that had to be prepared, after the place of that answer."""
        libpq, names = self._libpq, self._names
        preparing: list[tuple[int, bytes]] = []
        for place, (sql, values, formats) in enumerate(statements):
            if self.is_pooled:
                libpq.send_query_params(sql, values, None, formats, _BINARY)
                continue
            name = names.get(sql)
            if name is None:
                name = names[sql] = b"%x" % next(self._numbers)
                libpq.send_prepare(name, sql)
                preparing.append((place + len(preparing), sql))
            libpq.send_query_prepared(name, values, formats, _BINARY)
        libpq.pipeline_sync()
        return preparing

    def _receive(self, seconds: float | None) -> list[PGresult]:
        libpq = self._libpq
        self._flush(seconds)
        answers: list[PGresult] = []
        while True:
            while libpq.is_busy():
                self._wait(seconds)
            answer = libpq.get_result()
            if answer is not None:
                if answer.status == _SYNC:
                    return answers
                answers.append(answer)
            elif not self.is_open:
                raise Broken("the connection broke")

    def _next_answer(self, seconds: float) -> PGresult | None:
        self._flush(seconds)
        while self._libpq.is_busy():
            self._wait(seconds)
        return self._libpq.get_result()

    def _flush(self, seconds: float | None) -> None:
        while self._libpq.flush():
            self._poller.modify(self.socket, select.POLLIN | select.POLLOUT)
            self._wait(seconds)
            self._poller.modify(self.socket, select.POLLIN)

    def _wait(self, seconds: float | None) -> None:
        if not self._poller.poll(seconds and seconds * 1000):
            raise Silent(f"the server has not answered for {seconds:g} s")
        self._libpq.consume_input()


def _cause(error: psycopg.Error) -> str:
    """libpq repeats the address before the cause, and adds lines of guesses after it."""
    return " ".join(str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").split())
