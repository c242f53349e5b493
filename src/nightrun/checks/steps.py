"""What is wrong with one step, as far as the step alone can tell."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from nightrun.model import limits
from nightrun.model.errors import Problem, attempt
from nightrun.model.job import Job
from nightrun.model.step import Secret, Step
from nightrun.rules.command_line import words
from nightrun.rules.return_codes import accepts, condition
from nightrun.rules.shell_text import first_line, has_first_line

KINDS = ("program", "command", "run", "shell")
NOT_FOR_PROGRAMS = {
    "stdin": "a program takes its input from 'params'",
    "os_user": "a program runs inside a work process, as the instance's user",
    "host": "a program runs inside a work process; `target` chooses the instance",
}
_BELONGS_TO = {"variant": "program", "args": "command"}
_ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Nothing that ssh could take for an option, or the shell of a ProxyCommand for more than a word.
_HOST = re.compile(r"(ssh://)?(\w[\w.-]*@)*(\w[\w.-]*(:\d+)?|[0-9a-fA-F]*:[0-9a-fA-F:.]+)", re.ASCII)


def check_step(step: Step) -> Iterator[Problem]:
    for check in (
        _one_kind,
        _program,
        _run,
        _shell,
        _companions,
        _return_codes,
        _skip_codes,
        check_environment,
    ):
        yield from check(step)
    yield from blank_text(step, ("name", "shell"))


def given(step: Step, keys: Iterable[str]) -> list[str]:
    return [
        key for key in keys if (value := getattr(step, key)) not in (None, False) and (value or key != "args")
    ]


def blank_text(written: Struct, keys: Iterable[str]) -> Iterator[Problem]:
    for key in keys:
        if isinstance(value := getattr(written, key), str) and not value.strip():
            yield Problem((key,), f"{key!r} is empty. Give a value, or remove the key.")


def is_program_name(name: str) -> bool:
    module, _, function = name.partition(":")
    return not module.endswith(".py") and all(part.isidentifier() for part in (*module.split("."), function))


def check_environment(step: Step) -> Iterator[Problem]:
    """The keys that a job hands down to its steps."""
    for name, value in step.env.items():
        if not _ENV_NAME.fullmatch(name):
            yield Problem(("env", name), _no_variable(name))
        if isinstance(value, Secret):
            yield from _secret(name, value)
    for name in step.params:
        if not name or "=" in name:
            yield Problem(("params", name), f"{name!r} cannot name a parameter. Write NAME: VALUE.")
    yield from blank_text(step, ("cwd", "os_user"))
    if step.host is not None and not is_host(step.host):
        forms = "HOST, USER@HOST or ssh://USER@HOST:PORT"
        yield Problem(("host",), f"'host' must be {forms}, not {step.host!r}. Put options in ssh_config.")


def is_host(text: str) -> bool:
    if not _HOST.fullmatch(text):
        return False
    # One colon sets off a port, which ssh reads only in a URL. More make an IPv6 address, which it does not.
    colons = text.removeprefix("ssh://").count(":")
    return colons <= 1 if text.startswith("ssh://") else colons != 1


def _no_variable(name: str) -> str:
    return f"{name!r} cannot name a variable. Use letters, digits and '_', and no digit first."


def _secret(name: str, secret: Secret) -> Iterator[Problem]:
    if not secret.has_one_source:
        yield Problem(("env", name), f"{name!r} needs exactly one of 'from_env' and 'from_file'.")
    elif secret.from_env is not None and not _ENV_NAME.fullmatch(secret.from_env):
        yield Problem(("env", name, "from_env"), _no_variable(secret.from_env))
    elif secret.from_file is not None and not secret.from_file.strip():
        yield Problem(("env", name, "from_file"), "'from_file' is empty. Give the file's path.")


def _one_kind(step: Step) -> Iterator[Problem]:
    kinds = given(step, KINDS)
    if not kinds:
        *others, last = map(repr, (*KINDS, "steps") if isinstance(step, Job) else KINDS)
        yield Problem((), f"there is nothing to run. Add {', '.join(others)} or {last}.")
    elif len(kinds) > 1:
        cause = f"{' and '.join(map(repr, kinds))} cannot share a step. Give each its own, under 'steps'."
        yield Problem((kinds[1],), cause)


def _program(step: Step) -> Iterator[Problem]:
    if step.program is None:
        return
    if not is_program_name(step.program):
        yield Problem(
            ("program",),
            f"'program' must be module:function, such as billing:invoices, not {step.program!r}. "
            "For an executable, use 'run'.",
        )
    for key in given(step, NOT_FOR_PROGRAMS):
        yield Problem((key,), f"{key!r} is for 'run' and 'shell' steps: {NOT_FOR_PROGRAMS[key]}.")


def _run(step: Step) -> Iterator[Problem]:
    if step.run is not None:
        yield from attempt(("run",), words, step.run)


def _shell(step: Step) -> Iterator[Problem]:
    if step.shell is None or not has_first_line(step.shell):
        return
    yield from attempt(("shell",), first_line, step.shell)
    if "\n" not in step.shell.strip():
        cause = "there is no script after its #! line. Write 'shell: |', or YAML joins the lines into one."
        yield Problem(("shell",), cause)


def _companions(step: Step) -> Iterator[Problem]:
    for key in given(step, _BELONGS_TO):
        if getattr(step, _BELONGS_TO[key]) is None:
            yield Problem((key,), f"{key!r} has no effect without {_BELONGS_TO[key]!r}. Remove it.")


def check_codes(key: str, codes: list[int]) -> Iterator[Problem]:
    if not (codes and all(0 <= code <= limits.RETURN_CODE for code in codes)):
        yield Problem((key,), f"{key!r} must list return codes from 0 to 255, such as [99].")


def _skip_codes(step: Step) -> Iterator[Problem]:
    if step.skip_codes is None:
        return
    yield from check_codes("skip_codes", step.skip_codes)
    # A condition such as RC < 100 may well include them.
    if not isinstance(step.ok, str) and (
        both := [code for code in step.skip_codes if accepts(step.ok, code)]
    ):
        cause = f"return code {both[0]} cannot both finish the step and skip its run. Change 'skip_codes' or 'ok'."
        yield Problem(("skip_codes",), cause)


def _return_codes(step: Step) -> Iterator[Problem]:
    codes = range(limits.RETURN_CODE + 1)
    if isinstance(step.ok, str):
        if unreadable := attempt(("ok",), condition, step.ok):
            yield from unreadable
        elif not any(accepts(step.ok, code) for code in codes):
            yield Problem(("ok",), "no return code from 0 to 255 meets this condition. Check AND against OR.")
    elif step.ok is not None and not (step.ok and all(code in codes for code in step.ok)):
        yield Problem(("ok",), "'ok' must list return codes from 0 to 255, such as [0, 24].")
    if len(step.return_codes or ()) > limits.OUTPUT_PATTERNS:
        yield Problem(("return_codes",), f"a step has at most {limits.OUTPUT_PATTERNS} patterns.")
    for pattern, code in (step.return_codes or {}).items():
        if not pattern.strip("*") or "\n" in pattern or len(pattern) > limits.OUTPUT_PATTERN_LENGTH:
            cause = (
                f"a pattern is text within one line, of at most {limits.OUTPUT_PATTERN_LENGTH} characters."
            )
            yield Problem(("return_codes", pattern), cause)
        elif code not in codes:
            yield Problem(("return_codes", pattern), f"a return code is from 0 to 255, not {code}.")
