"""The results that a run can read now: of its earlier steps, of members, and of the jobs that it waited for."""

from collections.abc import Collection
from typing import Any

from msgspec.json import decode

from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.readiness.awaited_runs import awaited_runs
from nightrun.rules import step_results
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, definitions, runs


def results_for(
    tx: Transaction, run: RunState, definition: Definition, names: Collection[str]
) -> dict[str, Any]:
    """Each is looked for among the run's steps, in its own chain, in the chains around that, and in `after`."""
    if definition.sub_job_of and (parent := _split_run(tx, run)):
        run, definition = parent, definitions.get(tx, parent.definition)
    found: dict[str, Any] = {}
    if own := set(names).intersection(definition.own_results):
        given = step_results.of(run)
        for index, step in enumerate(definition.job.steps):
            if step.name and step.name in own:
                found[step.name] = decode(given.get(index, b"null"))
    wanted = [name for name in names if name not in found]
    while wanted and run.parent and (chain := runs.get(tx, run.parent)):
        for name in list(wanted):
            if member := children.latest_member(tx, chain, name):
                wanted.remove(name)
                found[name] = decode(member.result or "null")
        run, definition = chain, definitions.get(tx, chain.definition)
    return found | awaited_results(tx, run, definition, wanted) if wanted else found


def awaited_results(
    tx: Transaction, run: RunState, definition: Definition, names: Collection[str]
) -> dict[str, Any]:
    """Of those names that are jobs in its `after`. What has been noted in the run stands."""
    noted, found = _noted(tx, run, definition), {}
    for need in (need for need in definition.job.predecessors if need.job in names):
        if need.job in noted:
            found[need.job] = noted[need.job]
        elif given := [decode(each.result or "null") for each in awaited_runs(tx, run, definition, need)]:
            found[need.job] = given if need.match == "all" else given[-1]
        else:  # for a repeat, housekeeping may have deleted them
            first = _noted(tx, runs.get(tx, run.repeats) if run.repeats else None, definition)
            found[need.job] = first.get(need.job, [] if need.match == "all" else None)
    return found


def _noted(tx: Transaction, run: RunState | None, definition: Definition) -> dict[str, Any]:
    """By the names that its predecessors have today."""
    noted = decode(run.awaited_results, type=dict[str, Any]) if run and run.awaited_results else {}
    for need in definition.job.predecessors:
        job = jobs.get(tx, need.job) if noted and need.job not in noted else None
        if job and (former := definitions.get(tx, job.definition).job.renamed_from) in noted:
            noted[need.job] = noted.pop(former)
    return noted


def _split_run(tx: Transaction, sub_job: RunState) -> RunState | None:
    """A sub-job that is repeated after its parent has ended has none of its own."""
    first = sub_job if sub_job.parent else runs.get(tx, runs.first_try(sub_job))
    return runs.get(tx, first.parent) if first and first.parent else None
