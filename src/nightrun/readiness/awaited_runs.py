"""The runs of a job in `after` whose results a run reads."""

from msgspec.json import decode

from nightrun.model.event import END_OF_JOB, Event
from nightrun.model.job import Definition
from nightrun.model.occurrence import Occurrence, Slot, slot_of
from nightrun.model.run import FAILURES
from nightrun.model.start import After
from nightrun.model.state import RunState
from nightrun.readiness.plan import Plan
from nightrun.readiness.predecessors import matched
from nightrun.store.transaction import Transaction
from nightrun.store.work import occurrences, runs

_LATEST_RUNS = 100
_AT_ONCE = 1  # second, within which a run that is started for now is stored


def awaited_runs(tx: Transaction, run: RunState, definition: Definition, need: After) -> list[RunState]:
    """Oldest first. Only `match: all` gives several, and none is given that did not end as `when` asks."""
    found = _candidates(Plan(tx, releasing=True), run, definition, need)
    # The plan's runs come without a large result.
    return [whole for each in found if _serves(each, need) and (whole := runs.get(tx, each.id))]


def _candidates(plan: Plan, run: RunState, definition: Definition, need: After) -> list[RunState]:
    tx, start = plan.tx, definition.job.start
    is_followed = bool(start and start.followed == need)
    event = decode(run.event, type=Event) if is_followed and run.event else None
    if event and event.run and (event.name, event.param) == (END_OF_JOB, need.job):
        cause = runs.get(tx, event.run)
        # It may have been mended before this one was restarted or repeated.
        mended = _runs_of([plan.of(cause)]) if cause and run.by_hand else []
        return [each for each in mended if _serves(each, need)] or ([cause] if cause else [])
    if not (run.due and run.date):
        return []
    if run.by_hand and not _is_for_a_day(plan, run):
        return _latest(occurrences.latest_runs(tx, need.job, 0, tx.now + _AT_ONCE, _LATEST_RUNS), need)
    if run.by_hand and not plan.timed_head(need.job):
        return _latest(occurrences.runs_on_days(tx, [need.job], run.date, run.date, 2**31 - 1), need)
    if is_followed:
        return _runs_of([plan.get(need.job, slot_of(run) or Slot(run.due, run.date))])
    return _runs_of([*matched(plan, run, definition, need)])


def _is_for_a_day(plan: Plan, run: RunState) -> bool:
    """Rather than a plain start, which waits for nothing."""
    assert run.due
    return run.due < run.created - _AT_ONCE or bool(run.due == run.for_due and plan.timed_head(run.job))


def _runs_of(found: list[Occurrence | None]) -> list[RunState]:
    return [each.own_run for each in found if each and each.own_run]


def _latest(found: list[RunState], need: After) -> list[RunState]:
    serving = (run for run in found if _serves(run, need))
    return sorted(serving, key=lambda run: (run.for_due or 0, run.id))[-1:]


def _serves(run: RunState, need: After) -> bool:
    if run.ended is None:
        return False
    return need.when in ("failed", "ended") if run.reason in FAILURES else run.reason is None
