"""The programs of the database calendar, for nightrun's own database."""

import datetime as dt
import re
from pathlib import Path

import nightrun
from nightrun.model.errors import BadInput, Refused
from nightrun.model.settings import BACKUP_FOLDER

_OWN_BACKUP = re.compile(r"nightrun-\d{8}T\d{6}Z-\d+\.backup").fullmatch


@nightrun.program
def backup(folder: str = BACKUP_FOLDER, keep: int = 7) -> str:
    """Write a backup into a folder, then delete all but the newest few that were written there."""
    if keep < 1:
        raise BadInput(f"'keep' must be 1 or more, not {keep}.")
    run, place = nightrun.current(), Path(folder).expanduser().absolute()
    place.mkdir(mode=0o700, exist_ok=True)  # not its parents: they may be a disk that is not mounted
    new = place / f"nightrun-{dt.datetime.now(dt.UTC):%Y%m%dT%H%M%SZ}-{run.id:06}.backup"
    run.client().backup(new)
    earlier = sorted(
        (file for file in place.iterdir() if _OWN_BACKUP(file.name) and file != new), reverse=True
    )
    for file in earlier[keep - 1 :]:
        file.unlink()
        print(f"Deleted {file.name}")
    return str(new)


@nightrun.program
def check() -> str:
    """Read the whole database, and fail if it is damaged."""
    if faults := nightrun.current().client().check_database():
        print("\n".join(faults))
        raise Refused(f"The database is damaged: {faults[0]}. Restore a backup into a new home.")
    return "the database is intact"


@nightrun.program
def update_statistics() -> str:
    """Update what the database's query planner knows about the large tables."""
    return f"tables analysed: {', '.join(nightrun.current().client().update_statistics()) or 'none is large'}"
