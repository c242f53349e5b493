"""A home whose database is temporary, and from which nothing is sent."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import structs

from nightrun.home import Home, nearest_home
from nightrun.model.errors import BadInput
from nightrun.model.outbox import OutboxRow
from nightrun.model.settings import Settings
from nightrun.store.database import Clock, Database
from nightrun.store.opening import TIMEOUT, migrate
from nightrun.store.results import outbox
from nightrun.store.sqlite.database import Connection, SQLite
from nightrun.store.transaction import Transaction
from nightrun.timing import wall_clock

JobFiles = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_PAGE = 500


class _UnsyncedConnection(Connection):
    def _connect(self) -> None:
        super()._connect()
        self._cursor.execute("PRAGMA synchronous = OFF")


class _TemporaryDatabase(SQLite):
    """It need not outlast a crash, so no commit waits for the disk."""

    worth_a_turn = 0

    def connection(self) -> Transaction:
        return _UnsyncedConnection(self.label, self.timeouts, self._wake_ups)


def paths_of(files: JobFiles) -> list[Path]:
    return [Path(each).absolute() for each in ([files] if isinstance(files, str | os.PathLike) else files)]


def temporary_home(stack: ExitStack, files: Sequence[Path], timezone: str | None) -> Home:
    """It has the folder and settings of the home that the job files lie in, if there is one."""
    folder = (files[0] if files[0].is_dir() else files[0].parent) if files else Path.cwd()
    real = nearest_home(folder) if files else None
    settings = structs.replace(real.settings, database=None) if real else Settings()
    if timezone is not None:
        if not isinstance(timezone, str):
            raise BadInput(f"timezone takes a zone's name such as 'Europe/Berlin', not {timezone!r}.")
        settings = structs.replace(settings, timezone=wall_clock.zone(timezone).key)
    home = Home(real.path if real else folder, settings)
    home.state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nightrun-")))
    home.database = str(home.state / "nightrun.db")
    home.delivers = home.runs_steps = False
    return home


def temporary_database(stack: ExitStack, home: Home, clock: Clock | None = None) -> Database:
    database = _TemporaryDatabase(Path(home.database), clock, TIMEOUT)
    stack.callback(database.close)
    migrate(database)
    return database


def outbox_rows(tx: Transaction) -> Iterator[OutboxRow]:
    """Oldest first. No sender has taken any."""
    first = 1
    while rows := outbox.load(tx, [*range(first, first + _PAGE)]):
        yield from rows
        first += _PAGE
