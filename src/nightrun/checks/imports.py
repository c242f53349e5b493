"""Imports programs as their runs will: under the job's interpreter, with its variables, in its folder."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from nightrun.checks.templates import preview, trial_text
from nightrun.model.errors import BadInput
from nightrun.model.job import Definition
from nightrun.model.signature import Signature
from nightrun.model.step import Secret, Step
from nightrun.programs import code_folders
from nightrun.programs.isolated import Answers, Inspector, ModuleFault
from nightrun.rules.engines import image_for, is_elsewhere
from nightrun.rules.masking import MASK, Secrets
from nightrun.rules.templates.inspecting import is_templated, reads
from nightrun.secrets.values import read_secret

# What a variable holds if only a run can tell. Empty text would mean a default, or the root of a path.
_PLACEHOLDER = "unknown"
# Hundreds of jobs may share a module that is slow to import. Past both, those that set the same names share an answer.
_SAMPLES, _SAMPLE_SECONDS = 3, 5.0


class ImportContext(NamedTuple):
    python: str | None = None
    env: tuple[tuple[str, str | Secret], ...] = ()
    cwd: str | None = None
    guessed: tuple[str, ...] = ()  # the parts that a run may have otherwise
    code: str | None = None


ProgramImport = tuple[ImportContext, str]  # and a program

NO_JOB = ImportContext(guessed=("a job's env",))


class UncertainFailure(str):
    """Why an import failed that lacked something which a run has. The run's may well succeed."""


def import_context(definition: Definition, step: Step) -> ImportContext:
    job = definition.job
    written: dict[str, Any] = {f"env {name}": value for name, value in (job.env | step.env).items()}
    if (cwd := step.cwd or job.cwd) and not is_elsewhere(job, step):
        written["cwd"] = cwd
    guessed = []
    if definition.saved and is_templated(written):
        of_job = _previewed(job.params, definition, {})
        of_step = of_job | _previewed(step.params, definition, of_job) if job.steps else of_job
        for place, value in written.items():
            if is_templated(value):
                is_own = place == "cwd" or place.removeprefix("env ") in step.env
                text = trial_text(value, definition.vars, of_step if is_own else of_job)
                written[place] = _PLACEHOLDER if text is None else text
                if text is None or reads(("date", "due", "params"), value):
                    guessed.append(place)
    cwd = written.pop("cwd", None)
    env = sorted((place.removeprefix("env "), value) for place, value in written.items())
    python = None if image_for(job, step) else job.python  # which is the image's
    return ImportContext(python, tuple(env), cwd, tuple(guessed), job.code)


def _previewed(params: dict[str, Any], definition: Definition, below: dict[str, Any]) -> dict[str, Any]:
    with suppress(BadInput):  # the check of templates tells that
        return preview(params, definition.vars, below)
    return {}


def import_programs(home: Path, wanted: Iterable[ProgramImport]) -> dict[ProgramImport, Signature | str]:
    """Each one's signature, or why it cannot be loaded. Starts one interpreter for each `python`."""
    names: dict[str | None, dict[ImportContext, list[str]]] = defaultdict(lambda: defaultdict(list))
    for where, program in wanted:
        names[where.python][where].append(program)
    answers: dict[ProgramImport, Signature | str] = {}
    for python, groups in names.items():
        samples: dict[tuple[str, ...], _Samples] = defaultdict(_Samples)
        with closing(Inspector(home, python and os.path.expanduser(python))) as inspector:
            for where, programs in groups.items():
                alike = {
                    each: samples[each, where.code or "", *(name for name, _ in where.env)]
                    for each in programs
                }
                began = time.monotonic()
                found = _import(inspector, home, where, [each for each in alike if not alike[each].suffice])
                for program, answer in found.items():
                    alike[program].add(answer, time.monotonic() - began)
                answers |= {
                    (where, each): found.get(each) or best_answer(alike[each].answers) for each in alike
                }
    return answers


def best_answer(answers: Iterable[Signature | str]) -> Signature | str:
    return max(answers, key=lambda each: (isinstance(each, Signature), isinstance(each, UncertainFailure)))


class _Samples:
    """The imports of one program with the same names of variables."""

    def __init__(self) -> None:
        self.answers: list[Signature | str] = []
        self._seconds = 0.0

    def add(self, answer: Signature | str, seconds: float) -> None:
        self.answers.append(answer)
        self._seconds += seconds

    @property
    def suffice(self) -> bool:
        return len(self.answers) >= _SAMPLES and self._seconds > _SAMPLE_SECONDS


def _import(inspector: Inspector, home: Path, where: ImportContext, programs: list[str]) -> Answers:
    env, secrets, guessed = {}, [], list(where.guessed)
    for name, value in where.env:
        try:
            env[name] = read_secret(name, value, home) if isinstance(value, Secret) else value
        except BadInput:  # it may be there for the instance alone
            env[name] = _PLACEHOLDER
            guessed.append(f"the secret {name}")
        else:
            secrets += [env[name]] if isinstance(value, Secret) else []
    code = None
    if where.code:
        if not (resolved := code_folders.resolve(home, where.code)):
            cause = code_folders.missing(home, where.code)
            return {program: f"program '{program}' cannot be loaded: {cause}" for program in programs}
        code = env["NIGHTRUN_CODE"] = code_folders.absolute(home, resolved)
    folder = home / os.path.expanduser(where.cwd or "")
    if not (os.path.isdir(folder) and os.access(folder, os.X_OK)):  # an earlier step may make it
        folder = home
        guessed += [] if "cwd" in guessed else ["cwd"]
    answers = inspector.inspect(programs, env, folder, code=code)
    for program, found in answers.items():
        answer = answers[program] = _masked(found, secrets) if secrets else found
        if guessed and isinstance(found, ModuleFault):
            answers[program] = UncertainFailure(
                f"{str(answer).rstrip('.')}. Only a run has the right value of {', '.join(guessed)}, "
                "so it may work there. Its parameters are not checked."
            )
    return answers


def _masked(answer: Signature | str, values: list[str]) -> Signature | str:
    """A cause may quote a secret, and a parameter may have one as its default."""
    secrets = Secrets([*values, *(" ".join(value.split()) for value in values)])  # a cause is one line
    if isinstance(answer, str):
        # A long one is cut off, perhaps within a secret.
        shown, rest = secrets.mask_piece(answer.removesuffix("…").encode())
        return f"{shown.decode()}{MASK}…" if rest and answer.endswith("…") else secrets.mask_text(answer)

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {masked(key): masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [masked(item) for item in value]
        return value if (text := secrets.mask_text(str(value))) == str(value) else text

    parameters = [structs.replace(each, default=masked(each.default)) for each in answer.parameters]
    return structs.replace(answer, parameters=parameters)
