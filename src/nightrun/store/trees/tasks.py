"""The tasks of activities. They are numbered from 1 within each, and changed by sets."""

from collections.abc import Sequence
from typing import Any

from nightrun.model.trees.state import TaskState, TaskStatus, TreeJobState
from nightrun.store.transaction import Row, Transaction

_COLUMNS = ", ".join(TaskState.__struct_fields__)
# As in the indexes. With `activity + 0`, a query cannot walk all of an activity's tasks by the primary key.
_NEW = "activity + 0 = ? AND status = 'new'"
_WITH_MESSAGE = "activity + 0 = ? AND message IS NOT NULL"
_HELD = "activity = ? AND number BETWEEN ? AND ? AND status = 'running' AND run = ?"


def add(tx: Transaction, activity: int, after: int, fields: Sequence[str]) -> None:
    """Storing a batch twice does no harm."""
    tx.write(
        "INSERT INTO tasks (activity, number, status, fields, failures) "
        "SELECT ?, ? + row_number() OVER (), 'new', value, 0 FROM each(?) WHERE TRUE ON CONFLICT DO NOTHING",
        (activity, after, tx.each(fields)),
    )


def remove_last(tx: Transaction, activity: int, limit: int) -> int:
    """Give how many there were."""
    ((last,),) = tx.rows("SELECT max(number) FROM tasks WHERE activity = ?", (activity,))
    sql = "DELETE FROM tasks WHERE activity = ? AND number > ? RETURNING 1"
    return len(tx.rows(sql, (activity, last - limit))) if last else 0


def startable(tx: Transaction, activity: int, after: int, limit: int) -> list[tuple[int, str]]:
    """Number and fields of the next new tasks that do not wait for a retry."""
    return tx.rows(
        f"SELECT number, fields FROM tasks WHERE {_NEW} AND number > ? AND coalesce(not_before, 0) <= ? "
        "ORDER BY number LIMIT ?",
        (activity, after, tx.now, limit),
    )


def startable_among(tx: Transaction, activity: int, numbers: Sequence[int]) -> list[tuple[int, str]]:
    where, values = _among(tx, activity, numbers)
    sql = (
        f"SELECT number, fields FROM tasks WHERE {where} AND status = 'new' AND coalesce(not_before, 0) <= ?"
    )
    return sorted(tx.rows(sql, (*values, tx.now)))


def awaiting_retry(tx: Transaction, activity: int) -> list[tuple[float, str]]:
    """Time and fields, earliest first."""
    sql = f"SELECT not_before, fields FROM tasks WHERE {_WITH_MESSAGE} AND status || '' = 'new'"
    return sorted((time or 0, fields) for time, fields in tx.rows(sql, (activity,)))


def start(tx: Transaction, activity: int, numbers: Sequence[int], run: int) -> None:
    _set(tx, activity, numbers, "status = 'running', run = ?", run)


def finish(tx: Transaction, activity: int, numbers: Sequence[int], seconds: float) -> None:
    settings = "status = 'finished', ended = ?, seconds = ?, message = NULL, output = NULL"
    _set(tx, activity, numbers, settings, tx.now, seconds)


def record(tx: Transaction, activity: int, rows: Sequence[Row]) -> None:
    """Each row is status, failures to add, time of a retry, seconds, message, result, output and number."""
    tx.write_many(
        "UPDATE tasks SET ended = ?, status = ?, failures = failures + ?, not_before = ?, seconds = ?, "
        "message = ?, result = ?, output = ? WHERE number = ? AND activity = ?",
        [(tx.now, *row, activity) for row in rows],
    )


def give_back(tx: Transaction, activity: int, numbers: Sequence[int]) -> None:
    _set(tx, activity, numbers, "status = 'new', run = NULL")


def doubt(tx: Transaction, activity: int, numbers: Sequence[int], message: str) -> None:
    _set(tx, activity, numbers, "status = 'in-doubt', ended = ?, message = ?", tx.now, message)


def reset(tx: Transaction, activity: int, numbers: Sequence[int]) -> None:
    cleared = ("run", "not_before", "ended", "seconds", "message", "result", "output")
    settings = ", ".join(f"{name} = NULL" for name in cleared)
    _set(tx, activity, numbers, f"status = 'new', failures = 0, {settings}")


def skip(tx: Transaction, activity: int, numbers: Sequence[int]) -> None:
    _set(tx, activity, numbers, "status = 'skipped'")


def held(tx: Transaction, job: TreeJobState, limit: int) -> list[tuple[int, str]]:
    """Number and fields of the first tasks of the job's chunk."""
    sql = f"SELECT number, fields FROM tasks WHERE {_HELD} ORDER BY number LIMIT ?"
    return tx.rows(sql, (job.activity, job.first_task, job.last_task, job.run, limit))


def failures(tx: Transaction, activity: int, numbers: Sequence[int]) -> dict[int, int]:
    where, values = _among(tx, activity, numbers)
    return dict(tx.rows(f"SELECT number, failures FROM tasks WHERE {where}", values))


def page(
    tx: Transaction, activity: int, statuses: Sequence[TaskStatus], after: int, limit: int
) -> list[TaskState]:
    where = "activity = ?"
    if set(statuses) <= {TaskStatus.ERROR, TaskStatus.IN_DOUBT}:
        where = _WITH_MESSAGE
    elif set(statuses) == {TaskStatus.NEW}:
        where = _NEW
    sql = f"SELECT {_COLUMNS} FROM tasks WHERE {where} AND number > ? AND status IN each(?) ORDER BY number LIMIT ?"
    return [TaskState(*row) for row in tx.rows(sql, (activity, after, tx.each(statuses), limit))]


def load(tx: Transaction, activity: int, numbers: Sequence[int]) -> list[TaskState]:
    where, values = _among(tx, activity, numbers)
    return [
        TaskState(*row)
        for row in tx.rows(f"SELECT {_COLUMNS} FROM tasks WHERE {where} ORDER BY number", values)
    ]


def error_groups(tx: Transaction, activity: int, limit: int) -> list[tuple[int, int, str]]:
    """How many, the first one's number and the message; the most frequent first."""
    return tx.rows(
        f"SELECT count(*), min(number), message FROM tasks WHERE {_WITH_MESSAGE} AND status = 'error' "
        "GROUP BY message ORDER BY 1 DESC, 2 LIMIT ?",
        (activity, limit),
    )


def _set(tx: Transaction, activity: int, numbers: Sequence[int], settings: str, *values: object) -> None:
    if numbers:
        where, chosen = _among(tx, activity, numbers)
        tx.write(f"UPDATE tasks SET {settings} WHERE {where}", (*values, *chosen))


def _among(tx: Transaction, activity: int, numbers: Sequence[int]) -> tuple[str, tuple[Any, ...]]:
    """For rising numbers. A range costs one descent of the index, and a list one for each."""
    if numbers[-1] - numbers[0] + 1 == len(numbers):
        return "activity = ? AND number BETWEEN ? AND ?", (activity, numbers[0], numbers[-1])
    return "activity = ? AND number IN each(?)", (activity, tx.each(numbers))
