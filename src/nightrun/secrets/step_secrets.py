"""Which secrets a step has, and whether a value that it hands over holds one."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from nightrun.model.errors import BadInput
from nightrun.model.step import Secret, Step
from nightrun.model.values import is_pydantic_model
from nightrun.secrets import secret_variables
from nightrun.secrets.values import read_secret

VARIABLE = "NIGHTRUN_SECRETS"  # the names of a step's secret variables, for the processes that it starts
_SOURCES = "NIGHTRUN_SECRET_SOURCES"  # where the secrets come from that its output is masked for, as JSON

# A shorter one turns up by chance: in a longer word, as a number among a million, or as a value of its own.
_ANYWHERE, _AS_A_WORD = 8, 4

_entered: dict[str, str] | None = None


def references(env: Mapping[str, str | Secret]) -> dict[str, Secret]:
    """Without the copies of variables that every process has, such as HOME."""
    withheld = secret_variables.of_definitions([Step(env=dict(env))])
    return {
        name: value
        for name, value in env.items()
        if isinstance(value, Secret) and (value.from_env is None or value.from_env in withheld)
    }


def variables(env: Mapping[str, str | Secret], masked: Sequence[Secret] = ()) -> dict[str, str]:
    """What a step with this `env` gets beside it. `masked` are those of the run that submitted its own."""
    named = references(env) if env else {}
    if not (named or masked):
        return {}
    return {VARIABLE: " ".join(named), _SOURCES: msgspec.json.encode([*masked, *named.values()]).decode()}


def sources() -> list[Secret]:
    """Those of the step that has started this process, if one has."""
    try:
        return msgspec.json.decode(os.getenv(_SOURCES, "[]"), type=list[Secret])
    except (msgspec.MsgspecError, ValueError):
        raise BadInput(f"${_SOURCES} is not as nightrun has set it. Leave it alone, or unset it.") from None


def readable(secrets: Iterable[Secret], home: Path) -> list[str]:
    """The values of those that this machine has. A run that only masks them can do without the others."""
    values = []
    for secret in secrets:
        with suppress(BadInput):
            values.append(read_secret("", secret, home))
    return values


def enter(env: Mapping[str, str | Secret], values: Mapping[str, str], secrets: list[str]) -> None:
    """This process works on a step with this `env`, these values for it, and these secrets in all."""
    global _entered
    _entered = {}
    if secrets:
        masked = set(secrets) - set(values.values())
        _entered = dict.fromkeys(masked, "a secret of the run that submitted this one")
        _entered |= {values[name]: _called(name) for name in references(env)}


def leave() -> None:
    global _entered
    _entered = None


def of_this_process() -> dict[str, str] | None:
    """What to call each secret, by its value. None if no step has started this process."""
    return _inherited() if _entered is None else _entered


@cache
def _inherited() -> dict[str, str] | None:
    if VARIABLE not in os.environ and "NIGHTRUN_RUN" not in os.environ:
        return None
    return {os.getenv(name, ""): _called(name) for name in os.getenv(VARIABLE, "").split()}


def _called(variable: str) -> str:
    return f"the secret ${variable}"


class Finder:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        """`secrets` has what to call each, by its value."""
        self._patterns = [
            (re.compile(pattern).search, called, len(value.strip()) >= _ANYWHERE)
            for value, called in secrets.items()
            if (pattern := _pattern(value.strip()))
        ]

    def find(self, value: object) -> str | None:
        """What to call a secret that stands anywhere in the value."""
        if not self._patterns:
            return None
        text = "\0".join(_texts(value))
        return next((called for search, called, _ in self._patterns if search(text)), None)

    def find_in_file(self, data: bytes) -> str | None:
        """Only a long secret, since a short one turns up by chance in megabytes of any bytes."""
        text = os.fsdecode(data)
        return next((called for search, called, is_long in self._patterns if is_long and search(text)), None)


def _pattern(secret: str) -> str | None:
    import shlex
    from urllib.parse import quote, quote_plus

    from nightrun.rules.masking import forms

    if len(secret) < (_ANYWHERE if secret.isdigit() else _AS_A_WORD):
        return None
    raw = os.fsencode(secret)
    spellings = {*forms(secret), quote(raw), quote(raw, safe=""), quote_plus(raw), shlex.quote(secret)}
    with suppress(UnicodeError):
        spellings.add(msgspec.json.encode(secret).decode()[1:-1])
    anywhere = "|".join(map(re.escape, spellings))
    return anywhere if len(secret) >= _ANYWHERE else rf"(?<![^\W_])(?:{anywhere})(?![^\W_])"


def _texts(value: object) -> Iterator[str]:
    """Each part is looked at once, since a value may hold itself, or one list a trillion times."""
    left: list[Any] = [value]
    seen: dict[int, object] = {}
    while left:
        each = left.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, int | float):
            with suppress(ValueError):  # too long to be spelt, or stored
                yield repr(each)
        elif isinstance(each, bytes | bytearray | memoryview):
            yield os.fsdecode(bytes(each))
        elif each is not None and id(each) not in seen:
            seen[id(each)] = each
            left += _parts(each)


def _parts(value: Any) -> Iterable[object]:
    """Of whatever can be stored as JSON."""
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if is_pydantic_model(value):
        return [item for _, item in value]
    kind = type(value)
    if names := getattr(kind, "__dataclass_fields__", None) or getattr(kind, "__struct_fields__", None):
        return [getattr(value, name, None) for name in names]
    from nightrun.selections.selection import Selection

    if isinstance(value, Selection):
        return [value.as_json()]
    try:
        return [msgspec.to_builtins(value)]  # such as a UUID, a Decimal or an Enum
    except (TypeError, ValueError, RecursionError):
        return []
