"""Insert and load runs, by sets. In a write transaction, a loaded run is changed by assigning to its fields."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import compress
from operator import attrgetter, ne
from typing import Any

from msgspec import structs

from nightrun.model import limits
from nightrun.model.run import FAILURES, Reason
from nightrun.model.state import IN_PROCESS, RunState
from nightrun.store.loaded_runs import StoredRun
from nightrun.store.transaction import Query, Row, Transaction
from nightrun.store.work.damaged_runs import readable

COLUMNS = ", ".join(RunState.__struct_fields__)
UNREAD = ""  # which no JSON is
_LISTED = ", ".join(
    f"CASE WHEN octet_length({name}) > {limits.LISTED_BYTES} THEN '{UNREAD}' ELSE {name} END"
    if name in ("params", "result")
    else "NULL"
    if name in ("step_results", "awaited_results")
    else name
    for name in RunState.__struct_fields__
)
_LATER = (
    "SELECT 1 FROM runs AS later WHERE later.id + 0 > runs.id AND coalesce(later.reason, '') <> 'withdrawn'"
)
# It has been restarted or repeated, by a run that was not withdrawn.
TRIED_AGAIN = (
    f"(EXISTS ({_LATER} AND later.origin = coalesce(runs.origin, runs.id)) "
    f"OR EXISTS ({_LATER} AND later.origin = runs.repeats) "
    f"OR EXISTS ({_LATER} AND later.repeats = coalesce(runs.repeats, runs.origin, runs.id)))"
)
_REPEATS = "repeats = ? AND id > ? ORDER BY id"
_RESTARTS = "origin = ? ORDER BY id"
FAILURE_REASONS = ", ".join(f"'{reason}'" for reason in FAILURES)  # in SQL
_PARAMS_AT_ONCE = 8
_number = attrgetter("id")

_SHARED = [name for name in RunState.__struct_fields__ if name not in ("id", "params")]
_shared_values = attrgetter(*_SHARED)
_DEFAULTS = [field.default for field in structs.fields(RunState) if field.name in _SHARED]
_INTO = f"INSERT INTO runs ({', '.join(_SHARED)}, params)"
# While there are rules for interception, a run that is born ready is woken long ago, so that the rules see it
# before any instance claims it. Asked here, that costs a submit no further round trip.
_WAKE_AT = "(SELECT CAST(1 AS DOUBLE PRECISION) FROM system WHERE intercepts <> '[]')"


def insert(tx: Transaction, like: RunState, params: Sequence[str]) -> list[int]:
    """One run for each of `params`, otherwise all alike. The numbers come in the same order."""
    tx.runs.note_unloaded_change()
    sql, values = _insert(like, "SELECT {}, value FROM each(?) RETURNING id")
    return sorted([number for (number,) in tx.rows(sql, (*values, tx.each(params)))])


def insert_last(tx: Transaction, like: RunState, params: str) -> int:
    """Insert one run, as the last thing that the transaction does."""
    sql, values = _insert(like, "VALUES ({}, ?)")
    tx.runs.note_unloaded_change()
    return tx.insert_last(sql, (*values, params))


def _insert(like: RunState, source: str) -> tuple[str, Iterable[Any]]:
    """Most fields of a new run have their default, which is cheaper to spell out than to send."""
    values = _shared_values(like)
    given = bytes(map(ne, values, _DEFAULTS))
    return _insert_sql(given, source, bool(like.queue)), compress(values, given)


@cache
def _insert_sql(given: bytes, source: str, is_ready: bool) -> str:
    terms = [
        "?" if is_given else _WAKE_AT if is_ready and name == "wake_at" else _literal(default)
        for name, default, is_given in zip(_SHARED, _DEFAULTS, given, strict=True)
    ]
    return f"{_INTO} {source.format(', '.join(terms))}"


def _literal(default: object) -> str:
    return "NULL" if default is None else f"'{default}'" if isinstance(default, str) else str(default)


def add(tx: Transaction, *new: RunState) -> list[RunState]:
    """Store runs that are not ready yet, in one round trip. Further changes go to the objects that this gives."""
    inserts = (_insert(run, "VALUES ({}, ?) RETURNING id") for run in new)
    queries = [(sql, (*values, run.params)) for (sql, values), run in zip(inserts, new, strict=True)]
    for run, [(number,)] in zip(new, tx.ask(queries), strict=True):
        run.id = number
    return _adopt_new(tx, new)


def add_children(tx: Transaction, parent: int, new: Sequence[RunState]) -> list[RunState]:
    """Store and number runs that differ, in the order given. Only a write transaction makes children."""
    sql = f"{_INTO} VALUES ({'?, ' * len(_SHARED)}?)"
    tx.write_many(sql, [(*_shared_values(run), run.params) for run in new])
    latest = tx.rows("SELECT id FROM runs WHERE parent = ? ORDER BY id DESC LIMIT ?", (parent, len(new)))
    for run, (number,) in zip(reversed(new), latest, strict=True):
        run.id = number
    return _adopt_new(tx, new)


def _adopt_new(tx: Transaction, new: Sequence[RunState]) -> list[RunState]:
    tx.runs.wakes = True
    return tx.runs.adopt(map(structs.astuple, new))


def wake_all(tx: Transaction, clauses: str, values: Sequence[Any] = ()) -> None:
    """For runs of which there may be too many to load."""
    for run in _update_all(tx, "wake_at = ?", clauses, (tx.now, *values)):
        run.wake_at = tx.now


def stop_all(tx: Transaction, reason: Reason, message: str, clauses: str, values: Sequence[Any]) -> None:
    """Likewise, have them cancelled as soon as nothing of them runs."""
    given = (reason, message, tx.now, *values)
    for run in _update_all(tx, "stop = ?, message = ?, wake_at = ?", clauses, given):
        run.stop, run.message, run.wake_at = reason, message, tx.now


def _update_all(tx: Transaction, settings: str, clauses: str, values: Sequence[Any]) -> list[RunState]:
    """Give the loaded ones among them, whose objects have yet to follow."""
    rows = tx.rows(f"UPDATE runs SET {settings} WHERE {clauses} RETURNING id", values)
    loaded: list[RunState] = [run for (number,) in rows if (run := tx.runs.by_number.get(number))]
    if len(loaded) < len(rows):
        tx.runs.note_unloaded_change()
    return loaded


def select(tx: Transaction, clauses: str, values: Sequence[Any] = ()) -> list[RunState]:
    return from_rows(tx, tx.rows(*query(clauses, values)))


def query(clauses: str, values: Sequence[Any]) -> Query:
    return _select(clauses), values


@cache
def _select(clauses: str) -> str:
    return f"SELECT {COLUMNS} FROM runs WHERE {clauses}"


def from_rows(tx: Transaction, rows: Sequence[Row]) -> list[RunState]:
    """A write transaction gets damaged text as it is, so that the run fails rather than goes on without it."""
    return tx.runs.adopt(rows) if tx.mode == "write" else [readable(StoredRun(*row)) for row in rows]


def select_listed(tx: Transaction, clauses: str, values: Sequence[Any] = ()) -> list[RunState]:
    """Parameters and results that are too large for a list come as `UNREAD`. These runs cannot be changed."""
    return select_listed_for_each(tx, clauses, [values])


def select_listed_for_each(tx: Transaction, clauses: str, each: Sequence[Sequence[Any]]) -> list[RunState]:
    """With each set of values in turn, in one round trip."""
    sql, _ = query_listed(clauses, ())
    return from_listed_rows([row for rows in tx.ask([(sql, values) for values in each]) for row in rows])


def query_listed(clauses: str, values: Sequence[Any]) -> Query:
    return f"SELECT {_LISTED} FROM runs WHERE {clauses}", values


def from_listed_rows(rows: Sequence[Row]) -> list[RunState]:
    return [readable(StoredRun(*row), UNREAD) for row in rows]


def load_listed(tx: Transaction, numbers: Sequence[int]) -> list[RunState]:
    return select_listed(tx, "id IN each(?)", (tx.each(numbers),)) if numbers else []


def params_of(tx: Transaction, numbers: Sequence[int]) -> Iterator[tuple[int, str]]:
    """A few at a time, since they are large."""
    for start in range(0, len(numbers), _PARAMS_AT_ONCE):
        some = tx.each(numbers[start : start + _PARAMS_AT_ONCE])
        yield from tx.large_rows("SELECT id, params FROM runs WHERE id IN each(?)", (some,))


def get(tx: Transaction, number: int) -> RunState | None:
    return tx.runs.by_number.get(number) or next(iter(select(tx, "id = ?", (number,))), None)


def load(tx: Transaction, numbers: Sequence[int]) -> list[RunState]:
    """In the order of their numbers."""
    known = tx.runs.by_number
    if known.keys() >= (wanted := {*numbers}):
        return [known[number] for number in sorted(wanted)]
    found = select(tx, "id IN each(?)", (tx.each(sorted(wanted.difference(known))),))
    return sorted(
        {run.id: run for run in (*found, *filter(None, map(known.get, wanted)))}.values(), key=_number
    )


def newest(tx: Transaction) -> int:
    number: int = tx.rows("SELECT coalesce(max(id), 0) FROM runs")[0][0]
    return number


def with_key(tx: Transaction, user: str, key: str) -> RunState | None:
    found = select(tx, "username = ? AND key = ? AND reason IS NULL", (user, key))
    return found[0] if found else None


def standing(tx: Transaction, jobs: Sequence[str]) -> dict[str, RunState]:
    return {run.job: run for run in select(tx, "standing AND job IN each(?)", (tx.each(jobs),))}


def open_of(tx: Transaction, jobs: Sequence[str]) -> list[RunState]:
    """The jobs' runs that have not ended."""
    # The concatenation keeps the planner off the index by job, which holds all history.
    runs = select(tx, "ended IS NULL AND job || '' IN each(?)", (tx.each(jobs),))
    return sorted(runs, key=_number)


def open_with(tx: Transaction, definitions: Sequence[int]) -> list[RunState]:
    """The runs of these definitions that have not ended."""
    return select(tx, "ended IS NULL AND definition IN each(?)", (tx.each(definitions),))


def started_for_later(tx: Transaction, after: float) -> list[RunState]:
    """By hand, and soonest first."""
    clauses = "ended IS NULL AND by_hand AND not_before + 0 > ? AND started IS NULL AND parent + 0 IS NULL"
    return sorted(select_listed(tx, clauses, (after,)), key=attrgetter("not_before", "id"))


def waiting_definitions(tx: Transaction) -> list[tuple[int, int]]:
    """Each definition of the runs that have yet to start, after the first such run's number."""
    return tx.rows(
        "SELECT min(id + 0), definition FROM runs WHERE ended IS NULL AND status <> 'active' GROUP BY definition"
    )


def in_process(tx: Transaction, instance: str | None = None) -> list[RunState]:
    """The runs that have a work process."""
    runs = select(tx, "ended IS NULL AND queue = ?", (IN_PROCESS,))
    return [run for run in runs if instance in (None, run.instance)]


def active_since(tx: Transaction, instant: float) -> list[RunState]:
    """Those that started before it: in a work process, or waiting for their children."""
    clauses = "ended IS NULL AND status = 'active' AND started < ? AND queue"
    return select(tx, f"{clauses} = ?", (instant, IN_PROCESS)) + select(tx, f"{clauses} IS NULL", (instant,))


def awaiting(tx: Transaction, awaits: Sequence[str]) -> list[RunState]:
    return select(tx, "awaits IN each(?) AND ended + 0 IS NULL", (tx.each(awaits),))


def may_take_events(tx: Transaction) -> list[RunState]:
    """Those that await one, the jobs' next runs, and the runs of jobs that have yet to start."""
    return select(
        tx,
        "ended IS NULL AND (awaits IS NOT NULL OR standing OR (started IS NULL AND job IN (SELECT name FROM jobs)))",
    )


def with_deadline(tx: Transaction, due_by: float, limit: int) -> list[RunState]:
    """Of the runs that can still meet their deadline: those under way, nearest deadline first, then those soon due."""
    waits_until = "(CASE WHEN started IS NULL THEN coalesce(not_before, 0) ELSE 0 END)"  # as in the index
    clauses = f"deadline IS NOT NULL AND ended IS NULL AND NOT late AND {waits_until} <= ?"
    return select(tx, f"{clauses} ORDER BY {waits_until}, deadline LIMIT ?", (due_by, limit))


def ancestors(tx: Transaction, run: RunState) -> list[RunState]:
    """Its parent first."""
    found = []
    while run.parent and (parent := get(tx, run.parent)):
        found.append(run := parent)
    return found


def repeats_of(tx: Transaction, run: RunState) -> list[RunState]:
    """The later runs that do its work again from the top, with their restarts. Oldest first."""
    return select(tx, _REPEATS, (first_try(run), run.id))


def tries_since(tx: Transaction, run: RunState) -> list[RunState]:
    """The later runs that do its work, by a repeat or by a restart of any of them. Oldest first."""
    since = first_try(run), run.id
    restarts, repeats = tx.ask([query("origin = ? AND id > ?", since), query(_REPEATS, since)])
    return sorted({each.id: each for each in from_rows(tx, restarts + repeats)}.values(), key=_number)


def is_withdrawn_repeat(run: RunState) -> bool:
    """It changes nothing."""
    return bool(run.repeats) and run.reason == Reason.WITHDRAWN


def is_tried_again(tx: Transaction, run: RunState) -> bool:
    return bool(tx.rows(f"SELECT 1 FROM runs WHERE id = ? AND {TRIED_AGAIN}", (run.id,)))


def first_try(run: RunState) -> int:
    return run.repeats or run.origin or run.id


def lineage(tx: Transaction, run: RunState) -> list[RunState]:
    """A run with those it restarts and those that restart it, oldest first."""
    return lineages(tx, [run])[0]


def lineages(tx: Transaction, found: Sequence[RunState]) -> list[list[RunState]]:
    origins, known = [run.origin or run.id for run in found], tx.runs.by_number
    by_origin: dict[int, list[RunState]] = {each: [known[each]] if each in known else [] for each in origins}
    queries = [query("id = ?", (origin,)) for origin, first in by_origin.items() if not first]
    queries += [query(_RESTARTS, (origin,)) for origin in by_origin]
    for run in from_rows(tx, [row for rows in tx.ask(queries) for row in rows]):
        by_origin[run.origin or run.id].append(run)
    return [by_origin[origin] for origin in origins]
