"""The night at a glance."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args
from zoneinfo import ZoneInfo

from nightrun.model.run import FAILURES, Reason, Status
from nightrun.model.state import IN_PROCESS, ProcessUse
from nightrun.model.views.tonight import Attention, Span, Tonight, Trouble
from nightrun.operations import arguments, views
from nightrun.operations.arguments import Moment
from nightrun.operations.call import Call
from nightrun.operations.operation import operation
from nightrun.readiness.failures import unmended
from nightrun.rules import process_history
from nightrun.rules.engines import awaited_engine
from nightrun.store.reports import history
from nightrun.store.reports import tonight as stored
from nightrun.store.transaction import Row, Transaction
from nightrun.store.work import approvals, damaged_runs, definitions, runs
from nightrun.timing.wall_clock import local

_READY_FOR_LONG = 15 * 60
_MOST_ATTENTION = 50
_MOST_SPANS = 2000


@operation("viewer", patterns="filter")
def tonight(call: Call, *, since: Moment = "24h") -> Tonight:
    """What needs attention, how many runs have each status, and what ran in which work process.

    A failed run needs attention until its work is done again or bypassed, or it is dismissed.

    Parameters:
        since: Count and draw only the runs that had not ended by this time, such as 12h or yesterday.
    """
    zone = call.zone
    with call.read() as tx:
        begin = arguments.instant(since, zone, tx.now, past=True)
        tx.remember_answers()
        tx.ask([*stored.query_counts(begin), *stored.query_spans(begin, _MOST_SPANS), approvals.EVERY])
        troubles = [each for each in _troubles(tx, begin) if _is_seen(call, tx, each[1])]
        shown = troubles[:_MOST_ATTENTION]
        found = runs.load_listed(tx, [number for _, number, _ in shown])
        latest = {run.id: run for run in views.listed_views(tx, found, zone)}
        trees = {run.id: views.tree_of(tx, run) for run in found}
        going_on, ended = stored.spans(tx, begin, _MOST_SPANS)
        return Tonight(
            since=local(begin, zone),
            counts=_counts(call, tx, begin),
            attention=[
                Attention(trouble=trouble, count=count, run=latest[number], tree=trees[number])
                for trouble, number, count in shown
            ],
            attention_left_out=len(troubles) - len(shown),
            spans=[
                span
                for row in going_on + ended
                if call.actor.sees(row[1])
                for span in _spans(tx, row, begin, zone)
            ],
            spans_since=local(ended[-1][-1], zone) if len(ended) == _MOST_SPANS else None,
        )


def _troubles(tx: Transaction, since: float) -> list[tuple[Trouble, int, int]]:
    """For each trouble and job, a run and how many there are. Of failures, that of the latest occurrence."""
    rows = stored.troubled(tx, since, tx.now - _READY_FOR_LONG)
    failed = unmended(tx, stored.failures(tx, since))
    found: dict[tuple[Trouble, str], tuple[int, int]] = {}
    for trouble, job, latest, count in rows:
        shown, before = found.get((trouble, job), (0, 0))
        found[trouble, job] = max(shown, latest), before + count
    counted = dict(found)
    for run in sorted(failed, key=lambda run: (run.for_due or 0, run.id)):
        kind: Trouble = "predecessor" if run.reason == Reason.PREDECESSOR else "failed"
        # One that ended before the period does not take the place of a later one.
        later = counted.get((kind, run.job), (0, 0))[0] if (run.ended or 0) < since else 0
        found[kind, run.job] = max(run.id, later), found.get((kind, run.job), (0, 0))[1] + 1
    listed = [(trouble, *each) for (trouble, _), each in found.items()]
    return sorted(listed, key=lambda each: (get_args(Trouble).index(each[0]), -each[1]))


def _spans(tx: Transaction, row: Row, since: float, zone: ZoneInfo) -> Iterator[Span]:
    (
        number,
        job,
        outcome,
        instance,
        process,
        started,
        recorded,
        definition,
        step,
        step_started,
        queue,
        ended,
    ) = row
    is_recorded = recorded and damaged_runs.is_readable("process_history", recorded)
    present = [ProcessUse(instance, process, started)] if process else []
    for use in process_history.decode(recorded) if is_recorded else present:
        if use.ended is None or use.ended >= since:
            yield Span(
                run=number,
                job=job,
                outcome=outcome if use.ended is None else str(use.reason or Status.FINISHED),
                instance=use.instance,
                process=use.process,
                started=local(use.began, zone),
                ended=views.moment(use.ended or ended, zone),
            )
    if not process and (ended or queue == IN_PROCESS):  # of its time on engines, only the latest is on record
        work = definitions.get(tx, definition).job
        if engine := next(filter(None, (awaited_engine(work, each) for each in range(step, -1, -1))), None):
            yield Span(
                run=number,
                job=job,
                outcome=outcome,
                instance=instance,
                process=None,
                engine=engine,
                started=local(step_started if recorded else started, zone),
                ended=views.moment(ended, zone),
            )


def _is_seen(call: Call, tx: Transaction, number: int) -> bool:
    return not call.actor.jobs or any(history.sees_run(tx, run) for run in runs.load(tx, [number]))


def _counts(call: Call, tx: Transaction, since: float) -> dict[str, int]:
    found = Counter(dict.fromkeys([*map(str, Status), history.FAILED], 0))
    for job, outcome, count in stored.counts(tx, since):
        if call.actor.sees(job):
            found[outcome if outcome in found else Status.CANCELLED] += count
            found[history.FAILED] += count * (outcome in FAILURES)
    return dict(found)
