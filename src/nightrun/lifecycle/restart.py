"""Run something again: from the top, or keeping the steps that finished."""

import shlex
from collections.abc import Sequence

from msgspec.json import decode

from nightrun.lifecycle import create
from nightrun.lifecycle.edges import Need
from nightrun.model.errors import Refused
from nightrun.model.event import Event
from nightrun.model.job import Definition
from nightrun.model.run import FAILURES, Reason, Status
from nightrun.model.state import ANYWHERE, RunState, StepRecord
from nightrun.model.trees.definition import tree_id
from nightrun.rules import chains, outcome
from nightrun.store.administration import audit
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, edges, runs
from nightrun.store.work.definitions import Copy


def current_copy(tx: Transaction, run: RunState) -> Copy:
    """The definition of the run's job today; its own if it was submitted, or if the job is gone."""
    own = definitions.load(tx, run.definition)
    if work := own.definition.tree:
        again = ["nightrun", "tree", "execute", tree_id(work.tree), *filter(None, [work.root])]
        raise Refused(
            f"Run {run.id} is a job of a tree, which is not run again. To add jobs: {shlex.join(again)}"
        )
    name, *path = run.job.split("/")
    job = jobs.get(tx, name) if own.definition.saved else None
    if job is None:
        return own
    definition = definitions.get(tx, job.definition)
    for member in path:
        if member not in definition.job.members:
            return own
        definition = chains.member_definition(definition, member)
    return definitions.copy_of(definition)


def repeat(tx: Transaction, old: RunState, copy: Copy) -> int:
    if old.parent and (read := chains.results_from_outside(copy.definition)):
        raise Refused(
            f"Run {old.id} ({old.job}) reads the result of {min(read)!r}, so it cannot run outside its chain. "
            f"To run that again: nightrun repeat {old.parent}"
        )
    return create.released(tx, _like(tx, old, copy), [old.params])[0]


def restart(
    tx: Transaction,
    old: RunState,
    copy: Copy,
    params: str,
    kept: dict[int, StepRecord],
    skips: Sequence[str] = (),
) -> int:
    latest = runs.lineage(tx, old)[-1]
    if latest.id != old.id:
        instead = (
            f"restart {latest.id}"
            if latest.reason
            else f"repeat {old.id}"
            if latest.ended
            else f"why {latest.id}"
        )
        raise Refused(
            f"Run {old.id} has been restarted already, as run {latest.id}, which is {latest.status}. "
            f"Try: nightrun {instead}"
        )
    run = _like(tx, old, copy)
    run.origin = old.origin or old.id
    if old.key and not runs.with_key(tx, run.username, old.key):
        run.key = old.key  # or the next submit with this key would do the work a second time
    keep(run, copy.definition, kept)
    run.skips = "\n".join(skips) or None
    if old.parent and (parent := runs.get(tx, old.parent)):
        if not _goes_on(parent):
            whole = [parent, *(each for each in runs.ancestors(tx, parent) if each.ended)][-1]
            raise Refused(
                f"Run {old.id} is part of run {parent.id} ({parent.job}), which is no longer going on. "
                f"To take that up again: nightrun restart {runs.lineage(tx, whole)[-1].id}"
            )
        run.parent, run.share = parent.id, old.share if old.reason in FAILURES else None
    needs: list[Need] = []
    if old.fell_due is None:
        # It was cancelled before its turn, so what was left of its condition still holds.
        run.not_before, run.event_cursor, needs = old.not_before, old.event_cursor, _needs(tx, old)
        if not copy.definition.is_job:  # a job's raises go to its next run
            run.awaits = old.awaits
        _refuse_if_doomed(tx, old, needs)
    return create.released(tx, run, [params], needs)[0]


def keep(run: RunState, definition: Definition, kept: dict[int, StepRecord]) -> None:
    outcome.set_step_records(run, kept)
    step = outcome.next_step(kept, definition.job)
    run.step = len(definition.job.all_steps) if step is None else step


def revive_successors(tx: Transaction, finished: RunState) -> None:
    """A restart has finished: restart the runs that were cancelled because an earlier try did not."""
    earlier = [run.id for run in runs.lineage(tx, finished)]
    for old in runs.load(tx, [run.id for _, run in edges.with_successors(tx, earlier)]):
        if old.reason != Reason.PREDECESSOR or runs.lineage(tx, old)[-1].id != old.id:
            continue
        if old.parent and not _goes_on(runs.get(tx, old.parent)):
            continue
        if not _doomed(_needs(tx, old)):
            number = restart(tx, old, current_copy(tx, old), old.params, {})
            audit.add(tx, "restart", old, f"as run {number}, because run {finished.id} finished")


def _needs(tx: Transaction, run: RunState) -> list[Need]:
    """Its predecessors, each as its latest restart."""
    return [
        (runs.lineage(tx, predecessor)[-1], edge.needs)
        for edge in edges.arriving(tx, run.id)
        if (predecessor := runs.get(tx, edge.predecessor))
    ]


def _doomed(needs: Sequence[Need]) -> RunState | None:
    return next((need[0] for need in needs if outcome.is_settled(*need) and outcome.doom(*need)), None)


def _refuse_if_doomed(tx: Transaction, old: RunState, needs: Sequence[Need]) -> None:
    cause = _doomed(needs)
    if old.reason == Reason.PREDECESSOR and not needs and old.event:
        # When its predecessor job's run is mended, the job's next run does this work.
        cause = runs.get(tx, decode(old.event, type=Event).run or 0)
    if cause:
        mend = f"To mend that first: nightrun restart {cause.id}. " if cause.reason in FAILURES else ""
        raise Refused(
            f"Run {old.id} follows run {cause.id} ({cause.job}), which did not end as it needed. "
            f"{mend}To run it regardless: nightrun repeat {old.id}"
        )


def _goes_on(parent: RunState | None) -> bool:
    return bool(parent and parent.status == Status.ACTIVE and parent.first_child and not parent.stop)


def _like(tx: Transaction, old: RunState, copy: Copy) -> RunState:
    definitions.save(tx, copy)
    run = create.blank(tx, copy, old.username)
    run.job_class = copy.definition.job.job_class or (old.job_class if old.parent else run.job_class)
    run.due, run.date, run.event, run.alone = old.due, old.date, old.event, old.alone
    run.no_deliver = old.no_deliver
    run.job, run.by_hand = old.job, True  # a sub-job's name is not its definition's
    if old.target != (definitions.get(tx, old.definition).job.target or ANYWHERE):
        run.target = old.target  # it was given by hand
    return run
