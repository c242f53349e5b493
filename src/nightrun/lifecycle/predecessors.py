"""Let a job's run go on, wait or end, by the occurrences that it depends on."""

from msgspec.json import encode

from nightrun.lifecycle.events import news_of
from nightrun.model import limits
from nightrun.model.event import awaited_job
from nightrun.model.job import Definition
from nightrun.model.run import Reason
from nightrun.model.state import RunState
from nightrun.readiness.plan import JobTimes, Plan
from nightrun.readiness.predecessors import (
    Dependency,
    Verdict,
    dependencies,
    ending_for,
    gravest,
    is_by_condition,
)
from nightrun.readiness.results import awaited_results
from nightrun.rules.occurrences import next_due
from nightrun.store.transaction import Transaction
from nightrun.store.work import edges, runs
from nightrun.store.work.edges import MATCHED, Edge


def settle(tx: Transaction, run: RunState, definition: Definition) -> None:
    """Clear its `awaits`, have that name the job to wait for, or set its `stop`."""
    found = dependencies(tx, run, definition)
    worst = gravest(found)
    if worst and worst.verdict in (Verdict.WAIT, Verdict.NOT_DUE):
        _wait(tx, run, definition, worst, found)
        return
    run.awaits = run.expires = None
    told = worst if worst and worst.verdict != Verdict.MET else found[0] if found else None
    if told and not run.event and told.occurrence and told.occurrence.run:
        run.event = encode(news_of(tx, told.occurrence.run)).decode()
    if worst and (ending := ending_for(worst)):
        run.stop, run.message = ending
        run.unneeded = worst.verdict == Verdict.SKIPPED and all(
            is_by_condition(each.occurrence) for each in found if each.verdict == Verdict.SKIPPED
        )
        _link(tx, run, [each for each in found if each.verdict == Verdict.FAILED])


def note_results(tx: Transaction, run: RunState, definition: Definition) -> None:
    """As it falls due, so that every step, retry and restart reads the same, whatever becomes of those runs."""
    found = awaited_results(tx, run, definition, definition.results)
    for name, value in found.items():
        if isinstance(value, list) and len(encode(value)) > limits.RESULT_BYTES:
            run.stop = Reason.ERROR
            run.message = (
                f"The results that 'match: all' found of '{name}' are more than {limits.RESULT_BYTES:,} bytes "
                "together. Have that job write its data to a file, and give the path as its result."
            )
            return
    run.awaited_results = encode(found).decode() if found else None


def are_mended(tx: Transaction, cancelled: RunState, definition: Definition) -> bool:
    """Whether it may be set going again unasked. If another failure is in its way now, it is linked to that."""
    if not (definition.is_job and cancelled.due):
        return True
    found = dependencies(tx, cancelled, definition)
    failed = [each for each in found if each.verdict == Verdict.FAILED]
    _link(tx, cancelled, failed)
    # A restart would go past a predecessor that is not due, which only a person may decide.
    is_not_due = (
        each.verdict == Verdict.NOT_DUE or (each.verdict == Verdict.SKIPPED and not each.occurrence)
        for each in found
    )
    return not (failed or any(is_not_due))


def _wait(
    tx: Transaction, run: RunState, definition: Definition, first: Dependency, found: list[Dependency]
) -> None:
    cause = first.occurrence and first.occurrence.run
    run.awaits = awaited_job(cause.job if cause and cause.ended is None else first.need.job)
    # One index entry serves one job. A failure of any other is to be noticed at once, too.
    others = [each for each in found if each is not first and each.need.job != run.job]
    _link(tx, run, [each for each in others if each.verdict == Verdict.WAIT])
    start = definition.job.start
    gives_way = run.standing and start and start.timed and definition.job.when_missed != "all"
    if run.due and not gives_way:
        is_limited = first.verdict == Verdict.NOT_DUE
        run.expires = next_due(JobTimes(Plan(tx), run.job), run.due) if is_limited else None


def _link(tx: Transaction, run: RunState, found: list[Dependency]) -> None:
    """By these edges it is woken, or set going again once a failure is mended."""
    numbers = [each.occurrence.run.id for each in found if each.occurrence and each.occurrence.run]
    numbers += [gap.id for each in found for gap in each.passed_over]
    edges.add(tx, [Edge(number, run.id, MATCHED) for number in numbers])
    for each in runs.load(tx, numbers):
        each.followed = True
