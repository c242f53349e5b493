"""Find the runs that have grown old, and all that hangs on them."""

from collections.abc import Sequence
from typing import NamedTuple

from nightrun.store.reports.figures import Mark, in_order_of_end
from nightrun.store.transaction import Transaction


class RunOutline(NamedTuple):
    """As much of a run as it takes to tell whether it can go."""

    id: int
    job: str
    definition: int
    parent: int | None
    origin: int | None
    ended: float | None
    for_due: float | None
    passed_until: float | None


_SELECT = f"SELECT {', '.join(RunOutline._fields)} FROM runs WHERE"
_UNFINISHED = "(SELECT status FROM runs WHERE id = successor) <> 'finished'"


def ended_after(tx: Transaction, after: Mark, before: float, limit: int) -> list[RunOutline]:
    """Oldest first."""
    rows = in_order_of_end(lambda where, values: tx.rows(f"{_SELECT} {where}", values), after, before, limit)
    return [RunOutline(*row) for row in rows]


def load(tx: Transaction, numbers: Sequence[int]) -> list[RunOutline]:
    return [RunOutline(*row) for row in tx.rows(f"{_SELECT} id IN each(?)", (tx.each(numbers),))]


def ties(tx: Transaction, numbers: Sequence[int]) -> list[tuple[int, int]]:
    """Each of these runs with its children, restarts and repeats, and with the other end of an edge that still counts.

    An edge counts until its successor has finished, since a restart of either run looks at the other.
    """
    each, found = (tx.each(numbers),), []
    for sql in (
        "SELECT parent, id FROM runs WHERE parent IN each(?)",
        "SELECT origin, id FROM runs WHERE origin IN each(?)",
        "SELECT repeats, id FROM runs WHERE repeats IN each(?)",
        "SELECT id, repeats FROM runs WHERE id IN each(?) AND repeats + 0 > 0",
        f"SELECT predecessor, successor FROM edges WHERE predecessor IN each(?) AND {_UNFINISHED}",
        f"SELECT successor, predecessor FROM edges WHERE successor IN each(?) AND {_UNFINISHED}",
    ):
        found += tx.rows(sql, each)
    return found


def other_outcomes(tx: Transaction, numbers: Sequence[int]) -> list[tuple[int, int]]:
    """Each of these runs with those that are for the same occurrence or the same work, and did not end as it did."""
    each, found = (tx.each(numbers),), []
    for same in (
        "other.job = one.job || '' AND other.for_due >= one.for_due + 0 "
        "AND other.for_due <= coalesce(one.passed_until, one.for_due) AND one.for_date || '' <> ''",
        "other.id = (SELECT id FROM runs WHERE job = one.job AND passed_until >= one.for_due "
        "ORDER BY passed_until LIMIT 1) AND other.for_due + 0 < one.for_due + 0",
        "other.id = one.repeats + 0",
        "other.repeats = one.repeats + 0",
    ):
        found += tx.rows(
            f"SELECT one.id, other.id FROM runs AS one JOIN runs AS other ON {same} "
            "WHERE one.id IN each(?) AND coalesce(other.reason, '') <> coalesce(one.reason, '')",
            each,
        )
    return found


def in_use(tx: Transaction, numbers: Sequence[int]) -> set[int]:
    """Those with something undelivered, or with tasks in hand."""
    sql = (
        "SELECT run FROM outbox WHERE run IN each(?) AND ended + 0 IS NULL AND status <> 'staged' "
        "UNION SELECT run FROM tree_jobs WHERE run IN each(?) AND held > 0"
    )
    return {run for (run,) in tx.rows(sql, [tx.each(numbers)] * 2)}


def undelivered_lists(tx: Transaction, numbers: Sequence[int]) -> list[int]:
    """The deliveries that have yet to read these runs' output."""
    sql = "SELECT id FROM outbox WHERE run IN each(?) AND ended + 0 IS NULL AND kind = 'spool'"
    return sorted(number for (number,) in tx.rows(sql, (tx.each(numbers),)))


def half_done(tx: Transaction, numbers: Sequence[int]) -> set[int]:
    """Those with steps or sub-jobs whose lists a restart would deliver, and which no restart has finished."""
    sql = (
        "SELECT id FROM runs AS old WHERE id IN each(?) AND status || '' = 'cancelled' AND (steps IS NOT NULL "
        "OR EXISTS (SELECT 1 FROM splits WHERE splits.origin = coalesce(old.origin, old.id))) AND NOT EXISTS "
        "(SELECT 1 FROM runs WHERE origin = coalesce(old.origin, old.id) AND status || '' = 'finished')"
    )
    return {run for (run,) in tx.rows(sql, (tx.each(numbers),))}


def last_runs(tx: Transaction) -> set[int]:
    """Of each job, the latest run that fell due, and the latest that has run to its end."""
    sql = (
        "SELECT last_run, (SELECT id FROM runs WHERE job = jobs.name AND started IS NOT NULL "
        "AND ended + 0 IS NOT NULL ORDER BY id DESC LIMIT 1) FROM jobs"
    )
    return {number for row in tx.rows(sql) for number in row if number}
