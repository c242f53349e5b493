"""Filter, page and count runs."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from nightrun.model.run import ENDED, Status
from nightrun.model.state import RunState
from nightrun.model.wildcards import covers, is_plain, matches
from nightrun.store import statements
from nightrun.store.reports import names, restarts
from nightrun.store.transaction import Transaction
from nightrun.store.work import active, runs

FAILED = "failed"
INTERCEPTED = "intercepted"
HELD = "held"
TAKEN_UP = {"restarted": restarts.RESTARTED, "bypassed": restarts.BYPASSED}
_FAILED = f"reason IS NOT NULL AND reason IN ({runs.FAILURE_REASONS})"
SINCE = "SELECT id FROM runs WHERE ended >= ? UNION ALL SELECT id FROM runs WHERE ended IS NULL"
_FEW = 500
_A_NIGHT = 50_000


class Filter(NamedTuple):
    job: str | None = None  # a pattern
    statuses: Sequence[str] = ()
    user: str | None = None  # a pattern
    since: float | None = None  # had not ended by then
    parent: int | None = None
    before: int | None = None
    exact: bool = False  # `job` is a name


def page(tx: Transaction, wanted: Filter, limit: int, *, listed: bool = False) -> list[RunState]:
    """The newest runs that match; if `listed`, as `runs.select_listed` gives them.

    Each user, job and status is asked for by itself, so that an index gives its newest runs without a sort.
    """
    select = runs.select_listed if listed else runs.select
    found: dict[int, RunState] = {}
    meant = jobs_meant(tx, wanted)
    jobs: Sequence[str | None] = (None,) if meant is None else meant
    statuses: Sequence[str | None] = wanted.statuses or (None,)
    # A short stretch of history is picked out whole. In a long one, the newest runs soon fill the page.
    # Failures are too rare for that, so a busy night is still picked out.
    few = _A_NIGHT if meant is None and {*statuses} <= {FAILED, Status.CANCELLED} else _FEW
    count = f"SELECT count(*) FROM ({SINCE} LIMIT {few}) AS recent"
    few_since = wanted.since is not None and tx.rows(count, (wanted.since,))[0][0] < few
    for one_user, job, status in product(by_user(tx, wanted), jobs, statuses):
        likely = _waiting_among_newest(tx, one_user, status, limit) if job is None else None
        own = select(tx, *likely) if likely else []
        if len(own) < limit:
            clauses, values = _clauses(one_user, job, status, few_since)
            own = select(tx, clauses, (*values, limit))
        found.update((run.id, run) for run in own)
    return [found[number] for number in sorted(found, reverse=True)[:limit]]


def by_user(tx: Transaction, wanted: Filter) -> list[Filter]:
    """The filter once for each user whom it means."""
    if not wanted.user:
        return [wanted]
    return [wanted._replace(user=name) for name in names.matching(tx, "runs", "username", wanted.user)]


def _waiting_among_newest(
    tx: Transaction, wanted: Filter, status: str | None, limit: int
) -> tuple[str, list[Any]] | None:
    """No index holds waiting runs by number. But where many wait, the newest runs mostly fill the page."""
    if status not in (Status.RELEASED, Status.READY) or (wanted.user, wanted.parent) != (None, None):
        return None
    newest = runs.newest(tx)
    end = newest + 1 if wanted.before is None else min(wanted.before, newest + 1)
    clauses = "id >= ? AND id < ? AND status = ? ORDER BY id DESC LIMIT ?"
    return clauses, [end - limit - _FEW, end, status, limit]


def _clauses(wanted: Filter, job: str | None, status: str | None, few_since: bool) -> tuple[str, list[Any]]:
    still_open = status is not None and is_open(status)
    # For open or recent runs, `|| ''` and `+ 0` keep the planner off the indexes that hold all history.
    number, no_index = ("id + 0", " || ''") if still_open or few_since else ("id", "")
    tests: dict[str, Any] = {
        f"job{no_index} = ?": job,
        f"username{no_index} = ?": wanted.user,
        "parent = ?": wanted.parent,
        f"{number} < ?": wanted.before,
    }
    if not still_open:
        tests[f"id IN ({SINCE})" if few_since else "coalesce(ended, 1e18) >= ?"] = wanted.since
    clauses, values = statements.where(tests)
    if status:
        clauses += f" AND {status_test(status, indexed=True)}"
    return f"{clauses} ORDER BY {number} DESC LIMIT ?", values


def is_open(status: str) -> bool:
    return status not in (*ENDED, FAILED, *TAKEN_UP)


def status_test(status: str, *, indexed: bool = False) -> str:
    """`indexed` asks for the spelling that leads the planner past the runs of other statuses."""
    if indexed and status == Status.ACTIVE:
        return f"id IN ({active.NUMBERS})"
    if status == FAILED:
        return _FAILED
    if status == INTERCEPTED:
        return "ended IS NULL AND queue IS NULL AND intercept <> ''"
    if status == HELD:
        return "ended IS NULL AND queue IS NULL AND held AND coalesce(intercept, '') = ''"
    if status in TAKEN_UP:
        return f"id IN ({TAKEN_UP[status]})"
    if status == Status.CANCELLED:
        return "reason IS NOT NULL"
    test = f"status = '{Status(status)}'"
    if indexed and status not in ENDED:
        test += f" AND ended IS NULL AND {active.IN_A_QUEUE if status == Status.READY else 'queue IS NULL'}"
    return test


def jobs_meant(tx: Transaction, wanted: Filter) -> list[str] | None:
    """The names that the filter and the user's patterns leave. None stands for all."""
    meant = None if not wanted.job else [wanted.job] if wanted.exact else job_names(tx, wanted.job)
    if tx.jobs and wanted.parent is None:
        return seen_names(tx) if meant is None else [name for name in meant if covers(tx.jobs, name)]
    return meant


def job_names(tx: Transaction, pattern: str) -> list[str]:
    """The names in the history that match; `*` and `?` are wild."""
    if is_plain(pattern):
        return [pattern]
    return [name for name in names.every(tx, "runs", "job") if matches(name, pattern)]


def sees_run(tx: Transaction, run: RunState) -> bool:
    """Whether the transaction's user may know of it. A child is seen with its parent."""
    return covers(tx.jobs, run.job) or any(covers(tx.jobs, each.job) for each in runs.ancestors(tx, run))


def seen_names(tx: Transaction) -> list[str]:
    return [name for name in job_names(tx, "*") if covers(tx.jobs, name)]


def count_open(tx: Transaction) -> dict[str, int]:
    """Each waiting run is counted, since a running total would cost every submit. An index does for the ready ones."""
    ((ready, at_work, waiting, scheduled),) = tx.rows(
        f"SELECT (SELECT count(*) FROM runs WHERE ended IS NULL AND {active.IN_A_QUEUE}) "
        f"- (SELECT count(*) FROM ({active.RESUMED}) AS back), (SELECT count(*) FROM ({active.NUMBERS}) AS own), "
        "count(*) FILTER (WHERE status = 'released'), count(*) FILTER (WHERE status = 'scheduled') "
        "FROM runs WHERE ended IS NULL AND queue IS NULL"
    )
    return {
        Status.SCHEDULED: scheduled,
        Status.RELEASED: waiting,
        Status.READY: ready,
        Status.ACTIVE: at_work,
    }
