"""Which interpreter gets a step's `shell` text, and with which options."""

import os
import shlex
from itertools import takewhile
from typing import NamedTuple

from nightrun.model.errors import BadInput

_STRICT = ("-eo", "pipefail")
_SHELLS = ("sh", "bash")
# Not every sh has pipefail. Only the machine that runs the step can tell, and bash runs any script for sh.
_STRICT_SH = (
    'if (set -o pipefail) 2>/dev/null; then exec "$0" -eo pipefail "$@"; '
    'elif command -v bash >/dev/null; then exec bash -eo pipefail "$@"; '
    'else exec "$0" -e "$@"; fi'
)


class Invocation(NamedTuple):
    argv: list[str]
    script: str | None = None  # goes into a file, whose path is then the last argument


def invocation(text: str, shell_program: str | None) -> Invocation:
    """A first line with #! wins over `shell_program`, as a step's own values win over its job's."""
    line = first_line(text)
    if not line:
        return Invocation([shell_program, "-c", text] if shell_program else ["bash", *_STRICT, "-c", text])
    names = [os.path.basename(word) for word in (line if _is_env(line[0]) else line[:1])]
    at = next((index for index, name in enumerate(names) if name in _SHELLS), None)
    if at is None:
        # No option for code is common to all interpreters, and standard input belongs to `stdin`.
        return Invocation(line, text.lstrip())
    shell, own = line[: at + 1], [word for word in line[at + 1 :] if word not in ("-", "--")]
    if names[at] == "sh":
        return Invocation([*shell, "-c", _STRICT_SH, line[at], *own, "-c", text])
    long = list(takewhile(lambda word: word.startswith("--"), own))  # bash takes these only first
    return Invocation([*shell, *long, *_STRICT, *own[len(long) :], "-c", text])


def has_first_line(text: str) -> bool:
    return text.lstrip().startswith("#!")


def first_line(text: str) -> list[str]:
    """The words after #!, or none. An `env` that only searches the PATH is left out, so that errors name the rest."""
    if not has_first_line(text):
        return []
    try:
        line = shlex.split(text.lstrip().partition("\n")[0][2:])
    except ValueError:
        raise BadInput("its #! line has a quote that is never closed, or ends with a backslash.") from None
    if line and _is_env(line[0]):
        rest = line[2:] if line[1:2] == ["-S"] else line[1:]
        line = [line[0], *rest] if rest and (rest[0].startswith("-") or "=" in rest[0]) else rest
    if not line or not line[0]:
        raise BadInput("its #! line names no interpreter. Write, for example, #!/usr/bin/env python3.")
    return line


def _is_env(word: str) -> bool:
    return os.path.basename(word) == "env"
