"""What is wrong with a job that would run a value from outside as code: an event's, a result, or a task's field."""

from collections.abc import Collection, Iterator
from typing import Any

from nightrun.checks.chains import Placed
from nightrun.model.errors import KeyPath, Problem
from nightrun.model.follows.sap_options import LOCAL, read_follows
from nightrun.model.job import Definition, Job
from nightrun.model.start import Start
from nightrun.model.step import Step
from nightrun.rules.access_inputs import command_inputs
from nightrun.rules.chains import placed_members
from nightrun.rules.code_words import code_words, is_code_variable, runs_input, shell_runs_input
from nightrun.rules.command_line import words
from nightrun.rules.shell_text import invocation
from nightrun.rules.templates.inspecting import leading_template, used_names

_ADVICE = "Make the value an argument of a script, or use 'shell' with \"${}\"{}."
_FROM_ENV = " from 'env'"


def check_outside_values(placed: Placed) -> Iterator[Problem]:
    definition = placed.definition
    start = _event_start([definition.job, *(level.chain for level in reversed(placed.levels))])
    if _is_open(start):
        who, variable = ("names a file", "PATH") if start and start.file else ("raises the event", "PARAM")
        for path, place in _Outside(event=True, results=False, params=()).in_code(definition):
            cause = f"{place}, whoever {who} would choose what is run."
            yield Problem(path, f"{cause} {_advice(path, f'NIGHTRUN_EVENT_{variable}')}")
    if definition.results:
        for path, place in _Outside(event=False, results=True, params=()).in_code(definition):
            cause = f"{place}, a result would choose what is run, and it may hold any text."
            yield Problem(path, f"{cause} {_advice(path, 'NAME', _FROM_ENV)}")


def check_fields(definition: Definition, fields: Collection[str]) -> Iterator[Problem]:
    """For an activity, with the names that only its tasks' fields fill in."""
    for path, place in _Outside(event=False, results=False, params=fields).in_code(definition):
        cause = f"{place}, whoever writes a task's row would choose what is run."
        yield Problem(path, f"{cause} {_advice(path, 'NIGHTRUN_PARAM_<NAME>')}")


def _advice(path: KeyPath, variable: str, source: str = "") -> str:
    if path[-1] == "cwd":
        return "Begin 'cwd' with a folder of your own, as in work/{{ ... }}."
    return _ADVICE.format(variable, source)


def _event_start(jobs: list[Job]) -> Start | None:
    return next((job.start for job in jobs if job.start and job.start.has_event), None)


def _is_open(start: Start | None) -> bool:
    """Whether its event brings a value that the job does not fix."""
    if start and start.on_event:
        return start.on_event.param is None
    if start and start.follows:
        return read_follows(start.follows).event.param is None
    return bool(start and start.file)


def _reads_event(value: Any) -> bool:
    return bool(used_names("event", value) - {"name"})


class _Outside:
    """The names in templates whose values come from outside."""

    def __init__(self, *, event: bool, results: bool, params: Collection[str]) -> None:
        self._event, self._results, self._given = event, results, params

    def in_code(self, definition: Definition) -> Iterator[tuple[KeyPath, str]]:
        """Each key through which one would be run, with the words that name the place."""
        job = definition.job
        of_job = self._through(job.params, self._given)
        for path, step in job.placed_steps:
            params = self._through(step.params, of_job) if job.steps else of_job
            line = _command_line(definition, step)
            for word in code_words(line) if line and step.shell is None else ():
                if self._reaches(word, params):
                    yield (*path, "args" if step.command else "run"), f"in {word[:80]!r}"
                    break
            if self._reaches(step.stdin, params) and _runs_stdin(step, line):
                yield (*path, "stdin"), "this step runs its input, so in 'stdin'"
            for name, value in (job.env | step.env).items():
                own = name in step.env
                if is_code_variable(name) and self._reaches(value, params if own else of_job):
                    yield (*(path if own else ()), "env", name), f"in {name}"
            if self._reaches(leading_template(step.cwd or job.cwd or ""), params):
                yield (*(path if step.cwd else ()), "cwd"), "with the whole of 'cwd'"

    def _through(self, layer: dict[str, Any], below: Collection[str]) -> set[str]:
        """The parameters that hold such a value once this layer is put on those below."""
        reached = {name for name, value in layer.items() if self._reaches(value, below)}
        return reached | {name for name in below if name not in layer}

    def _reaches(self, value: Any, params: Collection[str]) -> bool:
        return (
            (self._event and _reads_event(value))
            or (self._results and bool(used_names("results", value)))
            or not used_names("params", value).isdisjoint(params)
        )


def _command_line(definition: Definition, step: Step) -> list[str]:
    if step.command:
        return [*words(definition.commands[step.command].run), *step.args]
    return [] if step.run is None else words(step.run)


def _runs_stdin(step: Step, line: list[str]) -> bool:
    if step.shell is None:
        return bool(line) and runs_input(line)
    return invocation(step.shell, None).script is None and shell_runs_input(step.shell)


def check_follows(definition: Definition) -> Iterator[Problem]:
    """For a job with its members. Nobody here can refuse a raise over there, so the job is refused instead."""
    for path, job in [((), definition.job), *placed_members(definition.job)]:
        if job.start and job.start.follows:
            workstation, event = read_follows(job.start.follows)
            if workstation != LOCAL and event.param is None and command_inputs(definition).event:
                yield Problem(
                    (*path, "start", "follows"),
                    f"whoever raises the event on {workstation} could choose a command or an option with its "
                    "parameter. Fix the parameter with -evtpar, or keep {{ event }} and {{ results }} to "
                    "plain arguments of a script.",
                )
