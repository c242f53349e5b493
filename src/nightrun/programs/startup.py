"""The variables that an interpreter reads only as it starts, and starting one with a job's."""

import os
import re
from collections.abc import Mapping

from msgspec import json

_is_read_at_start = re.compile(
    # These two are about the standard streams, which a work process sets up itself.
    r"PYTHON(?!(UNBUFFERED|IOENCODING)$)\w+|(DY)?LD_\w+|MALLOC_\w+|GLIBC_TUNABLES|LANG|LC_ALL|LC_CTYPE"
).fullmatch
_HANDOVER = b"NIGHTRUN_STARTUP"


def startup_variables(env: Mapping[str, str]) -> dict[bytes, bytes]:
    """As bytes, since some of them change how the new interpreter decodes the others."""
    return {os.fsencode(name): os.fsencode(value) for name, value in env.items() if _is_read_at_start(name)}


def environment_with(variables: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """For a new interpreter, which calls `take_over` first."""
    environment = {**os.environb, **variables}
    if b"PYTHONPATH" in variables:  # nightrun itself may be found through ours
        paths = (variables[b"PYTHONPATH"], os.getenvb(b"PYTHONPATH"))
        environment[b"PYTHONPATH"] = b":".join(filter(None, paths))
    if variables:
        handed = {name: (value, os.getenvb(name)) for name, value in variables.items()}
        environment[_HANDOVER] = json.encode(handed)
    return environment


def take_over() -> dict[bytes, bytes]:
    """Give the variables that this interpreter was started for, and put back those that they replaced."""
    handed = json.decode(os.environb.pop(_HANDOVER, b"{}"), type=dict[bytes, tuple[bytes, bytes | None]])
    for name, (_, before) in handed.items():
        if before is None:
            os.environb.pop(name, None)
        else:
            os.environb[name] = before
    return {name: value for name, (value, _) in handed.items()}


def names_of(variables: Mapping[bytes, bytes]) -> str:
    return ", ".join(map(os.fsdecode, variables))
