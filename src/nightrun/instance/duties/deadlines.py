"""The duty that marks runs as at risk of missing their deadline, and alerts of deadlocks."""

from zoneinfo import ZoneInfo

from nightrun.instance.duties.watching import Duty
from nightrun.lifecycle import deadlines
from nightrun.store.database import Database
from nightrun.store.work import children, runs

_INTERVAL = 2.0
_LEAD = 3600  # how long before its time a run is watched
_WATCHED = 500


def duty(database: Database, zone: ZoneInfo) -> Duty:
    return Duty("Watching deadlines", _INTERVAL, lambda: _look(database, zone))


def _look(database: Database, zone: ZoneInfo) -> None:
    with database.transaction("read") as tx:
        has_deadlines = bool(runs.with_deadline(tx, tx.now + _LEAD, 1))
        has_parents = bool(children.awaited_parents(tx, 1))
    if has_parents:
        _watch_deadlocks(database)
    if has_deadlines:
        _watch_risks(database, zone)


def _watch_deadlocks(database: Database) -> None:
    from nightrun.lifecycle import deadlocks

    with database.transaction("read") as tx:
        if not deadlocks.unreported(tx):
            return
    with database.transaction("write") as tx:
        deadlocks.report(tx)


def _watch_risks(database: Database, zone: ZoneInfo) -> None:
    with database.transaction("read") as tx:
        watched = runs.with_deadline(tx, tx.now + _LEAD, _WATCHED)
        from nightrun.explain.facts import Facts
        from nightrun.explain.risk import Outlook

        outlook = Outlook(Facts(tx, database, zone))
        wrong = {run.id: run for run in watched if outlook.will_miss(run) != bool(run.at_risk)}
    if not wrong:
        return
    with database.transaction("write") as tx:
        # The run may have moved on, or another instance may have marked it.
        same = [
            run
            for run in runs.load(tx, list(wrong))
            if (run.deadline, run.at_risk) == (wrong[run.id].deadline, wrong[run.id].at_risk)
            and not (run.ended or run.late)
        ]
        safe, at_risk = [run for run in same if run.at_risk], [run for run in same if not run.at_risk]
        deadlines.mark(tx, safe, "in time")
        deadlines.mark(tx, at_risk, "at risk")
