"""No scheduler at all: one table behind the driver that nightrun uses, to show what a commit costs."""

import sys
from collections.abc import Sequence
from typing import Any


def connect(url: str) -> Any:
    if url:
        import psycopg

        return psycopg.connect(url, autocommit=True)
    import apsw

    connection = apsw.Connection("bare.db")
    connection.set_busy_timeout(10_000)
    connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
    as_in_nightrun = {"page_size": 2048, "journal_mode": "wal", "synchronous": "full", "fullfsync": 1}
    for name, value in as_in_nightrun.items():
        connection.pragma(name, value)
    return connection


class System:
    def __init__(self, url: str, indexed: bool = False) -> None:
        """`indexed`: as a queue must be, and a history that is listed by job and by user."""
        self._connection, self.driver = connect(url), "psycopg" if url else "apsw"
        opening = f"psycopg.connect({url!r})" if url else "apsw.Connection('bare.db')"
        query = f"import {self.driver}; print({opening}.execute('SELECT 1').fetchall())"
        self.shell_command = (sys.executable, "-c", query)
        self._insert = f"INSERT INTO runs VALUES ({'%s' if url else '?'}, 'ready', 'job', 'user')"
        self._connection.execute("CREATE TABLE runs (number integer, status text, job text, username text)")
        for column in ("status", "job", "username") if indexed else ():
            self._connection.execute(f"CREATE INDEX by_{column} ON runs ({column}, number)")

    def submit_each(self, _program: str, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._connection.execute(self._insert, (number,))

    def waiting(self) -> int:
        return int(self._connection.execute("SELECT count(*) FROM runs").fetchall()[0][0])
