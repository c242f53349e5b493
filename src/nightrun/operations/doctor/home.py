"""Whether a home keeps its secrets to itself, and survives a switch of the link that leads to it."""

import os
import re
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path

import psutil

from nightrun.home import SETTINGS_FILE, VARIABLES_FILE, Home, last_link
from nightrun.model.delivery_settings import is_mailbox
from nightrun.model.settings import Settings
from nightrun.model.views.system import Symptom
from nightrun.operations.call import Call
from nightrun.store.sqlite import linked_home

_PASSWORD_IN_URL = re.compile(r"postgres(?:ql)?://(?:[^:@/]*:[^@]+@|.*[?&](?:ssl)?password=[^&])")
_NETWORK_FILE_SYSTEM = re.compile(
    r"nfs\d?|cifs|smb(3|fs)|afpfs|webdav|afs|9p|ceph|lustre|gpfs|beegfs|gfs2|ocfs2|vboxsf"
    r"|fuse\.(sshfs|glusterfs|ceph-fuse|s3fs|gcsfuse|rclone|juicefs)"
)
_SHARE = "Make .nightrun in each release a link to one folder outside them"


def settings(home: Home) -> Iterator[Symptom]:
    file = home.path / SETTINGS_FILE
    mode, secrets = file.stat().st_mode, ", ".join(_written_secrets(home.settings))
    if secrets and mode & stat.S_IROTH:
        way_out = f"To make it private: chmod 600 {shlex.quote(str(file))}"
        yield "error", f"Every user can read {file}, which holds a password or token in {secrets}. {way_out}"
    elif mode & stat.S_IWOTH:
        yield "warning", f"Every user can change {file}. Use chmod o-w."
    else:
        yield "ok", str(file)
    if home.state.exists() and home.state.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
        yield "warning", f"{home.state} is open to every user. Use chmod 700."
    variables = home.state / VARIABLES_FILE
    if (
        os.path.exists(variables)
        and variables.stat().st_mode & stat.S_IROTH
        and home.state.stat().st_mode & stat.S_IXOTH
    ):
        yield "error", f"Every user can read the service's secrets in {variables}. Use chmod 600."


def _written_secrets(settings: Settings) -> Iterator[str]:
    """The keys whose secret stands in the file itself."""
    if _PASSWORD_IN_URL.match(settings.database or ""):
        yield "database"
    if settings.mail and isinstance(settings.mail.password, str):
        yield "mail.password"
    if settings.web.oidc and isinstance(settings.web.oidc.secret, str):
        yield "web.oidc.secret"
    for name, entries in settings.contacts.items():
        # Any part of a URL can be the token, as in a chat's webhook.
        values = [
            value
            for entry in entries
            if not is_mailbox(entry)
            for value in ([entry] if isinstance(entry, str) else [entry.url, entry.secret])
        ]
        if any(isinstance(value, str) for value in values):
            yield f"contacts.{name}"
    for name, source in settings.sources.items():
        if _PASSWORD_IN_URL.match(source if isinstance(source, str) else source.url):
            yield f"sources.{name}"
    for name, workstation in settings.workstations.items():
        if isinstance(workstation.token, str):
            yield f"workstations.{name}.token"


def file_system(database: Path) -> Iterator[Symptom]:
    """SQLite's log is shared through memory, and its locks must hold."""
    real = database.resolve()
    # Of several at one path, the last is on top.
    mounts = {Path(each.mountpoint): each for each in psutil.disk_partitions(all=True)}
    mount = next((mounts[path] for path in (real, *real.parents) if path in mounts), None)
    if mount and _NETWORK_FILE_SYSTEM.fullmatch(mount.fstype):
        yield (
            "error",
            f"{real} is on a network file system ({mount.fstype} at {mount.mountpoint}), where SQLite can lose or "
            "damage data. Move it to a local disk and set `database` to its path, or use PostgreSQL.",
        )


def link(call: Call, home: Home) -> Iterator[Symptom]:
    if not (found := last_link(home.path)):
        return
    release = Path(os.path.realpath(found))
    if Path(home.database).is_relative_to(release):
        # A link that leads far away is more often a short cut to another disk than one that is switched.
        is_switched = release.is_relative_to(os.path.realpath(found.parent))
        yield (
            "error" if is_switched else "warning",
            f"The database is inside {release}, so a switch of the link {found} leaves it behind. "
            f"{_SHARE}, and keep the database there. If the link is never switched, name the home without it.",
        )
    elif home.state.is_relative_to(release):
        lost = "the backups, the service's variables and what else .nightrun holds"
        yield "warning", f"A switch of the link {found} leaves behind {lost}. {_SHARE}."
    else:
        yield "ok", f"{found} leads to {release}, and the state is outside it"
    for name, path in linked_home.served(call.database.instance_folder).items():
        if not last_link(path):
            yield (
                "error" if os.path.realpath(path) != os.path.realpath(home.path) else "warning",
                f"Instance '{name.partition('+')[0]}' runs the programs in {path}, wherever {found} leads. "
                f"Start it with --home {shlex.quote(str(home.path))}, as a new unit from `nightrun service` does.",
            )
