"""Events, numbered in the order in which they were committed."""

from collections.abc import Sequence
from math import inf

from msgspec import Struct
from msgspec.structs import astuple

from nightrun.model.event import END_OF_JOB, START_OF_JOB, Event, awaited, name_and_param
from nightrun.store import statements
from nightrun.store.reports import names
from nightrun.store.transaction import Query, Transaction

_FIELDS = Event.__struct_fields__
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM events"
_INSERT = statements.insert("events", _FIELDS[1:])
_NO_SKIP = "AND coalesce(outcome, '') <> 'skipped'"


def add(tx: Transaction, events: Sequence[Event]) -> None:
    tx.write_many(_INSERT, [astuple(event)[1:] for event in events])


def last_number(tx: Transaction) -> int:
    found = tx.rows("SELECT id FROM events ORDER BY id DESC LIMIT 1")
    return found[0][0] if found else 0


def last_of_jobs(tx: Transaction, jobs: Sequence[str]) -> dict[str, int]:
    """The number of each job's last start and last end, by what a follower awaits. 0 if there is none."""
    last = (
        "coalesce((SELECT id FROM events WHERE name = ? AND param = jobs.name ORDER BY id DESC LIMIT 1), 0)"
    )
    sql = f"SELECT name, {last}, {last} FROM jobs WHERE name IN each(?)"
    return {
        awaited(name, job): number
        for job, *numbers in tx.rows(sql, (START_OF_JOB, END_OF_JOB, tx.each(jobs)))
        for name, number in zip((START_OF_JOB, END_OF_JOB), numbers, strict=True)
    }


def newest_own(tx: Transaction) -> Event | None:
    """The last that no watcher has brought."""
    found = tx.rows(f"{_SELECT} WHERE source IS NULL ORDER BY id DESC LIMIT 1")
    return Event(*found[0]) if found else None


def times(tx: Transaction, numbers: Sequence[int]) -> dict[int, float]:
    found = tx.rows("SELECT id, time FROM events WHERE id IN each(?)", (tx.each(numbers),))
    return {row[0]: row[1] for row in found}


class Search(Struct):
    """For the events that `awaits` spells, with a number between `after` and `below`."""

    awaits: str
    after: int = 0
    below: int = 2**62
    since: float = 0
    before: float | None = None
    new_at: float = 0  # leaves out those committed before then
    listed: bool = False  # leaves out those that the history does not keep
    skips: bool = True  # also those that only tell a job's followers that it was skipped
    newest_first: bool = False
    limit: int = 1


def matching(tx: Transaction, search: Search) -> list[Event]:
    return matching_each(tx, [search])[0]


def matching_each(tx: Transaction, searches: Sequence[Search]) -> list[list[Event]]:
    answers = tx.ask([_query(search) for search in searches]) if searches else []
    return [[Event(*row) for row in rows] for rows in answers]


def _query(search: Search) -> Query:
    name, param = name_and_param(search.awaits)
    # The plus hides one end of the range. With both, SQLite would read all the name's raises to find a parameter.
    sql = (
        f"{_SELECT} WHERE name = ? {'AND param = ?' if param else ''} AND id > ? AND time >= ? AND time < ? "
        f"AND (committed IS NULL OR committed >= ?) {'AND NOT unlisted' if search.listed else ''} "
        f"{'' if search.skips else _NO_SKIP} "
        f"AND {'+id' if param else 'id'} < ? ORDER BY id {'DESC' if search.newest_first else ''} LIMIT ?"
    )
    bounds = search.after, search.since, search.before or inf, search.new_at, search.below
    return sql, (name, *([param] if param else []), *bounds, search.limit)


def first_of_run(tx: Transaction, awaits: str, after: int, run: int) -> int | None:
    """The number of the event that tells of a run's start or end, if it is later than `after`."""
    sql = "SELECT id FROM events WHERE name = ? AND param = ? AND id > ? AND run = ? ORDER BY id LIMIT 1"
    return next((number for (number,) in tx.rows(sql, (*name_and_param(awaits), after, run))), None)


def recent(tx: Transaction, name: str | None, below: int, limit: int) -> list[Event]:
    """Newest first. The name may be a pattern. The starts and ends of jobs are listed only when asked for by name."""
    if name:
        found = (
            event
            for each in names.matching(tx, "events", "name", name)
            if each == name or each not in (START_OF_JOB, END_OF_JOB)
            for event in matching(
                tx, Search(each, listed=True, skips=False, newest_first=True, below=below, limit=limit)
            )
        )
        return sorted(found, key=lambda event: event.id, reverse=True)[:limit]
    sql = f"{_SELECT} WHERE id < ? AND name NOT IN (?, ?) AND NOT unlisted ORDER BY id DESC LIMIT ?"
    return [Event(*row) for row in tx.rows(sql, (below, START_OF_JOB, END_OF_JOB, limit))]


def following(
    tx: Transaction, name: str | None, param: str | None, after: int, limit: int, since: float, history: bool
) -> list[Event]:
    """Oldest first: those raised from `since` on, or with `history`, those not committed by then."""
    raised, new_at = (0, since) if history else (since, 0)
    if name:
        return matching(
            tx, Search(awaited(name, param), after, since=raised, new_at=new_at, skips=False, limit=limit)
        )
    sql = (
        f"{_SELECT} WHERE id > ? AND name NOT IN (?, ?) AND source IS NULL AND time >= ? "
        "AND (committed IS NULL OR committed >= ?) ORDER BY id LIMIT ?"
    )
    return [Event(*row) for row in tx.rows(sql, (after, START_OF_JOB, END_OF_JOB, raised, new_at, limit))]


def commit(tx: Transaction, name: str, param: str | None = None, numbers: Sequence[int] = ()) -> int:
    """Give how many were new."""
    tests = {"name = ?": name, "param = ?": param, "id IN each(?)": tx.each(numbers) if numbers else None}
    clauses, values = statements.where(tests)
    sql = f"UPDATE events SET committed = ? WHERE committed IS NULL AND {clauses} RETURNING id"
    return len(tx.rows(sql, (tx.now, *values)))


def page(tx: Transaction, after: int, limit: int) -> list[Event]:
    """Of every kind, oldest first."""
    return [Event(*row) for row in tx.rows(f"{_SELECT} WHERE id > ? ORDER BY id LIMIT ?", (after, limit))]


def remove(tx: Transaction, numbers: Sequence[int]) -> None:
    tx.write("DELETE FROM events WHERE id IN each(?)", (tx.each(numbers),))
