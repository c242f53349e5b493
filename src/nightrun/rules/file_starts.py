"""Which files can release a run: its pattern, filled in, and how old they may be."""

import datetime as dt
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import NamedTuple

from msgspec import json, structs

from nightrun.model.errors import BadInput
from nightrun.model.filled import mask_of
from nightrun.model.job import Definition, Job
from nightrun.model.state import RunState
from nightrun.rules import series
from nightrun.rules.templates.inspecting import reads, used_names
from nightrun.rules.templates.names import Context, context_of
from nightrun.rules.templates.rendering import render_marked, render_value
from nightrun.timing import durations

DAYS_BACK = 7  # so that a day's file is not lost if it comes late, or while no instance runs


class FilePattern(NamedTuple):
    text: str
    mask: str  # in which what a template has filled in is hidden, so that it is never wild


def patterns(
    run: RunState, definition: Definition, now: float, results: str | None
) -> dict[FilePattern, str]:
    """Each with the date that it gives the run, earliest first. Raises BadInput."""
    written = _path(definition.job)
    found = {}
    for day in _days(run, definition, now):
        text = render_marked(written, _context(run, definition, day, results)) if "{{" in written else written
        found[FilePattern(str(text), mask_of(text))] = day.isoformat()
    return found


def shown_path(run: RunState, definition: Definition, now: float) -> str:
    """The latest of its patterns, or the path as written if that reads a result or is at fault."""
    with suppress(BadInput):
        return [*patterns(run, definition, now, None)][-1].text
    return _path(definition.job)


def changed_from(run: RunState, definition: Definition) -> float:
    """From when on a file must have come or changed. Only a `since` that is written passes any over."""
    start = definition.job.start
    assert start
    if run.due is None or start.since is None or is_asked_for(run):
        return -inf
    return run.due - durations.seconds(start.since)


def is_asked_for(run: RunState) -> bool:
    """Whether someone has named its day. Then it takes that day's file however old, and also a second time."""
    return bool(run.by_hand) and run.parent is None


def names_day(job: Job) -> bool:
    """Whether each day has a file of its own."""
    return path_reads(job, "date", "due")


def path_reads(job: Job, *names: str) -> bool:
    """By itself, or through one of the job's parameters."""
    path = _path(job)
    return reads(names, [path, [job.params.get(name) for name in used_names("params", path)]])


def _path(job: Job) -> str:
    return job.start.on_file.path if job.start and job.start.on_file else ""


def _days(run: RunState, definition: Definition, now: float) -> Iterator[dt.date]:
    if run.date:
        yield dt.date.fromisoformat(run.date)
        return
    today, applied = (dt.date.fromisoformat(series.day_of(at, definition)) for at in (now, definition.anchor))
    back = min((today - applied).days, DAYS_BACK) if path_reads(definition.job, "date") else 0
    yield from (today - dt.timedelta(days) for days in range(max(back, 0), -1, -1))


def _context(run: RunState, definition: Definition, day: dt.date, results: str | None) -> Context:
    context = context_of(run, definition, day, json.decode(results or "{}"))
    job, params = definition.job, json.decode(run.params)
    path = _path(job)
    for name in used_names("params", path) & job.params.keys() - params.keys():
        params[name] = render_value(job.params[name], context)
    return structs.replace(context, params=params)
