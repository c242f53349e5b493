"""One step with all that its job, its variant and its run add to it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import DecodeError, Struct, json

from nightrun.model.errors import BadInput
from nightrun.model.job import Definition
from nightrun.model.messages import Assignment
from nightrun.model.sizes import parse_size
from nightrun.model.step import Secret, Step
from nightrun.programs import code_folders
from nightrun.programs.loading import Loaded
from nightrun.rules.command_args import check_args
from nightrun.rules.command_line import words
from nightrun.rules.engines import engine_for, image_for
from nightrun.rules.shell_text import Invocation, invocation
from nightrun.secrets import step_secrets
from nightrun.secrets.values import read_secret
from nightrun.worker.values import Values, values_of

if TYPE_CHECKING:
    from nightrun.rules.templates.names import Context

_CACHED_DEFINITIONS = 64
_decode_definition = json.Decoder(Definition).decode


class PreparedStep(Struct):
    home: Path
    definition: Definition
    written: Step
    program: str | None
    argv: list[str]
    script: str | None  # goes into a file, whose path is then the last argument
    values: Values
    env: dict[str, str]
    secrets: list[str]
    cwd: str | None
    os_user: str | None
    host: str | None
    python: str | None
    memory: int  # 0 for no limit
    in_python: bool  # it runs in the work process itself, as a program does, and the planning of sub-jobs
    context: "Context | None"  # for templates that are still to be filled in
    code: str | None = None  # the folder with its programs and scripts, if that is not the home


def params_for(step: PreparedStep, loaded: Loaded) -> dict[str, Any]:
    """A job's and a run's parameters serve all steps, so each takes those it knows."""
    values = step.values
    if not step.definition.job.steps or loaded.signature.takes_any:
        return values.params
    taken = {
        *(parameter.name for parameter in loaded.signature.parameters),
        *values.variant,
        *values.step_params,
    }
    return {name: value for name, value in values.params.items() if name in taken}


class Steps:
    """Prepares steps, and decodes each definition once."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._definitions: dict[int, tuple[Definition, bool]] = {}

    def prepare(self, assignment: Assignment) -> PreparedStep:
        definition, templated = self._definition(assignment)
        job = definition.job
        if assignment.step >= len(job.all_steps):
            raise BadInput(f"The run's stored definition has no step {assignment.step + 1}. Start a new run.")
        step = job.all_steps[assignment.step]
        values = values_of(definition, step, assignment)
        context = None
        if templated:
            from nightrun.worker.filling import fill_in

            context = fill_in(values, definition, step, assignment)
        written_env, env, secrets = values.env, {}, []
        for name, value in written_env.items():
            if isinstance(value, Secret):
                value = read_secret(f"env {name}", value, self._home)
                secrets.append(value)
            env[name] = value
        if secrets or definition.masked:
            env |= step_secrets.variables(written_env, definition.masked)
        if definition.masked:
            secrets += step_secrets.readable(definition.masked, self._home)
        memory = parse_size(job.memory) if job.memory else 0
        cwd, os_user, host = values.cwd, step.os_user or job.os_user, step.host or job.host
        if step.parallel:  # these are for its sub-jobs
            memory, cwd, os_user, host = 0, None if host or engine_for(job, step) else cwd, None, None
        in_python = bool(step.program or step.parallel)
        prepared = PreparedStep(
            self._home,
            definition,
            step,
            step.program,
            *_invocation(definition, step, values.words),
            values,
            env,
            secrets,
            cwd,
            os_user,
            host,
            None if step.parallel and image_for(job, step) else job.python,
            memory,
            in_python,
            context,
        )
        if job.code and not host and (step.parallel or not image_for(job, step)):
            _use_code(prepared, job.code, assignment.code)
        return prepared

    def _definition(self, assignment: Assignment) -> tuple[Definition, bool]:
        """With whether it may hold a template."""
        known = self._definitions.get(assignment.definition_id)
        if known is None:
            if len(self._definitions) >= _CACHED_DEFINITIONS:
                del self._definitions[next(iter(self._definitions))]
            try:
                known = _decode_definition(assignment.definition), b"{{" in assignment.definition
            except (DecodeError, UnicodeError, RecursionError) as error:
                raise BadInput(
                    f"The run's stored definition cannot be read: {error}. Apply or submit the work again."
                ) from None
            self._definitions[assignment.definition_id] = known
        return known


def _use_code(step: PreparedStep, code: str, settled: str | None) -> None:
    """A test run has no instance to settle the folder."""
    home = step.home
    folder = code_folders.absolute(home, settled or code_folders.resolve(home, code) or code)
    if not os.path.isdir(folder):
        raise BadInput(
            f"This run began with the code in {folder}, which is gone or not on this machine. "
            "Put it there, or restart the run to use today's."
            if settled
            else f"Cannot use the job's code: {code_folders.missing(home, code)}"
        )
    step.code = step.env["NIGHTRUN_CODE"] = folder
    step.cwd = step.cwd and code_folders.in_release(home, step.cwd, code, folder)
    if step.python and "/" in step.python:
        step.python = code_folders.in_release(home, step.python, code, folder)
    if step.argv and step.script is None:
        step.argv = [code_folders.executable(home, step.argv[0], code, folder), *step.argv[1:]]


def _invocation(definition: Definition, step: Step, given: list[str]) -> Invocation:
    if step.command:
        command = definition.commands[step.command]
        check_args(step.command, command, given)
        return Invocation([*words(command.run), *given])
    return Invocation(given) if step.shell is None else invocation(step.shell, definition.job.shell_program)
