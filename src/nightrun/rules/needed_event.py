"""Runs that would fail without the file or the event of their start condition, which therefore cannot be waived."""

import re
import shlex
from collections.abc import Collection

from msgspec import json, structs, to_builtins

from nightrun.model.errors import Refused
from nightrun.model.job import Definition, Job
from nightrun.model.state import RunState
from nightrun.model.step import Step
from nightrun.rules.file_starts import shown_path
from nightrun.rules.templates.inspecting import reads

_PATH_VARIABLE = re.compile(r"\$(NIGHTRUN_EVENT_PATH\b|\{NIGHTRUN_EVENT_PATH\})")


def is_lacking(run: RunState, definition: Definition) -> bool:
    """Whether the run has no event, and its definition reads one."""
    start = definition.job.start
    if run.event or run.bypassed or not (start and start.has_event):
        return False
    return _reads_event(definition.job, json.decode(run.params))


def _reads_event(work: Step, given: Collection[str]) -> bool:
    """A parameter that was given replaces its template, and work with an `if` on the event sees to itself."""
    if "event." in (work.condition or ""):
        return False
    own = structs.replace(work, params={key: each for key, each in work.params.items() if key not in given})
    parts: list[Step] = []
    if isinstance(own, Job):
        parts = [
            *own.steps,
            *(each for each in own.members.values() if not (each.start and each.start.has_event)),
        ]
        own = structs.replace(own, steps=[], members={}, description=None, recipients=[])
    if reads(["event"], to_builtins(own)) or _PATH_VARIABLE.search(own.shell or ""):
        return True
    return any(_reads_event(part, given) for part in parts)


def refusal(run: RunState, definition: Definition, now: float) -> Refused:
    start = definition.job.start
    assert start
    lacks = (
        f"has none for {run.date}" if run.by_hand and run.due != run.created else "cannot start without one"
    )
    again = "To use an earlier one again, repeat the run that had it."
    if start.file:
        path = shown_path(run, definition, now)
        return Refused(
            f"Job '{run.job}' reads the path of its file, and {lacks}. "
            f"Its waiting run takes a file that matches {path!r}. {again}"
        )
    way_out = "Raise it on the system that it follows."
    if event := start.on_event:
        way_out = (
            f"To raise it: {shlex.join(['nightrun', 'event', 'raise', event.name, event.param or 'PARAM'])}"
        )
    return Refused(f"Job '{run.job}' reads its event, and {lacks}. {again} {way_out}")
