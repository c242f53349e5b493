"""Run something again: from the top, or keeping the steps that finished."""

import shlex
from collections.abc import Sequence

from msgspec import structs
from msgspec.json import decode

from nightrun.lifecycle import create
from nightrun.lifecycle.edges import Need
from nightrun.lifecycle.predecessors import are_mended
from nightrun.model.errors import Refused
from nightrun.model.event import FILE, Event, awaited_job
from nightrun.model.job import Definition
from nightrun.model.occurrence import slot_of
from nightrun.model.run import FAILURES, Reason, Status
from nightrun.model.state import ANYWHERE, RunState, StepRecord
from nightrun.model.trees.definition import tree_id
from nightrun.readiness.failures import done_again
from nightrun.readiness.plan import Plan
from nightrun.readiness.predecessors import Verdict, dependencies
from nightrun.rules import chains, file_starts, outcome, restarting, series, step_results
from nightrun.store.administration import audit
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, edges, runs, splits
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
    copy = definitions.copy_of(definition)
    return _with_parents_locks(tx, run, copy) if path and not run.parent else copy


def _with_parents_locks(tx: Transaction, old: RunState, copy: Copy) -> Copy:
    """For work that is done again outside its parent, which held these locks for it."""
    first, job = runs.get(tx, runs.first_try(old)), copy.definition.job
    units = dict(job.lock_units)
    for parent in runs.ancestors(tx, first) if first else ():
        units |= definitions.get(tx, parent.definition).job.lock_units
    if units == job.lock_units:
        return copy
    return definitions.copy_of(structs.replace(copy.definition, job=structs.replace(job, locks=units)))


def repeat(tx: Transaction, old: RunState, copy: Copy) -> int:
    require_repeatable(tx, old, copy)
    parent, share = _place_in_parent(tx, old)
    run = _like(tx, old, copy if parent else _with_parents_locks(tx, old, copy), old.params)
    run.repeats, run.parent, run.share = runs.first_try(old), parent, share
    create.await_needed_file(tx, run, copy.definition)
    return create.released(tx, run, [old.params])[0]


def require_repeatable(tx: Transaction, old: RunState, copy: Copy) -> None:
    parent, _ = _place_in_parent(tx, old)
    if not parent and old.parent and (read := chains.results_from_outside(copy.definition)):
        raise Refused(
            f"Run {old.id} ({old.job}) reads the result of {min(read)!r}, so it cannot run outside its chain. "
            f"To run that again: nightrun repeat {old.parent}"
        )


def _place_in_parent(tx: Transaction, old: RunState) -> tuple[int | None, float | None]:
    """A repeat counts for its parent: as its child while that waits for such work, or else in its restart.

    Give the parent that it joins, if any, and its share of that one's work.
    """
    first = runs.get(tx, runs.first_try(old))
    if not (first and first.parent and (born_of := runs.get(tx, first.parent))):
        return None, None
    parent, *above = (each[-1] for each in runs.lineages(tx, [born_of, *runs.ancestors(tx, born_of)]))
    if part := splits.part_of(tx, first):
        split = splits.of(tx, parent).get(part.step)
        is_kept = bool(split and split.planner == part.planner)
        is_awaited = is_kept and parent.step == part.step
    else:
        is_kept = bool(definitions.get(tx, born_of.definition).job.members)
        is_awaited = is_kept or (parent.id == first.parent and first.id >= (parent.first_child or 0))
    busy = next((each for each in (parent, *above) if not (each.ended or _goes_on(each))), None)
    if is_awaited and _goes_on(parent):
        last = [old, *runs.tries_since(tx, old)][-1]
        return parent.id, last.share if last.reason in FAILURES else None
    if busy and is_kept and parent.status != Status.FINISHED:
        # It would find the repeat unfinished, and do the same work beside it.
        raise Refused(
            f"Run {old.id} is part of run {busy.id} ({busy.job}), which may be about to run it again. "
            f"To see how that stands: nightrun why {busy.id}"
        )
    return None, None


def restart(
    tx: Transaction,
    old: RunState,
    copy: Copy,
    params: str,
    kept: dict[int, StepRecord],
    skips: Sequence[str] = (),
    force: bool = False,
) -> int:
    require_restartable(tx, old)
    run = _like(tx, old, copy, params)
    run.origin, run.repeats = old.origin or old.id, old.repeats
    if old.key and not runs.with_key(tx, run.username, old.key):
        run.key = old.key  # or the next submit with this key would do the work a second time
    if old.bypassed and old.reason:  # it was cancelled before it could be bypassed
        run.bypassed, run.result = True, old.result
    run.skips, run.forced = "\n".join(skips) or None, force
    keep(tx, run, old, copy.definition, kept)
    if old.parent and (parent := runs.get(tx, old.parent)):
        run.parent, run.share = parent.id, old.share if old.reason in FAILURES else None
    elif old.repeats:
        run.parent, run.share = _place_in_parent(tx, old)
    needs: list[Need] = []
    if old.fell_due is None:
        # It was cancelled before its turn, so what was left of its condition still holds.
        run.not_before, run.event_cursor, needs = old.not_before, old.event_cursor, _needs(tx, old)
        if not copy.definition.is_job:  # a job's raises go to its next run
            run.awaits = old.awaits
        elif run.due and run.awaits != FILE and (listed := copy.definition.job.predecessors):
            run.awaits = awaited_job(listed[0].job)
    create.await_needed_file(tx, run, copy.definition)
    return create.released(tx, run, [params], needs)[0]


def require_restartable(tx: Transaction, old: RunState) -> None:
    latest = runs.lineage(tx, old)[-1]
    if latest.id != old.id:
        if latest.reason:
            instead = f"restart {latest.id}"
        else:
            instead = f"repeat {old.id}" if latest.ended else f"why {latest.id}"
        deed = "bypassed" if latest.bypassed else "restarted"
        raise Refused(
            f"Run {old.id} has been {deed} already, as run {latest.id}, which is {latest.status}. "
            f"Try: nightrun {instead}"
        )
    if old.reason and (again := done_again(tx, old)):
        state = "has finished" if again.ended else f"is {again.status}"
        raise Refused(
            f"Run {old.id} has been {'bypassed' if again.bypassed else 'repeated'} as run {again.id}, which {state}, "
            f"so a restart would do the work twice. To run it once more regardless: nightrun repeat {old.id}"
        )
    if old.parent and (parent := runs.get(tx, old.parent)):
        if not _goes_on(parent):
            whole = [parent, *(each for each in runs.ancestors(tx, parent) if each.ended)][-1]
            raise Refused(
                f"Run {old.id} is part of run {parent.id} ({parent.job}), which is no longer going on. "
                f"To take that up again: nightrun restart {runs.lineage(tx, whole)[-1].id}"
            )
    elif old.repeats:
        _place_in_parent(tx, old)
    if old.fell_due is None:
        _refuse_if_blocked(tx, old, _needs(tx, old))


def keep(
    tx: Transaction, run: RunState, old: RunState, definition: Definition, kept: dict[int, StepRecord]
) -> None:
    run.awaited_results = old.awaited_results
    places = restarting.new_places(definitions.get(tx, old.definition), definition) if run.forced else None
    step_results.keep(run, old, kept, places)
    outcome.set_step_records(run, kept)
    step = outcome.next_step(kept, definition.job)
    run.step = len(definition.job.all_steps) if step is None else step


def revive_successors(tx: Transaction, finished: RunState) -> None:
    """Work has finished that was done before: restart the runs that were cancelled because it failed then."""
    first = runs.get(tx, runs.first_try(finished)) or finished
    earlier = [first, *runs.tries_since(tx, first)]
    if slot := slot_of(finished):
        earlier += Plan(tx).runs_of(finished.job, slot)
    successors = edges.with_successors(tx, [run.id for run in earlier if run.id != finished.id])
    for old in runs.load(tx, [run.id for _, run in successors]):
        if old.reason != Reason.PREDECESSOR or runs.lineage(tx, old)[-1].id != old.id:
            continue
        if (old.parent and not _goes_on(runs.get(tx, old.parent))) or _was_run_since(tx, old):
            continue
        copy = current_copy(tx, old)
        if are_mended(tx, old, copy.definition) and not _blocking_run(tx, old, _needs(tx, old)):
            number = restart(tx, old, copy, old.params, {})
            audit.add(tx, "restart", old, f"as run {number}, because run {finished.id} finished")


def _was_run_since(tx: Transaction, old: RunState) -> bool:
    """However that went: only a person runs it a second time."""
    slot = slot_of(old)
    others = runs.repeats_of(tx, old) + (Plan(tx).runs_of(old.job, slot) if slot else [])
    return bool(done_again(tx, old)) or any(
        run.id > old.id and run.reason != Reason.WITHDRAWN for run in others
    )


def _needs(tx: Transaction, run: RunState) -> list[Need]:
    """Its predecessors, each as its latest restart, or as the repeat that has mended that."""
    needs = [
        (edge.predecessor, edge.needs) for edge in edges.arriving(tx, run.id) if edge.needs != edges.MATCHED
    ]
    before = runs.load(tx, [number for number, _ in needs])
    latest = {each.id: lineage[-1] for each, lineage in zip(before, runs.lineages(tx, before), strict=True)}
    return [(_as_mended(tx, latest[number]), when) for number, when in needs if number in latest]


def _as_mended(tx: Transaction, run: RunState) -> RunState:
    return (done_again(tx, run) if run.reason else None) or run


def _blocking_run(tx: Transaction, old: RunState, needs: Sequence[Need]) -> RunState | None:
    """The run for which its restart would be cancelled."""
    definition = current_copy(tx, old).definition
    if not (definition.is_job and old.due):
        if old.reason == Reason.PREDECESSOR:  # what was a failure is a skip now, which its restart passes on
            needs = [need for need in needs if not need[0].unneeded]
        return next(
            (need[0] for need in needs if outcome.is_settled(*need) and outcome.cancel_reason(*need)), None
        )
    event = decode(old.event, type=Event) if old.event else None
    if old.reason == Reason.PREDECESSOR and definition.job.followed and event and event.outcome == "failed":
        return runs.get(tx, event.run or 0)  # when that is mended, the job's next run does this work
    found = (each.occurrence for each in dependencies(tx, old, definition) if each.verdict == Verdict.FAILED)
    return next((each.run for each in found if each), None)


def _refuse_if_blocked(tx: Transaction, old: RunState, needs: Sequence[Need]) -> None:
    if cause := _blocking_run(tx, old, needs):
        mend = f"To mend that first: nightrun restart {cause.id}. " if cause.reason in FAILURES else ""
        raise Refused(
            f"Run {old.id} follows run {cause.id} ({cause.job}), which did not end as it needed. "
            f"{mend}To run it regardless: nightrun repeat {old.id}"
        )


def _goes_on(parent: RunState | None) -> bool:
    return bool(parent and parent.status == Status.ACTIVE and parent.first_child and not parent.stop)


def _like(tx: Transaction, old: RunState, copy: Copy, params: str) -> RunState:
    definitions.save(tx, copy)
    run = create.blank(tx, copy, old.username)
    run.params = params
    run.job_class = copy.definition.job.job_class or (old.job_class if old.parent else run.job_class)
    run.due, run.date, run.event, run.alone = old.due, old.date, old.event, old.alone
    run.no_deliver, run.for_due, run.for_date = old.no_deliver, old.for_due, old.for_date
    if old.backfill and not old.no_deliver:  # once withdrawn, it was of no occurrence any more
        run.for_due, run.for_date = old.due, old.date
    if run.for_due and copy.definition.is_job:
        run.awaits = series.awaits_turn(copy.definition)
    if old.awaits == FILE == series.awaits(copy.definition.job.start) and file_starts.is_asked_for(old):
        run.awaits, run.event_cursor = FILE, old.event_cursor
    run.job, run.by_hand = old.job, True  # a sub-job's name is not its definition's
    if old.target != (definitions.get(tx, old.definition).job.target or ANYWHERE):
        run.target = old.target  # it was given by hand
    return run
