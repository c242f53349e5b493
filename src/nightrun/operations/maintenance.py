"""Back up, restore and check the database."""

import os
from pathlib import Path

from nightrun.model.errors import BadInput
from nightrun.model.views.system import Restored, Shrunk
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.store.administration import audit
from nightrun.store.opening import stored_format


@operation("admin", local=True, cli=Cli("backup", Section.SYSTEM, 90, done="The backup is in {file}."))
def backup(call: Call, file: str | Path, *, overwrite: bool = False, reason: str | None = None) -> None:
    """Save the whole database in one file, while instances go on working.

    The file can be restored into SQLite or PostgreSQL. It does not hold the home's own files.

    Parameters:
        file: The file to write.
        overwrite: Replace an earlier backup of that name.
        reason: Why. Only with one does it go into the audit trail.

    Example:
        nightrun backup monday.backup
    """
    from nightrun.store.maintenance import backup_file
    from nightrun.store.maintenance.backup import batches

    with call.read() as tx:
        backup_file.write(_path(file), stored_format(tx), batches(tx), overwrite)
    if reason:
        with call.append(reason) as tx:
            audit.add(tx, "backup", str(_path(file)))


@operation("admin", local=True, cli=Cli("restore", Section.SYSTEM, 100, layout="system:restored"))
def restore(call: Call, file: str | Path, *, reason: str | None = None) -> Restored:
    """Load a backup into an empty database. The system comes up paused.

    Runs that were active in a work process end as lost, and are not retried. Waiting deliveries are held.

    Parameters:
        file: A file that `nightrun backup` wrote.
        reason: Why, for the audit trail.

    Example:
        nightrun restore monday.backup
    """
    from nightrun.lifecycle.restored import make_safe
    from nightrun.store.maintenance import backup_file
    from nightrun.store.maintenance.backup import load

    path = _path(file)
    with backup_file.read(path) as (version, content), call.write(reason) as tx:
        load(tx, str(path), version, content)
        audit.add(tx, "restore", str(path))
        return make_safe(tx)


@operation("admin")
def check_database(call: Call) -> list[str]:
    """Read the whole database, while instances go on working, and list what is damaged."""
    from nightrun.store.maintenance import upkeep

    with call.read() as tx:
        return upkeep.faults(tx)


@operation("admin")
def update_statistics(call: Call, *, reason: str | None = None) -> list[str]:
    """Update what the database's query planner knows about the large tables, and name them.

    Parameters:
        reason: Why. Only with one does it go into the audit trail.
    """
    from nightrun.store.maintenance import upkeep

    with call.read() as tx:
        large = upkeep.large_tables(tx)
    for table in large:
        with call.append(reason) as tx:
            upkeep.analyse(tx, table)
    if reason:
        with call.append(reason) as tx:
            audit.add(tx, "analyse", "database")
    return large


@operation("admin", cli=Cli("shrink", Section.SYSTEM, 120, layout="system:shrunk"))
def shrink_database(call: Call, *, reason: str | None = None) -> Shrunk:
    """Give the database's free space back to the disk, while instances go on working.

    Housekeeping and `nightrun delete-output` do this by themselves.

    Parameters:
        reason: Why. Only with one does it go into the audit trail.

    Example:
        nightrun shrink
    """
    from nightrun.store.maintenance import space

    before = space.on_disk(call.database)
    with space.using_reserve(call.database):
        note = space.give_back(call.database)
    after = space.on_disk(call.database)
    if reason:
        with call.append(reason) as tx:
            audit.add(tx, "shrink", "database")
    return Shrunk(size_before=before, size_after=after, note=note)


def _path(file: str | Path) -> Path:
    if os.fspath(file) in ("", "-") or "\0" in os.fspath(file):
        raise BadInput(f"{os.fspath(file)!r} cannot be a backup's file. Give a path, such as monday.backup.")
    return Path(os.path.expanduser(file)).absolute()
