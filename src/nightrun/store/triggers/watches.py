"""What the watchers look out for, and how far they have got."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from nightrun.store import statements
from nightrun.store.administration import system
from nightrun.store.transaction import Transaction

FILES = ""  # the workstation of one that waits for files


class Watch(Struct):
    """A job or member that waits for an event of another system, or for files."""

    job: str
    top: str  # the job itself, or the chain that it is in
    workstation: str
    awaits: str
    began: float
    since: float | None = None  # `began` by the other system's clock, once that has answered
    history: bool = False  # earlier raises count too, unless they were committed by then
    last_event: int = 0  # the last one brought over, with its number and time in the other system
    last_time: float | None = None
    fault: str | None = None
    fault_since: float | None = None
    gap_found: float | None = None  # when it last heard that raises were deleted before it got them


class TakenFile(NamedTuple):
    """A file that has started a run."""

    digest: str  # stands for a job with a file's path, size and mtime
    run: int
    trace: str
    gone: bool  # it was seen to have left its folder


_FIELDS = Watch.__struct_fields__
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM watches"
_SELECT_FILES = f"SELECT {', '.join(TakenFile._fields)} FROM files_taken"
_SAVE = statements.upsert("watches", _FIELDS, ("job",))


def get(tx: Transaction, job: str) -> Watch | None:
    return next(iter(_select(tx, "job = ?", job)), None)


def of_workstation(tx: Transaction, workstation: str) -> list[Watch]:
    return _select(tx, "workstation = ?", workstation)


def of_jobs(tx: Transaction, jobs: Sequence[str]) -> list[Watch]:
    """Their own and their members'."""
    return _select(tx, "top IN each(?)", tx.each(jobs))


def faulty_since(tx: Transaction, before: float) -> list[Watch]:
    return [watch for watch in _select(tx, "fault_since <= ?", before) if watch.workstation != FILES]


def workstations(tx: Transaction) -> set[str]:
    """Those that something follows, and `FILES` if something starts on files."""
    return {name for (name,) in tx.rows("SELECT DISTINCT workstation FROM watches")}


def _select(tx: Transaction, test: str, value: object) -> list[Watch]:
    found = [Watch(*row) for row in tx.rows(f"{_SELECT} WHERE {test} ORDER BY job", (value,))]
    for watch in found:
        watch.history = bool(watch.history)
    return found


def save(tx: Transaction, watches: Sequence[Watch]) -> None:
    tx.write_many(_SAVE, [astuple(watch) for watch in watches])


def replace(tx: Transaction, tops: Sequence[str], wanted: Sequence[Watch]) -> None:
    """Make these the watches of these jobs. One that awaits the same as before goes on where it was."""
    old = {watch.job: watch.awaits for watch in _select(tx, "top IN each(?)", tx.each(tops))}
    new = [watch for watch in wanted if old.get(watch.job) != watch.awaits]
    if gone := old.keys() - {watch.job for watch in wanted}:
        tx.write("DELETE FROM watches WHERE job IN each(?)", (tx.each(sorted(gone)),))
    if new:
        save(tx, new)
        system.revise(tx)


def set_fault(tx: Transaction, job: str, fault: str | None) -> None:
    if fault:
        sql = "UPDATE watches SET fault = ?, fault_since = coalesce(fault_since, ?) WHERE job = ?"
        tx.write(sql, (fault, tx.now, job))
    else:
        tx.write("UPDATE watches SET fault = NULL, fault_since = NULL WHERE job = ?", (job,))


def owe_commit(tx: Transaction, workstation: str, name: str, event: int) -> None:
    """An event of another system has resolved a wait, and has yet to be committed there."""
    tx.write("INSERT INTO owed_commits VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (workstation, name, event))


def owed_commits(tx: Transaction, workstation: str, limit: int) -> dict[str, list[int]]:
    """The events' numbers, by name."""
    sql = "SELECT name, event FROM owed_commits WHERE workstation = ? ORDER BY name, event LIMIT ?"
    owed: dict[str, list[int]] = {}
    for name, event in tx.rows(sql, (workstation, limit)):
        owed.setdefault(name, []).append(event)
    return owed


def settle_commits(tx: Transaction, workstation: str, name: str, events: Sequence[int]) -> None:
    sql = "DELETE FROM owed_commits WHERE workstation = ? AND name = ? AND event IN each(?)"
    tx.write(sql, (workstation, name, tx.each(events)))


def taken_files(tx: Transaction, digests: Collection[str]) -> set[str]:
    return {file.digest for file in taken_records(tx, digests)}


def taken_records(tx: Transaction, digests: Collection[str]) -> list[TakenFile]:
    rows = tx.rows(f"{_SELECT_FILES} WHERE digest IN each(?)", (tx.each(list(digests)),))
    return [TakenFile(*row) for row in rows]


def files_in_place(tx: Transaction, after: str, limit: int) -> list[TakenFile]:
    """The next that are not known to be gone, of the jobs that still start on files."""
    watched = "job IN (SELECT job FROM watches WHERE workstation = ?)"
    sql = f"{_SELECT_FILES} WHERE NOT gone AND digest > ? AND {watched} ORDER BY digest LIMIT ?"
    return [TakenFile(*row) for row in tx.rows(sql, (after, FILES, limit))]


def traces_in_place(tx: Transaction, job: str) -> list[tuple[str | None, str]]:
    """Of the job's and its members' files, and of those from old releases whose job is not known."""
    own = "job IS NULL OR job = ? OR (job >= ? AND job < ?)"
    return tx.rows(
        f"SELECT job, trace FROM files_taken WHERE NOT gone AND ({own})", (job, f"{job}/", f"{job}0")
    )


def take_file(tx: Transaction, digest: str, run: int, trace: str) -> None:
    """The first run that takes a file keeps the record."""
    tx.write(
        "INSERT INTO files_taken (digest, run, trace, job) VALUES (?, ?, ?, (SELECT job FROM runs WHERE id = ?)) "
        "ON CONFLICT DO NOTHING",
        (digest, run, trace, run),
    )


def update_files(tx: Transaction, files: Sequence[TakenFile]) -> None:
    """A file that has started another run meanwhile stays as it is, here and in `forget_files`."""
    sql = "UPDATE files_taken SET trace = ?, gone = ? WHERE digest = ? AND run = ? AND NOT gone"
    tx.write_many(sql, [(file.trace, file.gone, file.digest, file.run) for file in files])


def forget_files(tx: Transaction, files: Sequence[TakenFile]) -> None:
    sql = "DELETE FROM files_taken WHERE digest = ? AND run = ?"
    tx.write_many(sql, [(file.digest, file.run) for file in files])


def give_back_files(tx: Transaction, runs: Sequence[int]) -> None:
    """Too rare to be worth an index."""
    tx.write("DELETE FROM files_taken WHERE run IN each(?)", (tx.each(runs),))
