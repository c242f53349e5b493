"""A step's values before its templates are filled in, and the run's event and due time, which templates may use."""

import datetime as dt
from typing import Any, NamedTuple

from msgspec import DecodeError, Struct, json

from nightrun.model.errors import BadInput
from nightrun.model.event import Event
from nightrun.model.job import Definition
from nightrun.model.messages import Assignment
from nightrun.model.step import Secret, Step
from nightrun.rules.command_line import words

_decode_params = json.Decoder(dict[str, Any]).decode


class Values(Struct):
    """The parts of a step in which templates may stand. Parameters are listed lowest first."""

    variant: dict[str, Any]
    job_params: dict[str, Any]
    step_params: dict[str, Any]
    run_params: dict[str, Any]
    job_env: dict[str, str | Secret]
    step_env: dict[str, str | Secret]
    words: list[str]  # of `run`, or a command's `args`
    stdin: str | None
    cwd: str | None

    @property
    def params(self) -> dict[str, Any]:
        return {**self.variant, **self.job_params, **self.step_params, **self.run_params}

    @property
    def env(self) -> dict[str, str | Secret]:
        return self.job_env | self.step_env


def values_of(definition: Definition, step: Step, assignment: Assignment) -> Values:
    job = definition.job
    try:
        given = _decode_params(assignment.params)
    except (DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"The run's stored parameters cannot be read: {error}. Start a new run.") from None
    return Values(
        _copy(definition.variants[step.program][step.variant]) if step.program and step.variant else {},
        _copy(job.params) if job.params else {},
        _copy(step.params) if job.steps else {},
        given,
        job.env if job.steps else {},
        step.env,
        step.args if step.run is None else words(step.run),
        step.stdin,
        step.cwd or job.cwd,
    )


def _copy(params: dict[str, Any]) -> dict[str, Any]:
    """A program may change a list that it is given."""
    return _decode_params(json.encode(params))


class RaisedEvent(NamedTuple):
    name: str
    param: str | None
    path: str | None = None  # of a file


def event_of(assignment: Assignment) -> RaisedEvent | None:
    if assignment.event is None:
        return None
    event = json.decode(assignment.event, type=Event)
    return RaisedEvent(event.name, event.param, event.path)


def due_of(assignment: Assignment, definition: Definition) -> dt.datetime:
    from zoneinfo import ZoneInfo

    return dt.datetime.fromtimestamp(assignment.due, ZoneInfo(definition.zone))
