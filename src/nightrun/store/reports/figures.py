"""The stored performance figures, the runs that are not in them yet, and the usual durations."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from msgspec.msgpack import Decoder, encode

from nightrun.model.figures import Figures, HourFigures, JobFigures
from nightrun.model.state import RunState
from nightrun.store import statements
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs

T = TypeVar("T")
Mark = tuple[float, int]  # a run's end and its number: the order in which runs are collected
decode_day, _decode_hour = Decoder(JobFigures).decode, Decoder(HourFigures).decode
_SAVE_DAY = statements.upsert("job_figures", ("day", "job", "body"), ("day", "job"))
_SAVE_HOUR = statements.upsert("hour_figures", ("hour", "body"), ("hour",))


def mark(tx: Transaction) -> Mark:
    """The figures hold every run up to this one."""
    ((ended, number),) = tx.rows("SELECT collected_until, collected_run FROM system")
    return ended, number


def set_mark(tx: Transaction, last: Mark) -> None:
    tx.write("UPDATE system SET collected_until = ?, collected_run = ?", last)


def ended_after(tx: Transaction, after: Mark, before: float, limit: int) -> list[RunState]:
    return in_order_of_end(partial(runs.select, tx), after, before, limit)


def in_order_of_end(
    select: Callable[[str, Sequence[float]], list[T]], after: Mark, before: float, limit: int
) -> list[T]:
    """Two queries, so that each is one range of an index."""
    ended, number = after
    same = select("ended = ? AND ended < ? AND id > ? ORDER BY id LIMIT ?", (ended, before, number, limit))
    later = "ended > ? AND ended < ? ORDER BY ended, id LIMIT ?"
    return same + select(later, (ended, before, limit - len(same)))


def since(tx: Transaction, day: str, hour: float) -> Figures:
    days = tx.rows("SELECT day, job, body FROM job_figures WHERE day >= ?", (day,))
    hours = tx.rows("SELECT hour, body FROM hour_figures WHERE hour >= ?", (int(hour),))
    return Figures(
        {(day, job): decode_day(body) for day, job, body in days},
        {hour: _decode_hour(body) for hour, body in hours},
    )


def add(tx: Transaction, new: Figures) -> None:
    total = Figures()
    by_day = defaultdict(list)
    for day, job in new.jobs:
        by_day[day].append(job)
    of_day = "SELECT day, job, body FROM job_figures WHERE day = ? AND job IN each(?)"
    hours, *days = tx.ask(
        [
            ("SELECT hour, body FROM hour_figures WHERE hour IN each(?)", (tx.each(list(new.hours)),)),
            *((of_day, (day, tx.each(jobs))) for day, jobs in by_day.items()),
        ]
    )
    for day, job, body in (row for rows in days for row in rows):
        total.jobs[day, job] = decode_day(body)
    for hour, body in hours:
        total.hours[hour] = _decode_hour(body)
    total.merge(new)
    tx.write_many(_SAVE_DAY, [(*key, encode(each)) for key, each in total.jobs.items()])
    tx.write_many(_SAVE_HOUR, [(hour, encode(each)) for hour, each in total.hours.items()])


_LOOKED_AT = 200
_SAMPLE = 20
_RECENT = (
    "SELECT ended - started FROM (SELECT id, status, started, ended, attempt, origin FROM runs "
    "WHERE job = ? AND id < ? ORDER BY id DESC LIMIT ?) AS latest "
    "WHERE status = 'finished' AND started IS NOT NULL AND attempt = 1 AND origin IS NULL "
    "ORDER BY id DESC LIMIT ?"
)


def recent_durations(tx: Transaction, job: str, before: int) -> list[float]:
    """Of the job's last runs before this number that finished in one go: no retry, no restart."""
    return [seconds for (seconds,) in tx.rows(_RECENT, (job, before, _LOOKED_AT, _SAMPLE))]


def usual_durations(tx: Transaction, jobs: Sequence[str]) -> dict[str, float]:
    """Of those that have one."""
    return {job: usual for (job, _), usual in usual_before(tx, [(job, 2**62) for job in jobs]).items()}


def usual_before(tx: Transaction, wanted: Sequence[tuple[str, int]]) -> dict[tuple[str, int], float]:
    """Likewise, by each job's runs before a number."""
    from statistics import median  # slow to import, and a plain run does not need it

    answers = tx.ask([(_RECENT, (*each, _LOOKED_AT, _SAMPLE)) for each in wanted]) if wanted else []
    return {each: median(row[0] for row in rows) for each, rows in zip(wanted, answers, strict=True) if rows}
