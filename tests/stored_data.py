"""Store this release's data for later ones to open: `make stored-data`.

A release's folder has its SQLite database, a backup of it, and what each of the two answered.
"""

import getpass
import gzip
import json
import os
import re
import shutil
import socket
import sqlite3
import sys
import tempfile
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path

import filling
import msgspec
from harness import PROGRAMS, System
from ruamel.yaml import YAML

from nightrun.store.maintenance.schema import tables

RELEASES = Path(__file__).parent / "store" / "releases"
DATABASE, BACKUP, RECORD = "nightrun.db.gz", "nightrun.backup", "record.json"
_ROOT = Path(__file__).parents[1]
_NOW = "2027-03-01T12:10"


@contextmanager
def opened(release, folder, *, restored=False, database_url=None):
    """A system with a copy of the release's database, or with its backup restored."""
    if not restored:
        (folder / ".nightrun").mkdir(mode=0o700, parents=True)
        (folder / ".nightrun" / "nightrun.db").write_bytes(gzip.decompress((release / DATABASE).read_bytes()))
    with closing(System(folder, database_url)) as system:
        system.clock.set(_NOW)
        if restored:
            system.client.restore(release / BACKUP)
        yield system


def answer(client, question):
    """A question is the JSON of a method's name and arguments. Bytes come as base64."""
    method, *arguments = json.loads(question)
    options = arguments.pop() if arguments and isinstance(arguments[-1], dict) else {}
    found = getattr(client, method)(*arguments, **options)
    return (
        YAML(typ="base", pure=True).load(found)
        if method == "export"
        else msgspec.json.decode(msgspec.json.encode(found))
    )


def as_recorded(found, recorded):
    """The answer without the fields that have been added since."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {key: as_recorded(found[key], value) for key, value in recorded.items() if key in found}
    if isinstance(found, list) and isinstance(recorded, list) and len(found) == len(recorded):
        return list(map(as_recorded, found, recorded))
    return found


def _questions(client):
    everything = {"limit": 1000}
    asked = [[method, everything] for method in ("runs", "events", "deliveries")]
    asked.append(
        ["audit", everything | {"before": client.audit()[0].id + 1}]
    )  # a restore adds its file's path
    asked += [
        [method] for method in ("export", "variables", "event_definitions", "modes", "intercepts", "locks")
    ]
    asked += [[method] for method in ("stats", "users", "tokens", "followers", "tree_list")]
    asked += [["days", {"from_": "2027-02-26", "to": "2027-03-03"}], ["jobs"]]
    asked += [["events", "END_OF_JOB", everything], ["tree_show", "T1"], ["tree_tasks", "T1"]]
    asked += [["calendar", name, 2027] for name in ("de", "plant")]
    asked += [["forecast", job, {"count": 3}] for job in ("billing", "hourly", "once", "cron", "nightly")]
    for run in client.runs(**everything):
        asked += [[method, run.id] for method in ("show", "log", "spool", "files")]
        asked += [["file", run.id, file.name] for file in client.files(run.id)]
    return [json.dumps(each) for each in asked]


def _fill(folder, release):
    """Gives the token. No path can be kept out of a run's log or a file's event, so it is replaced."""
    with closing(System(folder)) as system:
        token = filling.fill(system).token
        with closing(sqlite3.connect(system.home.database)) as live:
            live.execute("VACUUM INTO ?", (str(folder / "copy.db"),))
        with system.database.transaction("read") as tx:
            columns = [(table.name, column) for table in tables(tx) for column in table.long]
        system.open_gate()
    neutral = "/srv/batch".ljust(len(bytes(folder)), "_")  # as long, since output is stored by position
    with closing(sqlite3.connect(folder / "copy.db", isolation_level=None)) as copy:
        for table, column in columns:
            for rowid, value in copy.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
                old, new = (
                    (bytes(folder), neutral.encode()) if isinstance(value, bytes) else (str(folder), neutral)
                )
                if value and old in value:
                    copy.execute(
                        f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (value.replace(old, new), rowid)
                    )
        copy.execute("UPDATE instances SET host = 'batch01', lock = 'batch01 1 1'")
        copy.execute("UPDATE files_taken SET trace = json_set(trace, '$[0]', 'batch01')")
        copy.execute("VACUUM")
    (release / DATABASE).write_bytes(gzip.compress((folder / "copy.db").read_bytes(), mtime=0))
    return token


def make(release, scratch):
    release.mkdir()
    record = {"token": _fill(scratch / "filled", release), "password": filling.PASSWORD}
    record["files"] = {"work.py": PROGRAMS, **filling.FILES}
    with opened(release, scratch / "copy") as system:
        record["answers"] = {each: answer(system.client, each) for each in _questions(system.client)}
        system.client.backup(release / BACKUP)
    with opened(release, scratch / "restored", restored=True) as system:
        answers = {each: answer(system.client, each) for each in record["answers"]}
    record["changed by a restore"] = {
        key: value for key, value in answers.items() if value != record["answers"][key]
    }
    (release / RECORD).write_bytes(_by_lines(record))
    if found := _traces(release, [str(scratch), sys.prefix, sys.base_prefix + "/lib", str(_ROOT)]):
        sys.exit(f"The data tells of this machine, and is not stored: {', '.join(found)}")


def _by_lines(record):
    """A line for each answer."""

    def lines(mapping, spell):
        return (
            "{\n" + ",\n".join(f"{json.dumps(key)}: {spell(value)}" for key, value in mapping.items()) + "\n}"
        )

    return (
        lines(record, lambda part: lines(part, json.dumps) if isinstance(part, dict) else json.dumps(part))
        + "\n"
    ).encode()


def _traces(release, paths):
    """Which of these paths, the machine's name and the user's name the release's data holds."""
    database = gzip.decompress((release / DATABASE).read_bytes())
    everything = database + gzip.decompress((release / BACKUP).read_bytes()) + (release / RECORD).read_bytes()
    found = [path for path in paths if path.encode() in everything]
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.deserialize(database)
        rows = "\n".join(line for line in copy.iterdump() if line.startswith("INSERT"))
    names = (socket.gethostname(), getpass.getuser())
    return found + [name for name in names if re.search(rf"\b{re.escape(name)}\b", rows)]


def version():
    return tomllib.loads((_ROOT / "pyproject.toml").read_text())["project"]["version"]


if __name__ == "__main__":
    os.environ.pop("NIGHTRUN_DATABASE", None)  # a real database must not be filled
    with tempfile.TemporaryDirectory() as temporary:
        made, kept = Path(temporary, "release"), RELEASES / version()
        make(made, Path(temporary).resolve())
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(made, kept)
    print(f"The data is in {kept}.")
