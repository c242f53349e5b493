"""Give the space of deleted rows back to the disk, without keeping the instances waiting for long."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from nightrun.model import limits
from nightrun.model.errors import Unavailable
from nightrun.model.sizes import spell_size
from nightrun.store.administration import instances
from nightrun.store.database import Database
from nightrun.store.maintenance import upkeep
from nightrun.store.maintenance.deleting import BULKY
from nightrun.store.sqlite import reserve
from nightrun.store.sqlite.database import Connection, SQLite
from nightrun.store.transaction import Row

# A file that release 0.1.0 made has to be rewritten once, which keeps all other writers out.
_QUICK_REWRITE = 128 * limits.MIB
_STEP_BYTES, _STEP_SECONDS, _PAGES_AT_ONCE = 2 * limits.MIB, 0.05, 16
_LONGEST_LOG = 32 * limits.MIB
_READERS_SECONDS = 3


class _Pages(NamedTuple):
    size: int
    total: int
    free: int
    can_move: bool  # whether the file knows where each page is referred to

    @property
    def used_bytes(self) -> int:
        return (self.total - self.free) * self.size


def on_disk(database: Database) -> int:
    """In bytes. On SQLite, with the write-ahead log."""
    with database.transaction("read") as tx:
        if not isinstance(database, SQLite):
            return upkeep.size(tx)
    return os.path.getsize(database.label) + _log_bytes(database)


def keep_reserve(database: Database) -> None:
    if isinstance(database, SQLite):
        reserve.keep(database.label)


@contextmanager
def using_reserve(database: Database) -> Iterator[None]:
    """For work that makes room, and has to get through on a disk that has none."""
    if isinstance(database, SQLite):
        reserve.give_up_if_full(database.label)
    try:
        yield
    finally:
        keep_reserve(database)


def keep_up(database: Database) -> None:
    """Between the batches of a deletion. SQLite searches its free pages for each that it gives back."""
    if isinstance(database, SQLite):
        _move_pages(database, at_least=_STEP_BYTES)


def give_back(database: Database) -> str | None:
    """All that can be. If the disk does not get all of it, a sentence says why."""
    if not isinstance(database, SQLite):
        return _vacuum_postgres(database)
    cause = None if _pages(database).can_move else _rewrite(database)
    give_up = time.monotonic() + _READERS_SECONDS
    while not (_move_pages(database) and _cut_file(database)):
        if time.monotonic() > give_up:
            return cause or "Another program, such as a backup, is reading it. Afterwards: nightrun shrink"
        time.sleep(0.02)
    return cause


def needs_stop(database: Database) -> bool:
    """Whether space can be given back only after a rewrite that would keep instances waiting too long."""
    if not isinstance(database, SQLite):
        return False
    pages = _pages(database)
    return not pages.can_move and pages.used_bytes > _QUICK_REWRITE


def _move_pages(database: SQLite, at_least: int = 0) -> bool:
    """From the file's end into its gaps. False if a reader would make the log grow without end."""
    pages = _pages(database)
    left = pages.free if pages.can_move and pages.free * pages.size >= at_least else 0
    while True:
        written, copied = _copy_log(database)
        if left <= 0:
            return True
        room = _free_bytes(database)
        if copied < written and written * pages.size > min(_LONGEST_LOG, room):
            return False
        # Each page that moves can change three others.
        goal = left - min(_STEP_BYTES, (room + _log_bytes(database)) // 8) // pages.size
        with database.transaction("append") as tx:
            began = time.monotonic()
            while True:
                tx.rows(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
                left -= _PAGES_AT_ONCE
                if left <= max(goal, 0) or time.monotonic() > began + _STEP_SECONDS:
                    break
        time.sleep(time.monotonic() - began)  # the others have the database for as long


def _copy_log(database: SQLite) -> tuple[int, int]:
    """How many pages it has, and how many are copied. After the last it starts again, and needs no more room."""
    pages = _pages(database)
    if pages.total * pages.size - os.path.getsize(database.label) > _free_bytes(database):
        # Trying would take the last room, and the file need not grow once its free pages are gone.
        return 0, 0
    ((_, written, copied),) = _outside(database, "PRAGMA wal_checkpoint(PASSIVE)")
    return written, copied


def _cut_file(database: SQLite) -> bool:
    """Whether the file now ends with its last page. The log is emptied too, if nobody is using it."""
    _outside(database, "PRAGMA wal_checkpoint(TRUNCATE)", seconds=_STEP_SECONDS)
    pages = _pages(database)
    return os.path.getsize(database.label) <= pages.total * pages.size


def _rewrite(database: SQLite) -> str | None:
    used, once = _pages(database).used_bytes, "It is from release 0.1.0, and must be rewritten once to shrink"
    is_large = used > _QUICK_REWRITE
    with database.transaction("read") as tx:
        if is_large and database.living(instances.every(tx), tx.now):
            return f"{once}, which would keep the instances waiting. Stop them, then: nightrun shrink"
    # The new content goes through the log. Filling the disk in vain would harm the runs.
    if (lacking := used * 11 // 10 - _free_bytes(database) - _log_bytes(database)) > 0:
        return f"{once}, which needs {spell_size(lacking)} more on its disk. Make room, then: nightrun shrink"
    try:
        copy = "FILE" if is_large else "MEMORY"
        _outside(database, f"PRAGMA temp_store = {copy}; PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    except Unavailable as error:
        return f"{once}, which failed: {error}. To try again: nightrun shrink"
    finally:
        _outside(database, "PRAGMA temp_store = MEMORY")
    return None


def _vacuum_postgres(database: Database) -> str:
    from nightrun.store.postgres.sql import SCHEMA
    from nightrun.store.postgres.transaction import Connection as PostgresConnection

    with database.transaction("read") as tx:
        assert isinstance(tx, PostgresConnection)
        tx.outside(f"VACUUM (SKIP_LOCKED) {', '.join(f'{SCHEMA}.{table}' for table in BULKY)}")
    return "PostgreSQL gives back only the space at a table's end, and uses the rest for new output."


def _pages(database: SQLite) -> _Pages:
    with database.transaction("read") as tx:
        names = ("page_size", "page_count", "freelist_count", "auto_vacuum")
        size, total, free, mode = (tx.rows(f"SELECT * FROM pragma_{name}()")[0][0] for name in names)
    return _Pages(size, total, free, bool(mode))


def _outside(database: SQLite, sql: str, seconds: float | None = None) -> list[Row]:
    with database.transaction("read") as tx:
        assert isinstance(tx, Connection)
        return tx.outside(sql, seconds)


def _free_bytes(database: SQLite) -> int:
    return shutil.disk_usage(database.label).free


def _log_bytes(database: SQLite) -> int:
    with suppress(FileNotFoundError):
        return os.path.getsize(f"{os.path.realpath(database.label)}-wal")
    return 0
