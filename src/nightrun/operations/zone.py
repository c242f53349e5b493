"""Let the jobs that name no time zone follow the home's setting."""

from contextlib import suppress

from nightrun.home import Home
from nightrun.lifecycle import series
from nightrun.store.database import Database


def follow_setting(database: Database, home: Home) -> None:
    """Where machines share the database, only a change counts: a further home's own zone must move nothing."""
    zone = home.settings.timezone
    if not database.needs_leases:
        _move(database, zone)
        return
    note, was = home.state / "timezone", None
    with suppress(OSError, ValueError):
        was = note.read_text()
    if was == zone:
        return
    if was:
        _move(database, zone)
    with suppress(OSError):  # `doctor` tells of jobs that stay behind
        home.make_state()
        note.write_text(zone)


def _move(database: Database, zone: str) -> None:
    with database.transaction("write") as tx:
        series.move_to_zone(tx, zone)
