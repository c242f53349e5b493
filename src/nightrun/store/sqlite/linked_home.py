"""A home behind a link that is switched from folder to folder must not end up with two databases."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from nightrun.home import SETTINGS_FILE, Home, last_link
from nightrun.model.errors import Refused
from nightrun.store.administration import presence


def instance_folder_of(database: Path) -> Path:
    """Where the instances on a SQLite file keep their locks."""
    return Path(f"{database.resolve()}-instances")


def note_served(instance_folder: Path, instance: str, home: Home) -> None:
    """Leave word, beside an instance's lock, of the path by which it knows its home."""
    with suppress(OSError):  # a full disk must not keep the instance from starting
        (instance_folder / f"{instance}.home").write_bytes(bytes(home.path))


def served(instance_folder: Path) -> dict[str, Path]:
    """The home of each instance that is running on this machine."""
    with suppress(OSError):
        notes = {note.stem: note.read_bytes() for note in instance_folder.glob("*.home")}
        return {
            name: Path(os.fsdecode(path))
            for name, path in notes.items()
            if path and presence.is_held(instance_folder, name)
        }
    return {}


def refuse_second_database(home: Home, *, is_init: bool = False) -> None:
    """Refuse a SQLite file that a folder has to itself, if the home's database is in a folder beside it."""
    link, own = last_link(home.path), Path(home.database)
    release = Path(os.path.realpath(link or home.path))
    if not own.is_relative_to(release):
        return
    is_new = not os.path.exists(own)
    if not link and (is_init or not is_new):
        return
    settings = home.path.relative_to(link or home.path) / SETTINGS_FILE
    for other in _databases_beside(release, own.relative_to(release), settings):
        paths = served(instance_folder_of(other)).values()
        links = [each for each in map(last_link, paths) if each and each.resolve().parent == release.parent]
        if link and (is_new or home.path in paths):
            cause = f"{link} leads to {release}"
        elif is_new and links:
            cause = f"An instance serves {links[0]}, which can be switched to {release}"
        else:
            continue
        if is_new:
            apart = f"For a home of its own: nightrun init {shlex.quote(os.path.realpath(home.path))}"
        else:
            apart = "To change databases on purpose, stop the instance first."
        raise Refused(
            f"{cause}, where {own} would be a second database beside {other}. Let all releases share one: "
            f"make .nightrun in each a link to the same folder, and keep the database there. {apart}"
        )


def _databases_beside(release: Path, database: Path, settings: Path) -> list[Path]:
    """Those of the neighbouring folders. The last two paths count from each folder."""
    with suppress(OSError):
        found = {
            Path(os.path.realpath(folder / database))
            for folder in release.parent.iterdir()
            if os.path.exists(folder / database) and os.path.exists(folder / settings)
        }
        return sorted(found - {release / database})
    return []
