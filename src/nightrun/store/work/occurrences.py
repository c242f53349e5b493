"""The runs of saved jobs, by the occurrence that each is for. These runs cannot be changed."""

from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Literal

from nightrun.model.occurrence import Slot
from nightrun.model.run import FAILURES
from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs
from nightrun.timing.periods import Days

_ON_DAYS = "job IN each(?) AND for_date >= ? AND for_date <= ? LIMIT ?"
_HAS_FAILED = f"reason || '' IN ({runs.FAILURE_REASONS})"


def runs_between(tx: Transaction, jobs: Sequence[str], first: float, last: float) -> list[RunState]:
    return runs.select_listed(
        tx, "job IN each(?) AND for_due >= ? AND for_due <= ?", (tx.each(jobs), first, last)
    )


def runs_on_days(tx: Transaction, jobs: Sequence[str], first: str, last: str, limit: int) -> list[RunState]:
    return runs.select_listed(tx, _ON_DAYS, (tx.each(jobs), first, last, limit))


def on_days_with_gaps(
    tx: Transaction, jobs: Sequence[str], first: str, last: str, instant: float, limit: int
) -> tuple[list[RunState], list[RunState]]:
    """The runs for these dates, and those that stand for times that were passed over from an instant up to them."""
    names = tx.each(jobs)
    own, gaps = tx.ask(
        [
            runs.query_listed(_ON_DAYS, (names, first, last, limit)),
            runs.query_listed(
                "job IN each(?) AND passed_until >= ? AND for_date || '' <= ?", (names, instant, last)
            ),
        ]
    )
    return runs.from_listed_rows(own), runs.from_listed_rows(gaps)


def jobs_with_failures(tx: Transaction, jobs: Sequence[str], first: str, last: str) -> set[str]:
    """Those with a failed run on these dates, mended or not, or with times passed over that may lie on them."""
    ours = "SELECT 1 FROM runs WHERE job = jobs.name AND"
    sql = (
        f"SELECT name FROM jobs WHERE name IN each(?) AND (EXISTS ({ours} for_date >= ? AND for_date <= ? "
        f"AND {_HAS_FAILED}) OR EXISTS ({ours} passed_until > 0 AND for_date || '' <= ?))"
    )
    return {name for (name,) in tx.rows(sql, (tx.each(jobs), first, last, last))}


def last_begun(tx: Transaction, jobs: Sequence[str], until: float) -> list[RunState]:
    """Of each job, the runs of its latest due time that fell due or failed, and its last that passed over times."""
    ours = "FROM runs WHERE job = jobs.name AND"
    latest = (
        f"SELECT id {ours} for_due >= 0 AND for_due <= ? AND (fell_due IS NOT NULL OR {_HAS_FAILED}) "
        "ORDER BY for_due DESC LIMIT 1"
    )
    gap = f"SELECT id {ours} passed_until > 0 ORDER BY passed_until DESC LIMIT 1"
    rows = tx.rows(f"SELECT ({latest}), ({gap}) FROM jobs WHERE name IN each(?)", (until, tx.each(jobs)))
    clauses = (
        "id IN listed(SELECT other.id FROM runs AS one JOIN runs AS other ON other.job = one.job || '' "
        "AND other.for_due = one.for_due + 0 WHERE one.id IN each(?))"
    )
    begun = [number for number, _ in rows if number]
    same = runs.select_listed(tx, clauses, (tx.each(begun),)) if begun else []
    return same + runs.load_listed(tx, sorted({gap for _, gap in rows if gap} - {run.id for run in same}))


def latest_failures(tx: Transaction, job: str, limit: int) -> list[RunState]:
    """Among the job's latest cancelled runs."""
    found = runs.select_listed(tx, "job = ? AND reason IS NOT NULL ORDER BY id DESC LIMIT ?", (job, limit))
    return [run for run in found if run.reason in FAILURES]


def latest_runs(tx: Transaction, job: str, first: float, last: float, limit: int) -> list[RunState]:
    """Those for the latest occurrences come first."""
    clauses = "job = ? AND for_due >= ? AND for_due <= ? ORDER BY for_due DESC, for_date DESC LIMIT ?"
    return runs.select_listed(tx, clauses, (job, first, last, limit))


def slots_around(
    tx: Transaction, jobs: Sequence[str], instant: float, count: int, *, alone: bool
) -> list[tuple[str, float, Slot]]:
    """Of each job's due times, `count` up to the instant and as many from it on.

    `alone` says whether runs with `--alone` count.
    """
    clauses = _around("for_due", "" if alone else " AND NOT alone")
    sql = f"SELECT DISTINCT job, for_due, for_date FROM runs WHERE {clauses}"
    answers = tx.ask([(sql, _values_around(job, instant, count)) for job in jobs])
    return [(job, due, Slot(due, date)) for rows in answers for job, due, date in sorted(rows)]


def runs_around(
    tx: Transaction,
    jobs: Sequence[str],
    instant: float,
    count: int,
    *,
    by: Literal["for_due", "passed_until"],
) -> list[tuple[str, float, RunState]]:
    """Likewise the runs for those times or, by their last time, those that stand for times that were passed over."""
    found = runs.select_listed_for_each(
        tx, _around(by), [_values_around(job, instant, count) for job in jobs]
    )
    return [(run.job, getattr(run, by), run) for run in sorted(found, key=attrgetter(by, "id"))]


@cache
def _around(time: str, condition: str = "") -> str:
    """For one job. Of a join with all of them, PostgreSQL may make a plan that reads the whole history."""
    # The `+ 0` keeps SQLite from walking the index from there on, through all history.
    ours = f"job = ? AND {time} + 0 > 0{condition} AND {time}"
    times = f"SELECT DISTINCT {time} FROM runs WHERE {ours}"
    return (
        f"{ours} >= coalesce(({times} <= ? ORDER BY {time} DESC LIMIT 1 OFFSET ?), 0) "
        f"AND {time} <= coalesce(({times} >= ? ORDER BY {time} LIMIT 1 OFFSET ?), 1e300)"
    )


def _values_around(job: str, instant: float, count: int) -> tuple[str | float, ...]:
    return job, job, instant, count - 1, job, instant, count - 1


def served(
    tx: Transaction, jobs: Sequence[str], days: Days, first: float, last: float
) -> dict[str, list[float]]:
    """By job, the scheduled due times of these days that have been dealt with, between two instants.

    Their run has fallen due or was withdrawn, or was missed and made up for.
    """
    sql = (
        "SELECT job, for_due FROM runs WHERE job IN each(?) AND for_date >= ? AND for_date <= ? "
        "AND for_due + 0 >= ? AND for_due + 0 <= ? AND NOT standing "
        "GROUP BY job, for_due HAVING count(CASE WHEN NOT by_hand THEN 1 END) > 0 AND count(CASE WHEN "
        "coalesce(reason, '') <> 'missed' AND NOT (by_hand AND coalesce(reason, '') = 'withdrawn') THEN 1 END) > 0"
    )
    found: dict[str, list[float]] = {job: [] for job in jobs}
    for job, due in tx.rows(sql, (tx.each(jobs), str(days.first), str(days.last), first, last)):
        found[job].append(due)
    return found


def wake_waiting(tx: Transaction) -> None:
    """Wake the runs whose time has come and that wait for another job, whose schedule may have changed."""
    clauses = "awaits IS NOT NULL AND ended + 0 IS NULL AND for_due + 0 > 0 AND not_before IS NULL"
    runs.wake_all(tx, clauses)
