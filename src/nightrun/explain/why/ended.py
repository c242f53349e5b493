"""How a run ended and, if it was cancelled, how to go on."""

from collections.abc import Iterator

from msgspec.json import decode

from nightrun.explain.advice import advice, bypass_advice
from nightrun.explain.facts import Facts
from nightrun.explain.sentences import (
    by_whom,
    described,
    named,
    one_line,
    owner,
    when,
)
from nightrun.model.blocker import Cause, Finding
from nightrun.model.event import Event
from nightrun.model.run import FAILURES, Reason
from nightrun.model.state import RunState
from nightrun.model.trees.definition import tree_id
from nightrun.readiness.failures import done_again
from nightrun.rules import outcome
from nightrun.store.reports.history import sees_run
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, edges, runs
from nightrun.timing.durations import spell

_LOG_LINES = 5
_HOPS = 100


def finding(facts: Facts, run: RunState) -> Finding:
    assert run.ended is not None
    if run.reason is None and run.bypassed:
        sentence = f"Run {named(run)} counts as finished since {when(facts, run.ended)}, but did no work."
        return Finding(cause=Cause.FINISHED, sentence=f"{sentence} {one_line(run.message or '')}")
    if run.reason is None:
        took = f", after {spell(run.ended - run.started)}" if run.started else ""
        sentence = f"Run {named(run)} finished at {when(facts, run.ended)}{took}."
        return Finding(cause=Cause.FINISHED, sentence=sentence, details=_passed_over(facts, run))
    found = Finding(cause=Cause.CANCELLED, subject=run.reason, sentence=_cause(facts, run))
    found.details += [*_passed_over(facts, run), *_last_words(facts, run)]
    if run.unneeded and run.fell_due and not run.started:
        return found  # a restart would ask the same condition again
    root = _first_failure(facts, run)
    if root is not run:
        found.details.append(f"It began with run {named(root)}, {root.reason}. {_cause(facts, root)}")
        found.details += [f"  {line}" for line in _last_words(facts, root)]
    if run.dismissed:
        found.details.append(f"It was dismissed{by_whom(facts, 'dismiss', run)}")
    if run.reason in FAILURES:
        found.details.append(owner(facts, run))
    # A member is taken up again with its chain, unless that is still going on.
    ended = [each for each in runs.ancestors(facts.tx, root) if each.ended and sees_run(facts.tx, each)]
    whole = ended[-1] if ended else root
    _advise(facts, whole if ended and (whole.id == run.id or run.parent) else run, whole, found)
    if found.advice and not facts.definition(root).tree:
        _offer_bypass(facts, root, whole, found)
    return found


def _passed_over(facts: Facts, run: RunState) -> list[str]:
    steps = facts.definition(run).job.all_steps
    return [
        f"Step {index + 1} ({one_line(steps[index].label)}) was passed over. {one_line(record.skipped)}"
        for index, record in outcome.step_records(run).items()
        if record.skipped and not record.started
    ]


def _last_words(facts: Facts, run: RunState) -> Iterator[str]:
    log, dump = facts.tails(run, _LOG_LINES, "log", "dump")
    if log:
        yield from ["The end of its log:", *(f"  | {one_line(line)}" for line in log)]
    yield from (f"The last line of its dump: {one_line(line)}" for line in dump[-1:])


def _cause(facts: Facts, run: RunState) -> str:
    steps, message = (
        facts.definition(run).job.all_steps,
        one_line(run.message or f"It ended as {run.reason}."),
    )
    places = []
    if (run.started or run.step in outcome.step_records(run)) and len(steps) > 1:
        places.append(f"step {run.step + 1} of {len(steps)} ({one_line(steps[run.step].label)})")
    if run.attempt > 1:
        places.append(f"attempt {run.attempt}")
    return f"In {', '.join(places)}: {message}" if places else message


def _first_failure(facts: Facts, run: RunState) -> RunState:
    for _ in range(_HOPS):
        if run.reason == Reason.ERROR and (blamed := _blamed_child(facts, run)):
            run = blamed
        elif run.reason == Reason.PREDECESSOR and (failed := failed_predecessor(facts.tx, run)):
            run = failed
        else:
            break
    return run


def _blamed_child(facts: Facts, run: RunState) -> RunState | None:
    """None if the run failed by itself, whatever became of its children or those of an earlier attempt."""
    if run.first_child:
        return next(iter(children.failed(facts.tx, run.id, run.first_child)), None)
    # A parallel step lets go of its sub-jobs before it combines their output and fails with them.
    if any(step.parallel for step in facts.definition(run).job.all_steps[run.step :][:1]):
        failed = children.failed(facts.tx, run.id)
        return next((each for each in failed if facts.definition(each).sub_job_of), None)
    return None


def failed_predecessor(tx: Transaction, run: RunState) -> RunState | None:
    trigger = decode(run.event, type=Event).run if run.event else None
    return next((each for each in edges.cancelled_before(tx, run.id, trigger) if sees_run(tx, each)), None)


def _advise(facts: Facts, run: RunState, root: RunState, found: Finding) -> None:
    """Only the latest of a run's restarts can be restarted."""
    own, first = (each[-1] for each in runs.lineages(facts.tx, [run, root]))
    if work := facts.definition(root).tree:
        purpose = "A tree's jobs are not restarted. To see which tasks are left"
        found.advise(advice(purpose, "tree_show", tree=tree_id(work.tree)))
    elif again := _made_good(facts, own):
        found.details.append(f"It has been {_deed(again)} already, as run {described(facts, again)}.")
    elif own.id != run.id:
        found.details.append(f"It has been restarted already, as run {described(facts, own)}.")
        if own.reason:
            found.advise(advice("To restart that one", "restart", run=own.id))
    elif run.reason is None:
        found.details.append(f"It was part of run {named(run)}, which has finished.")
    elif root is run:
        kept = any(not record.failed for record in outcome.step_records(run).values())
        purpose = f"To restart it at step {run.step + 1}" if kept else "To restart it"
        if facts.definition(run).job.members:
            purpose = f"To restart the members of run {run.id} that did not finish"
        found.advise(advice(purpose, "restart", run=run.id))
    elif again := _made_good(facts, first):
        found.details.append(
            f"Run {root.id} has been {_deed(again)} already, as run {described(facts, again)}. "
            "Once that has finished, its successors go on."
        )
    elif first.reason:
        purpose = f"To restart run {first.id}, which sets its successors going once it finishes"
        found.advise(advice(purpose, "restart", run=first.id))
    else:
        found.details.append(
            f"Run {root.id} has been restarted already, as run {described(facts, first)}. "
            "A restart that finishes sets its successors going."
        )


def _made_good(facts: Facts, latest: RunState) -> RunState | None:
    """The repeat or the bypass that stands in for the latest of a run's restarts."""
    return done_again(facts.tx, latest) if latest.reason else latest if latest.bypassed else None


def _deed(again: RunState) -> str:
    return "bypassed" if again.bypassed else "repeated"


def _offer_bypass(facts: Facts, root: RunState, whole: RunState, found: Finding) -> None:
    """Of the run where the failure began."""
    latest = runs.lineage(facts.tx, root)[-1]
    if again := _made_good(facts, latest):
        if whole is not root:
            found.details.append(f"Run {root.id} has been {_deed(again)}, as run {described(facts, again)}.")
    elif latest.reason in FAILURES:
        bypass = bypass_advice(latest)
        bypass.purpose += "" if whole is root else f", before you restart run {whole.id}"
        found.advice.append(bypass)
