"""What a prune would lose, or do a second time, as when a job is renamed without `renamed_from`."""

import math
import os
import re
from collections.abc import Iterator, Sequence

from nightrun.formats import file_trace
from nightrun.model.errors import Refused, refuse_all
from nightrun.model.event import FILE, as_raised
from nightrun.model.job import Definition
from nightrun.model.run import WAITING
from nightrun.model.state import JobState
from nightrun.model.wildcards import matches
from nightrun.rules import chains, series
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events, watches
from nightrun.store.work import definitions, runs

_COUNTED = 10_000
_TEMPLATE = re.compile(r"\{\{.*?\}\}")


def refuse_losses(
    tx: Transaction,
    pruned: Sequence[str],
    coming: Sequence[tuple[Definition | None, Definition]],
    home: str | None,
) -> None:
    """`coming` are the jobs that the same apply adds or changes, each as it was and as it will be."""
    if not pruned:
        return
    known = jobs.every(tx)
    new_paths = [
        (new.name, path)
        for old, new in coming
        for path in _paths(new, home)
        if old is None or path not in _paths(old, home)
    ]
    refusals = []
    for name in pruned:
        definition = definitions.get(tx, known[name].definition)
        way_out = (
            f"If it has a new name, give that job 'renamed_from: {name}'. To prune it anyway, add --force."
        )
        if count := _waiting_raises(tx, known[name], definition):
            raises = f"{count:,}{' or more' * (count >= _COUNTED)} waiting raise{'s' * (count > 1)}"
            refusals.append(f"Pruning job {name!r} would drop {raises}. {way_out}")
        for heir, paths in _handed_over(tx, definition, new_paths, home).items():
            files = repr(min(paths)) + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
            refusals.append(
                f"Job {heir!r} would start again on what job {name!r} has had: {files}. {way_out}"
            )
    refuse_all(refusals, Refused)


def _waiting_raises(tx: Transaction, job: JobState, definition: Definition) -> int:
    """Those that a run has taken but not started on, and those that its next runs would take."""
    start = definition.job.start
    if not start or (start.timed and start.after):
        return 0
    waiting = [run for run in runs.open_of(tx, [job.name]) if run.status in WAITING and not run.started]
    count = sum(bool(run.event) for run in waiting if not run.by_hand)
    standing, awaits = next((run for run in waiting if run.standing), None), series.awaits(start)
    if not (standing and awaits) or awaits == FILE:
        return count
    found = events.matching(
        tx,
        as_raised(job.name, awaits),
        standing.event_cursor,
        since=series.counts_from(definition, None if standing.fell_due else standing.due),
        new_at=definition.anchor if series.takes_history(start) else 0,
        limit=_COUNTED,
    )
    if (after := start.followed) and after.when in ("finished", "failed"):
        found = [event for event in found if event.outcome == after.when]
    elif after and after.when == "not_failed":
        found = [event for event in found if event.outcome != "failed"]
    elif not after or after.when == "started":
        found = [event for event in found if event.outcome != "skipped"]
    last_seen = job.spans[-1][0] if job.disabled else math.inf
    return count + sum(event.id <= last_seen and not job.dropped_until(event.id) for event in found)


def _handed_over(
    tx: Transaction, pruned: Definition, new_paths: Sequence[tuple[str, str]], home: str | None
) -> dict[str, set[str]]:
    """For each job that would see them for the first time, the files that have started the pruned one."""
    own = list(_paths(pruned, home))
    handed: dict[str, set[str]] = {}
    for job, note in watches.traces_in_place(tx, pruned.name) if own and new_paths else ():
        path = os.path.normpath(file_trace.path_of(note))
        if job or any(matches(path, pattern) for pattern in own):
            for heir, pattern in new_paths:
                if matches(path, pattern) and not file_trace.is_gone(note):
                    handed.setdefault(heir, set()).add(path)
    return handed


def _paths(definition: Definition, home: str | None) -> Iterator[str]:
    """The patterns of the job and its members. A template may be filled in with anything."""
    for each in (definition, *chains.all_members(definition)):
        if file := each.job.start and each.job.start.on_file:
            path = os.path.expanduser(_TEMPLATE.sub("*", file.path))
            yield os.path.normpath(path if file.path.startswith("{{") else os.path.join(home or "*", path))
