"""A step's variables, folder and OS user."""

import os
import pwd
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.messages import Assignment, Startup
from nightrun.model.values import to_json
from nightrun.programs.startup import startup_variables
from nightrun.secrets.values import PRIVATE_VARIABLES
from nightrun.worker.step import PreparedStep
from nightrun.worker.values import due_of, event_of


class Account(NamedTuple):
    user: int
    group: int
    groups: list[int]


def enter(step: PreparedStep) -> Account | None:
    """Set this process's variables and folder for the step; give the account it needs, if not ours."""
    account = _account(step.os_user) if step.os_user else None
    if step.env:
        _export(step.env)
    if step.cwd:
        os.environ["PWD"] = enter_folder(step.home, step.cwd)
    return account


def enter_folder(home: Path, cwd: str | None) -> str:
    folder = home / os.path.expanduser(cwd or "")
    try:
        os.chdir(folder)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise BadInput(f"Cannot work in the folder {folder}: {cause}. Create it or change `cwd`.") from None
    return str(folder)


def startup_of(step: PreparedStep) -> Startup | None:
    """None if the step can run in an interpreter that was started without its `env`."""
    variables = startup_variables(step.env) if step.in_python else {}
    for name, value in variables.items():
        if b"\0" in value:
            raise BadInput(f"Cannot set the variable {os.fsdecode(name)!r}: its value holds NUL.")
    return Startup(variables, step.cwd) if variables else None


def run_variables(step: PreparedStep, assignment: Assignment) -> dict[str, str]:
    """What an external step has in place of current() and arguments."""
    variables = {
        "NIGHTRUN_RUN": str(assignment.run),
        "NIGHTRUN_JOB": step.definition.name,
        "NIGHTRUN_DATE": assignment.date,
        "NIGHTRUN_DUE": due_of(assignment, step.definition).isoformat(timespec="seconds"),
        "NIGHTRUN_EVENT_PARAM": (event.param or "") if (event := event_of(assignment)) else "",
        "NIGHTRUN_EVENT_PATH": (event.path or "") if event else "",
    }
    params = step.values.params
    if step.definition.sub_job_of:
        del params[step.definition.sub_job_of.split]  # it comes as a file, since it may be too long for this
    for name, value in params.items():
        text = (
            value if isinstance(value, str) else to_json(value, f"The parameter {name!r}", limits.FILE_BYTES)
        )
        if "\0" in text:
            raise BadInput(f"The parameter {name!r} holds NUL, which a variable cannot. Remove it.")
        variables[param_variable(name)] = "" if value is None else text
    return variables


def param_variable(name: str) -> str:
    return "NIGHTRUN_PARAM_" + re.sub(r"\W", "_", name).upper()


def _export(variables: dict[str, str]) -> None:
    for name, value in variables.items():
        try:
            os.environ[name] = value
        except (OSError, ValueError):
            raise BadInput(
                f"Cannot set the variable {name!r}: its name must not be empty or hold '=', "
                "and neither name nor value may hold NUL."
            ) from None


def _account(name: str) -> Account | None:
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise BadInput(f"There is no user {name!r} on this machine. Create it or change `os_user`.") from None
    if entry.pw_uid != os.geteuid():
        for private in os.environ.pop(PRIVATE_VARIABLES, "").split():
            os.environ.pop(private, None)
    _export({"HOME": entry.pw_dir, "USER": name, "LOGNAME": name})
    if entry.pw_uid == os.geteuid():
        return None
    if os.geteuid() != 0:
        raise BadInput(
            f"Only root can run a step as {name!r}. "
            f"Start nightrun as root or as {name!r}, or remove `os_user`."
        )
    for descriptor in (1, 2):
        with suppress(OSError):
            os.fchmod(descriptor, 0o622)  # or `> /dev/stderr` would be denied
    return Account(entry.pw_uid, entry.pw_gid, os.getgrouplist(name, entry.pw_gid))
