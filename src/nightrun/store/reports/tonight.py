"""What ended lately or is still open. The work grows with that stretch, not with the history.

Failures that ended earlier still need attention, and a fixed number of them is looked at. So are a few of each
saved job, since one job that fails every minute would push out all others.
"""

from nightrun.model.run import Reason
from nightrun.model.state import IN_PROCESS, RunState
from nightrun.model.views.tonight import Trouble
from nightrun.store.transaction import Query, Row, Transaction
from nightrun.store.work import runs

EARLIER_FAILURES = 1000
_EARLIER_OF_JOB = 10

# A child's failure is told as its parent's, or the parent has got over it.
_IS_OWN = "(SELECT ended FROM runs AS whole WHERE whole.id = runs.parent) IS NULL"
# `|| ''` and `+ 0` keep the planner off the indexes that hold all history.
_FAILED = f"ended >= ? AND reason || '' IN ({runs.FAILURE_REASONS}) AND NOT dismissed AND {_IS_OWN}"
_UNDISMISSED = "reason NOT IN ('withdrawn', 'skipped') AND NOT dismissed"  # as in the indexes runs_failed*
# A follower without an occurrence depends on the run that it followed, and a tree's job on the tree's tasks.
_DEPENDS_ON_OTHERS = (
    f"(for_date || '' IS NULL AND reason || '' = '{Reason.PREDECESSOR}' AND event IS NOT NULL) "
    "OR (SELECT tree FROM tree_jobs WHERE tree_jobs.run = runs.id) IS NOT NULL"
)
# The plan has the say on an occurrence. To ask it about many earlier days would take too long, and there
# it comes down to whether the night has had a later run, unless the failure stands for several nights.
_DEPENDS = f"(for_date || '' IS NOT NULL OR {_DEPENDS_ON_OTHERS})"
_DEPENDS_EARLIER = f"(passed_until + 0 IS NOT NULL OR {_DEPENDS_ON_OTHERS})"
_HAS_LATER_RUN = (
    "(SELECT 1 FROM runs AS later WHERE later.job = runs.job || '' AND later.for_due = runs.for_due + 0 "
    "AND later.for_date || '' = runs.for_date AND later.id + 0 <> runs.id "
    "AND coalesce(later.reason, '') NOT IN ('withdrawn', 'skipped') "
    "AND (later.ended + 0 IS NULL OR later.ended + 0 > runs.ended "
    "OR (later.ended + 0 = runs.ended AND later.id + 0 > runs.id)) LIMIT 1) IS NOT NULL"
)
_WAS_TAKEN_UP = f"CASE WHEN for_date || '' IS NULL THEN {runs.TRIED_AGAIN} ELSE {_HAS_LATER_RUN} END"
_LATEST_OF_ALL = f"SELECT id FROM runs WHERE {_UNDISMISSED} AND ended < ? ORDER BY ended DESC LIMIT ?"
_LATEST_OF_JOB = (
    f"SELECT id FROM (SELECT id, job, for_due, for_date, origin, repeats, ended FROM runs WHERE {_UNDISMISSED} "
    f"AND job || '' = jobs.name || '' AND ended + 0 < ? ORDER BY ended + 0 DESC LIMIT {_EARLIER_OF_JOB}) AS runs "
    f"WHERE NOT {_WAS_TAKEN_UP} ORDER BY ended DESC LIMIT 1"
)
_FAILED_EARLIER = (
    f"id IN listed(SELECT ({_LATEST_OF_JOB}) FROM jobs UNION ALL SELECT id FROM ({_LATEST_OF_ALL}) AS latest) "
    f"AND {_IS_OWN}"
)
# Of each tree run with tasks in error, its latest job that has not failed itself.
_GOES_PAST_ERRORS = (
    "id IN listed(SELECT max(run) FROM tree_jobs WHERE tree IN (SELECT tree FROM activities WHERE error > 0) "
    "AND (SELECT reason FROM runs AS own WHERE own.id = tree_jobs.run) IS NULL GROUP BY tree)"
)
_SPAN = (
    "SELECT id, job, coalesce(reason, status), instance, process, started, process_history, "
    "definition, step, step_started, queue, ended FROM runs WHERE started IS NOT NULL AND instance IS NOT NULL AND "
)


def counts(tx: Transaction, since: float) -> list[tuple[str, str, int]]:
    """For each job, how many runs have each status or, if cancelled, each reason."""
    waiting, ended = tx.ask(query_counts(since))
    return waiting + ended


def query_counts(since: float) -> list[Query]:
    each = "SELECT job || '', coalesce(reason, status), count(*) FROM runs WHERE {} GROUP BY 1, 2"
    return [(each.format("ended IS NULL"), ()), (each.format("ended >= ?"), (since,))]


def failures(tx: Transaction, since: float) -> list[RunState]:
    """Those of which only other jobs' runs or the plan can tell whether they still stand."""
    both = f"SELECT id FROM runs WHERE {_FAILED} AND {_DEPENDS} UNION ALL "
    both += f"SELECT id FROM runs WHERE {_FAILED_EARLIER} AND {_DEPENDS_EARLIER}"
    return runs.select_listed(tx, f"id IN listed({both})", (since, since, since, EARLIER_FAILURES))


def dismiss_all(tx: Transaction, job: str) -> None:
    tx.write(
        f"UPDATE runs SET dismissed = TRUE WHERE job = ? AND reason IS NOT NULL AND {_UNDISMISSED}", (job,)
    )


def troubled(tx: Transaction, since: float, ready_before: float) -> list[tuple[Trouble, str, int, int]]:
    """Troubles and jobs, each with the latest run and how many there are. It leaves out the `failures`."""
    lately = f"{_FAILED} AND NOT {_DEPENDS} AND NOT {runs.TRIED_AGAIN}"
    earlier = f"{_FAILED_EARLIER} AND NOT {_DEPENDS_EARLIER} AND NOT {_WAS_TAKEN_UP}"
    kind = f"CASE reason WHEN '{Reason.PREDECESSOR}' THEN 'predecessor' ELSE 'failed' END"
    tests: list[tuple[str, str, tuple[float, ...]]] = [
        (kind, earlier, (since, since, EARLIER_FAILURES)),
        (kind, lately, (since,)),
        ("'approval'", "id IN listed(SELECT run FROM approvals) AND ended + 0 IS NULL", ()),
        ("'tasks'", _GOES_PAST_ERRORS, ()),
        ("'late'", "ended IS NULL AND late", ()),
        ("'at risk'", "ended IS NULL AND at_risk AND NOT late", ()),
        ("'ready for long'", "ended IS NULL AND status = 'ready' AND queued < ?", (ready_before,)),
    ]
    sql = "SELECT {}, job || '', max(id + 0), count(*) FROM runs WHERE {} GROUP BY 1, 2"
    answers = tx.ask([(sql.format(trouble, test), values) for trouble, test, values in tests])
    return [row for rows in answers for row in rows]


def spans(tx: Transaction, since: float, limit: int) -> tuple[list[Row], list[Row]]:
    """The runs that have a work process with some of those that wait for another, and those that ended last."""
    at_work, waiting, ended = tx.ask(query_spans(since, limit))
    return at_work + waiting, ended


def query_spans(since: float, limit: int) -> list[Query]:
    between = "ended IS NULL AND process_history IS NOT NULL AND (queue IS NULL OR queue <> ?) LIMIT ?"
    return [
        (f"{_SPAN} ended IS NULL AND queue = ?", (IN_PROCESS,)),
        (f"{_SPAN} {between}", (IN_PROCESS, limit)),
        (f"{_SPAN} ended >= ? ORDER BY ended DESC LIMIT ?", (since, limit)),
    ]
