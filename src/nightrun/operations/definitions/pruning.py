"""What a prune would lose, or do a second time, as when a job is renamed without `renamed_from`."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from nightrun.formats import file_trace
from nightrun.model.event import FILE, Event, as_raised
from nightrun.model.job import Definition
from nightrun.model.run import WAITING
from nightrun.model.start import Start
from nightrun.model.state import JobState
from nightrun.model.wildcards import matches
from nightrun.rules import chains, series
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events, watches
from nightrun.store.work import definitions, runs

_COUNTED = 10_000
_TEMPLATE = re.compile(r"\{\{.*?\}\}")


def losses(
    tx: Transaction,
    pruned: Sequence[JobState],
    coming: Sequence[tuple[Definition | None, Definition]],
    home: str | None,
) -> list[str]:
    """`coming` are the jobs that the same apply adds or changes, each as it was and as it will be."""
    if not pruned:
        return []
    known = {job.name: job for job in pruned}
    new_paths = [
        (new.name, path)
        for old, new in coming
        for path in _paths(new, home)
        if old is None or path not in _paths(old, home)
    ]
    defined = definitions.of_jobs(tx, pruned)
    refusals, counts = [], _waiting_raises(tx, known, defined)
    for name, definition in defined.items():
        way_out = (
            f"If it has a new name, give that job 'renamed_from: {name}'. To prune it anyway, add --force."
        )
        if count := counts[name]:
            raises = f"{count:,}{' or more' * (count >= _COUNTED)} waiting raise{'s' * (count > 1)}"
            refusals.append(f"Pruning job {name!r} would drop {raises}. {way_out}")
        for heir, paths in _handed_over(tx, definition, new_paths, home).items():
            files = repr(min(paths)) + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
            refusals.append(
                f"Job {heir!r} would start again on what job {name!r} has had: {files}. {way_out}"
            )
    return refusals


def _waiting_raises(
    tx: Transaction, known: Mapping[str, JobState], pruned: Mapping[str, Definition]
) -> Counter[str]:
    """For each job, those that a run has taken but not started on, and those that its next runs would take."""
    counts, starts, wanted = Counter[str](), {}, []
    for run in runs.open_of(tx, list(pruned)):
        definition = pruned[run.job]
        start = definition.job.start
        if not start or (start.timed and start.after) or run.status not in WAITING or run.started:
            continue
        counts[run.job] += bool(run.event and not run.by_hand)
        if run.standing and (awaits := series.awaits(start)) and awaits != FILE:
            since = series.counts_from(definition, None if run.fell_due else run.due)
            new_at = definition.anchor if series.takes_history(start) else 0
            starts[run.job] = start
            wanted.append(
                events.Search(
                    as_raised(run.job, awaits), run.event_cursor, since=since, new_at=new_at, limit=_COUNTED
                )
            )
    for (name, start), found in zip(starts.items(), events.matching_each(tx, wanted), strict=True):
        counts[name] += _taken(known[name], start, found)
    return counts


def _taken(job: JobState, start: Start, found: list[Event]) -> int:
    if (after := start.followed) and after.when in ("finished", "failed"):
        found = [event for event in found if event.outcome == after.when]
    elif after and after.when == "not_failed":
        found = [event for event in found if event.outcome != "failed"]
    elif not after or after.when == "started":
        found = [event for event in found if event.outcome != "skipped"]
    last_seen = job.spans[-1][0] if job.disabled else math.inf
    return sum(event.id <= last_seen and not job.dropped_until(event.id) for event in found)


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
