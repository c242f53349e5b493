"""A program step as a Python command, and that command's end as a report."""

import os
import sys
from functools import cache

from msgspec import json, structs

from nightrun.model.errors import BadInput
from nightrun.model.messages import Assignment, Done
from nightrun.programs import borrowing
from nightrun.programs.lending import python_command
from nightrun.rules.engines import image_for
from nightrun.worker.engine.files import BEGUN, Api, StepFile, packed, read_report
from nightrun.worker.reports import failed, how_ended, return_code_of
from nightrun.worker.step import PreparedStep

_MODULE = "nightrun.worker.engine"


def step_file(step: PreparedStep, assignment: Assignment, result_bytes: int, api: Api | None) -> bytes:
    home = None if _image(step) else str(step.home)
    env = {name: os.fsencode(value) for name, value in step.env.items()}
    # The templates have taken what the step is to know of other runs' results.
    own = structs.replace(assignment, params="{}", results=None)
    try:
        return json.encode(
            StepFile(own, packed(step.values), env, home, step.cwd, step.code, result_bytes, api)
        )
    except (TypeError, ValueError) as error:
        raise BadInput(f"The step's values cannot be passed to its engine: {error}.") from None


def command(step: PreparedStep, file: str, result: str) -> tuple[list[str], dict[str, str]]:
    """With the variables that it needs."""
    arguments = [_release(), file, result]
    if _image(step):
        return [_python(step), "-P", "-m", _MODULE, *arguments], {}
    words, variables = python_command(_python(step), _MODULE, {}, is_own=not step.python)
    lender = variables.get(borrowing.VARIABLE.encode())
    return [*words, *arguments], {borrowing.VARIABLE: lender.decode()} if lender else {}


def program_ended(run: int, step: PreparedStep, code: int, data: bytes) -> Done:
    how, return_code = how_ended(code), return_code_of(code) or None
    if not data:
        where = f"The image {_image(step)}" if _image(step) else "The engine"
        return failed(
            run,
            f"{_python(step)} ended {how} before it could start the program; see the log. {where} needs "
            f"a Python with nightrun {_release()}. Install it there, or name that Python in the job's `python`.",
            return_code,
        )
    if data == BEGUN:
        return failed(run, f"The program's process ended {how}, without a report.", return_code)
    try:
        return Done(read_report(run, data))
    except BadInput as error:
        return failed(run, str(error))


def _image(step: PreparedStep) -> str | None:
    return image_for(step.definition.job, step.written)


def _python(step: PreparedStep) -> str:
    if _image(step):
        return step.python or "python3"
    python = os.path.expanduser(step.python or sys.executable)
    return str(step.home / python) if "/" in python else python


@cache
def _release() -> str:
    from importlib.metadata import version

    return version("nightrun")
