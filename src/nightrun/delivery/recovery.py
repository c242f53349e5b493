"""When a job has got over its trouble, and which of its nights have not."""

from collections import defaultdict
from itertools import islice

from nightrun.explain.sentences import command
from nightrun.model.occurrence import State
from nightrun.model.outbox import Incident
from nightrun.model.run import FAILURES, Status
from nightrun.model.state import RunState
from nightrun.readiness.failures import still_failed
from nightrun.readiness.plan import Plan
from nightrun.store.results import incidents
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs

_CANDIDATES = 20
_OCCURRENCES = 2000
_DATES = 10
_RUNS = 3


def due_of(run: RunState) -> float:
    """Where a run stands among its job's, whenever it ran."""
    return run.passed_until or run.for_due or run.due or run.created


def recovered_with(tx: Transaction, incident: Incident) -> RunState | None:
    """A run that has finished since, for the occurrence in trouble or a later one; in time, if that was late."""
    plan, job, was_late = Plan(tx), incident.job, incident.topic == "late"
    if was_late and any(run.late for run in runs.standing(tx, [job]).values()):
        return None
    troubled, last = runs.get(tx, incident.last_run), plan.last_runs([job]).get(job)
    is_last_troubled = last and (last.late if was_late else last.reason in FAILURES)
    due = max(due_of(troubled) if troubled else 0, due_of(last) if last and is_last_troubled else 0)
    found = incidents.finished_since(tx, incident, due, _CANDIDATES)
    # A job's next run has its number early, so it can be lower than that of a run started by hand.
    has_finished = last and last.status == Status.FINISHED and not is_last_troubled
    if last and has_finished and (last.ended or 0) >= incident.latest and due_of(last) >= due:
        found.append(last)
    return next((run for run in found if _is_done(plan, run)), None)


def _is_done(plan: Plan, run: RunState) -> bool:
    occurrence = plan.of(run)
    return occurrence is None or occurrence.state == State.FINISHED


def nights_still_failed(tx: Transaction, job: str) -> str:
    """In words; empty if there are none."""
    by_date: defaultdict[str, set[int]] = defaultdict(set)
    for each in islice(still_failed(tx, job), _OCCURRENCES):
        by_date[each.slot.date].add(each.run.id if each.run else 0)
    if not by_date:
        return ""
    dates = sorted(by_date)
    listed = [f"{date} ({_numbers(sorted(by_date[date]))})" for date in dates[-_DATES:]]
    earlier = ", and earlier days" * (len(dates) > _DATES)
    look = command(f"days --from {dates[-_DATES:][0]}", job)
    return f"Still failed or missed: {', '.join(listed)}{earlier}.\nTo see its days: {look}"


def _numbers(found: list[int]) -> str:
    return f"run{'s' * (len(found) > 1)} {', '.join(map(str, found[:_RUNS]))}{', ...' * (len(found) > _RUNS)}"
