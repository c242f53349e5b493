"""What ended lately or is still open. The work grows with that stretch, not with the history."""

from nightrun.model.run import FAILURES, Reason
from nightrun.model.state import IN_PROCESS
from nightrun.model.views.tonight import Trouble
from nightrun.store.transaction import Row, Transaction

_OWN_FAILURES = ", ".join(repr(str(each)) for each in FAILURES if each != Reason.PREDECESSOR)
# `|| ''` and `+ 0` keep the planner off the indexes that hold all history.
_NOT_SEEN_TO = (
    "NOT EXISTS (SELECT 1 FROM runs AS later WHERE later.origin = coalesce(runs.origin, runs.id) "
    "AND later.id > runs.id) AND "
    # A repeat, or a successor that was set going again, does the same work for the same due time.
    "NOT EXISTS (SELECT 1 FROM (SELECT due, params, by_hand, event FROM runs AS later "
    "WHERE later.job = runs.job AND later.id > runs.id ORDER BY later.id LIMIT 20) AS next "
    "WHERE next.due = runs.due AND next.params = runs.params "
    f"AND (next.by_hand OR (next.event IS NOT NULL AND runs.reason = '{Reason.PREDECESSOR}'))) AND "
    # A child's failure is told as its parent's, or the parent has got over it.
    "(SELECT ended FROM runs AS whole WHERE whole.id = runs.parent) IS NULL"
)
_SPAN = (
    "SELECT id, job, coalesce(reason, status), instance, process, started, process_history, ended FROM runs "
    "WHERE process IS NOT NULL AND started IS NOT NULL AND instance IS NOT NULL AND "
)


def counts(tx: Transaction, since: float) -> list[tuple[str, str, int]]:
    """For each job, how many runs have each status or, if cancelled, each reason."""
    each = "SELECT job || '', coalesce(reason, status), count(*) FROM runs WHERE {} GROUP BY 1, 2"
    return tx.rows(each.format("ended IS NULL")) + tx.rows(each.format("ended >= ?"), (since,))


def troubled(tx: Transaction, since: float, ready_before: float) -> list[tuple[Trouble, int, int]]:
    """For each trouble and job, the latest run and how many there are."""
    tests: dict[Trouble, tuple[str, tuple[float, ...]]] = {
        "approval": ("id IN (SELECT run FROM approvals) AND ended + 0 IS NULL", ()),
        "failed": (f"ended >= ? AND reason || '' IN ({_OWN_FAILURES}) AND {_NOT_SEEN_TO}", (since,)),
        "late": ("ended IS NULL AND late", ()),
        "at risk": ("ended IS NULL AND at_risk AND NOT late", ()),
        "ready for long": ("ended IS NULL AND status = 'ready' AND queued < ?", (ready_before,)),
        "predecessor": (f"ended >= ? AND reason || '' = '{Reason.PREDECESSOR}' AND {_NOT_SEEN_TO}", (since,)),
    }
    return [
        (trouble, latest, count)
        for trouble, (test, values) in tests.items()
        for latest, count in tx.rows(
            f"SELECT max(id + 0), count(*) FROM runs WHERE {test} GROUP BY job || '' ORDER BY 1 DESC", values
        )
    ]


def open_spans(tx: Transaction, limit: int) -> list[Row]:
    """The runs that have a work process, and some of those that wait for another."""
    between = (
        f"{_SPAN} ended IS NULL AND process_history IS NOT NULL AND (queue IS NULL OR queue <> ?) LIMIT ?"
    )
    return tx.rows(f"{_SPAN} ended IS NULL AND queue = ?", (IN_PROCESS,)) + tx.rows(
        between, (IN_PROCESS, limit)
    )


def ended_spans(tx: Transaction, since: float, limit: int) -> list[Row]:
    """The latest first."""
    return tx.rows(f"{_SPAN} ended >= ? ORDER BY ended DESC LIMIT ?", (since, limit))
