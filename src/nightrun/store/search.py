"""Find and sort runs by what no index holds.

The work grows with the runs that an index narrows the search to: by period, parent, status, job or user.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from msgspec.json import encode

from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.model.wildcards import matches
from nightrun.store import definitions, history, runs, statements
from nightrun.store.transaction import Transaction

Sort = Literal["newest", "oldest", "job", "status", "start", "took"]

_Jobs = str | list[str] | None

_FEW_JOBS = 100
_BATCH_GROWTH, _LARGEST_BATCH = 8, 100_000
_START = "coalesce(started, due, created)"
# Each order's key, and whether it descends. `+ 0` and `|| ''` keep the planner off the indexes of all history.
ORDERS: dict[Sort, tuple[str, bool]] = {
    "newest": ("id + 0", True),
    "oldest": ("id + 0", False),
    "job": ("job || ''", False),
    "status": ("status || coalesce(reason, '')", False),
    "start": (_START, True),
    "took": ("coalesce(ended - started, 1e12 - started, -1)", True),  # those still at work come first
}
_WALKS = {"newest": ("id",), "oldest": ("id",), "job": ("job", "id")}


class Search(NamedTuple):
    job_class: str | None = None
    instance: str | None = None
    event: str | None = None
    program: str | None = None  # a pattern
    until: float | None = None  # had started, or was due, by then
    sort: Sort = "newest"


class _Found(NamedTuple):
    key: Any  # what it is sorted by
    id: int
    definition: int


def page(tx: Transaction, wanted: history.Filter, more: Search, limit: int) -> list[RunState]:
    """`wanted.before` is the last run of the page before, whatever the order. Large values are left unread."""
    if more == Search():
        return history.page(tx, wanted, limit, listed=True)
    jobs = history.jobs_meant(tx, wanted)
    # The index has each job's runs by number, but not those of several together.
    by_job = jobs is not None and len(jobs) <= _FEW_JOBS and not _is_narrow(wanted)
    parts: Sequence[_Jobs] = jobs or [] if by_job else [jobs]
    rows = [row for part in parts for row in _first(tx, wanted, more, part, limit)]
    numbers = [row.id for row in sorted(rows, reverse=ORDERS[more.sort][1])[:limit]]
    found = {run.id: run for run in runs.load_listed(tx, numbers)}
    return [found[number] for number in numbers]


def _is_narrow(wanted: history.Filter) -> bool:
    """Whether the runs to look at can be picked out of the history whole."""
    return wanted.since is not None or wanted.parent is not None or _are_open(wanted)


def _are_open(wanted: history.Filter) -> bool:
    return bool(wanted.statuses) and all(map(history.is_open, wanted.statuses))


def _first(tx: Transaction, wanted: history.Filter, more: Search, jobs: _Jobs, limit: int) -> list[_Found]:
    if more.program:
        return list(islice(_of_program(tx, wanted, more, jobs, limit), limit))
    return _rows(tx, wanted, more, jobs, limit)


def _of_program(
    tx: Transaction, wanted: history.Filter, more: Search, jobs: _Jobs, size: int
) -> Iterator[_Found]:
    """SQL cannot look into a definition, so the runs that pass the other tests are fetched in batches."""

    @cache
    def has_program(definition: int) -> bool:
        names = (step.program or step.command for step in definitions.get(tx, definition).job.all_steps)
        return any(name and matches(name, more.program or "") for name in names)

    while rows := _rows(tx, wanted, more, jobs, size):
        yield from (row for row in rows if has_program(row.definition))
        if len(rows) < size:
            return
        wanted, size = wanted._replace(before=rows[-1].id), min(size * _BATCH_GROWTH, _LARGEST_BATCH)


def _rows(tx: Transaction, wanted: history.Filter, more: Search, jobs: _Jobs, limit: int) -> list[_Found]:
    """The first runs that pass every test but that of the program."""
    (key, descends), narrow = ORDERS[more.sort], _is_narrow(wanted)
    # In an order that an index has, walk along it and stop at a full page.
    walks = not narrow and more.sort in _WALKS
    off_user = " || ''" if narrow or isinstance(jobs, str) else ""
    tests: dict[str, Any] = {
        f"id IN ({history.SINCE})": None if _are_open(wanted) else wanted.since,
        "job = ?": jobs if isinstance(jobs, str) else None,
        "job || '' IN each(?)": tx.each(jobs) if isinstance(jobs, list) else None,
        f"username{off_user} = ?": wanted.user,
        "parent = ?": wanted.parent,
        "job_class = ?": more.job_class,
        "instance = ?": more.instance,
        f"{_START} <= ?": more.until,
    }
    columns = _WALKS[more.sort] if walks else (key, "id + 0")
    beyond, direction = ("<", "DESC") if descends else (">", "ASC")
    listed = ", ".join(columns)
    following = (
        f"id {beyond} ?"
        if listed == "id"
        else f"({listed}) {beyond} (SELECT {listed} FROM runs WHERE id = ?)"
    )
    clauses, values = statements.where(tests | {following: wanted.before})
    if more.event:
        test, given = _of_event(more.event)
        clauses, values = f"{clauses} AND {test}", values + given
    order = ", ".join(f"{column} {direction}" for column in columns)
    sql = f"SELECT {key}, id, definition FROM runs WHERE {clauses} AND {_of_statuses(wanted)} ORDER BY {order} LIMIT ?"
    return [_Found(*row) for row in tx.rows(sql, [*values, limit])]


def _of_statuses(wanted: history.Filter) -> str:
    if _are_open(wanted) and wanted.parent is None:
        each = (
            f"SELECT id FROM runs WHERE {history.status_test(one, indexed=True)}" for one in wanted.statuses
        )
        return f"id IN ({' UNION ALL '.join(each)})"
    statuses = " OR ".join(f"({history.status_test(one)})" for one in wanted.statuses) or "TRUE"
    # The CASE keeps the planner off the index of all cancelled runs, unless there is no better one.
    test = f"CASE WHEN {statuses} THEN TRUE ELSE FALSE END"
    only_cancelled = wanted.statuses and {*wanted.statuses} <= {history.FAILED, Status.CANCELLED}
    return f"reason IS NOT NULL AND {test}" if only_cancelled and not _is_narrow(wanted) else test


def _of_event(name: str) -> tuple[str, list[Any]]:
    """A run that waits has the name in `awaits`, and one that was released has it in its event's JSON."""
    spelled, holds = encode(name).decode(), "replace(event, ?, '') <> event"  # LIKE ignores case on SQLite
    return (
        f"(substr(awaits || ?, 1, {len(name) + 1}) = ? OR {holds} OR {holds})",
        ["\n", f"{name}\n", f'"name":{spelled}', f'"source":{spelled}'],
    )
