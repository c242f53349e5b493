"""The audit trail: who changed what, when and why."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

from nightrun.model.seen import STALE, Stale
from nightrun.model.state import RunState
from nightrun.model.values import clean_text
from nightrun.store import statements
from nightrun.store.reports import history, names
from nightrun.store.transaction import Query, Row, Transaction
from nightrun.timing import durations

_TEXT_LENGTH = 2000
_MOST_TOLD = 3
NEWEST: Query = "SELECT coalesce(max(id), 0) FROM audit", ()
_SHOWN = "time, username, action, subject, reason"
_INSERT = f"INSERT INTO audit ({_SHOWN}, run, job) VALUES (?, ?, ?, ?, ?, ?, ?)"
_EXISTING = "(SELECT id FROM runs WHERE runs.id = audit.run), (SELECT name FROM jobs WHERE name = audit.job)"


class Filter(NamedTuple):
    user: str | None = None  # these two are patterns
    action: str | None = None
    since: float | None = None
    run: int | None = None
    before: int | None = None


def add(
    tx: Transaction,
    action: str,
    subject: RunState | str,
    reason: str | None = None,
    *,
    job: str | None = None,
    about: str | None = None,
) -> None:
    """The user, and the reason unless one is given, are the transaction's. `job` is the one a text is about.

    `about` is how all texts about the same thing begin, if they differ. See `require_seen`.
    """
    tx.write(_INSERT, _row(tx, action, subject, reason, job, about))


def add_each(tx: Transaction, action: str, subjects: Iterable[tuple[str, str | None, str]]) -> None:
    """As `add`, for many: each with its `job` and its `about`."""
    tx.write_many(_INSERT, [_row(tx, action, subject, None, job, about) for subject, job, about in subjects])


def _row(
    tx: Transaction,
    action: str,
    subject: RunState | str,
    reason: str | None,
    job: str | None,
    about: str | None,
) -> Row:
    if isinstance(subject, str):
        text, run = subject, None
    else:
        text, run, job = f"run {subject.id} ({subject.job})", subject.id, subject.job
    if tx.seen:
        require_seen(tx, run=run, job=job, about=about or text)
    reason = reason or tx.reason
    texts = clean_text(text, _TEXT_LENGTH), reason and clean_text(reason, _TEXT_LENGTH)
    return tx.now, tx.user, action, *texts, run, job


def newest(tx: Transaction) -> int:
    return int(tx.rows(*NEWEST)[0][0])


def last_user(tx: Transaction, action: str, about: str) -> str | None:
    """Who did this last to a subject that begins so. It walks back, so ask only about what is recent."""
    sql = "SELECT username FROM audit WHERE action = ? AND substr(subject, 1, ?) = ? ORDER BY id DESC LIMIT 1"
    return next((user for (user,) in tx.rows(sql, (action, len(about), about))), None)


def require_seen(
    tx: Transaction, *, run: int | None = None, job: str | None = None, about: str = "", starts: bool = False
) -> None:
    """Refuse if the run, else the job, else the thing has an entry that is newer than the user's page.

    With `starts`, it also counts that somebody has started the job.
    """
    _require_none(tx, *_concerning(run, job, clean_text(about, _TEXT_LENGTH), starts))


def require_days_seen(tx: Transaction, job: str) -> None:
    """As `require_seen`, for the job and all of its runs: any of them may decide one of its days."""
    _require_none(tx, "job = ?", (job,))


def require_tree_jobs_seen(tx: Transaction, tree: int) -> None:
    """As `require_seen`, for all jobs of a tree run, also those that have been added since."""
    _require_none(tx, "run IN (SELECT run FROM tree_jobs WHERE tree = ?)", (tree,))


def _require_none(tx: Transaction, test: str, values: tuple[object, ...]) -> None:
    if not tx.seen or (test, values) in tx.seen.compared:
        return
    rows = tx.rows(
        f"SELECT id, {_SHOWN} FROM audit WHERE id > ? AND {test} ORDER BY id DESC LIMIT ?",
        (tx.seen.entry, *values, _MOST_TOLD),
    )
    if rows:
        lines = (_told(tx, *row[1:]) for row in reversed(rows))
        raise Stale("\n".join([STALE, *lines]), rows[0][0])
    tx.seen.compared.add((test, values))


def _concerning(run: int | None, job: str | None, about: str, starts: bool) -> tuple[str, tuple[object, ...]]:
    if run:
        return "run = ?", (run,)
    if job:
        return "job = ? AND " + ("(run IS NULL OR action = 'start')" if starts else "run IS NULL"), (job,)
    test = "run IS NULL AND action <> 'log in' AND substr(subject, 1, ?) IN (?, ?, ?)"
    return test, (len(about) + 1, about, f"{about} ", f"{about}:")


def _told(tx: Transaction, time: float, user: str, action: str, subject: str, reason: str | None) -> str:
    who, ago = f"{user} (you)" if user == tx.user else user, durations.spell(max(1, round(tx.now - time)))
    return f"{who}, {ago} ago: {action}, {subject[:200]}" + (f" ({reason[:200]})" if reason else "")


def add_for(tx: Transaction, user: str, action: str, run: RunState, reason: str | None) -> None:
    """What a user has asked for earlier is done now."""
    tx.write(
        _INSERT,
        (tx.now, user, action, f"run {run.id} ({run.job})", reason, run.id, run.job),
    )


def recent(tx: Transaction, limit: int, run: int | None = None) -> list[Row]:
    """Time, user, action, subject and reason, newest first."""
    return [row[1:6] for row in tx.rows(*_query({"run = ?": run}, limit))]


def page(tx: Transaction, wanted: Filter, limit: int) -> list[Row]:
    """As `recent`, with each entry's number in front, and at the end its run and its job if they still exist.

    A user with job patterns gets only those jobs', or the entries of a run that the user may see.
    """
    tests = {
        # The walk back ends at the first entry of that time, not at the beginning of history.
        "id >= (SELECT id FROM audit WHERE time >= ? ORDER BY time, id LIMIT 1)": wanted.since,
        "run = ?": wanted.run,
        "id < ?": wanted.before,
    }
    each = product(
        names.matching(tx, "audit", "username", wanted.user) if wanted.user else [None],
        names.matching(tx, "audit", "action", wanted.action) if wanted.action else [None],
        history.seen_names(tx) if tx.jobs and wanted.run is None else [None],
    )
    queries = [
        _query({"username = ?": user, "action = ?": action, "job = ?": job, **tests}, limit)
        for user, action, job in each
    ]
    rows = [row for answer in tx.ask(queries) for row in answer] if queries else []
    return sorted(rows, reverse=True)[:limit]


def job_of_run(tx: Transaction, run: int) -> str | None:
    """The trail still knows it once the run is deleted."""
    return next((job for (job,) in tx.rows("SELECT job FROM audit WHERE run = ? LIMIT 1", (run,))), None)


def query_of_run(run: int, limit: int) -> Query:
    """For rows as `page` gives them."""
    return _query({"run = ?": run}, limit)


def _query(tests: Mapping[str, object], limit: int) -> Query:
    clauses, values = statements.where(tests)
    return (
        f"SELECT id, {_SHOWN}, {_EXISTING} FROM audit WHERE {clauses} ORDER BY audit.id DESC LIMIT ?",
        (*values, limit),
    )
