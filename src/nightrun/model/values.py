"""Users' values as JSON and as text that any database takes."""

import math
import os
from collections.abc import Iterable
from itertools import chain
from types import GeneratorType
from typing import Any

import msgspec

from nightrun.model.errors import BadInput

_FAR = 4  # up to this many times the limit, a value is encoded, so that the message can give its size
_HIDDEN_BY_PYDANTIC = "*" * 10
_FLAT = frozenset((int, float, bool, type(None)))


def by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A name that comes more than once has a list as its value."""
    found: dict[str, list[str]] = {}
    for name, value in pairs:
        found.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in found.items()}


def is_pydantic_model(value: object) -> bool:
    return hasattr(type(value), "__pydantic_serializer__") and hasattr(value, "model_dump")


def json_form(value: object) -> object:
    """Of a value whose type msgspec does not know."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    # msgspec leaves subclasses, such as numpy's float64, to this hook.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, GeneratorType):
        raise TypeError(
            "it is a generator. A program that yields can only list the rows of a worklist or of tasks"
        )
    if as_json := getattr(value, "__nightrun_json__", None):  # a selection
        return as_json()
    if is_pydantic_model(value):
        return _model_as_json(value)
    raise TypeError(f"a value of type '{type(value).__name__}' has no JSON form")


def _model_as_json(model: Any) -> object:
    plain = model.model_dump(mode="json", by_alias=True)
    if _HIDDEN_BY_PYDANTIC in repr(plain) and _holds_secret(model.model_dump()):
        raise BadInput(
            f"The {type(model).__name__} holds a secret field, such as a SecretStr, which cannot be stored: "
            "parameters and results are shown in clear. Leave the field out, and pass the secret in the job's `env`."
        )
    return plain


def _holds_secret(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_secret, value.values()))
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(_holds_secret, value))
    return hasattr(value, "get_secret_value")


_encode = msgspec.json.Encoder(enc_hook=json_form).encode


def require_near_limit(value: object, what: str, limit: int) -> None:
    """Refuse what is far too large, before anything spells it out.

    A list that holds another twice, forty deep, takes a few kB of memory, but terabytes as JSON or as a copy.
    """
    try:
        if _least_bytes(value, {}) > _FAR * limit:
            raise _too_large(what, "the JSON would be far more", limit)
    except RecursionError:
        raise _too_deep(what) from None


def _least_bytes(value: Any, known: dict[int, int | None]) -> int:
    """`known` has the answer for each part, by identity; None while that part is being measured."""
    if isinstance(value, dict):
        parts: Iterable[Any] = chain(value, value.values())
    elif isinstance(value, (list, tuple, set, frozenset)):
        parts = value
    elif isinstance(value, (str, bytes)):
        return len(value)
    elif fields := getattr(type(value), "__dataclass_fields__", None):
        parts = [getattr(value, name, None) for name in fields]
    elif isinstance(value, msgspec.Struct):
        parts = [getattr(value, name, None) for name in value.__struct_fields__]
    elif is_pydantic_model(value):
        parts = vars(value).values()
    else:
        return 0
    if (size := known.get(key := id(value), -1)) is None:
        raise RecursionError
    if size < 0:
        known[key], size = None, 0
        for part in parts:
            kind = type(part)
            size += 2 + (len(part) if kind is str else 0 if kind in _FLAT else _least_bytes(part, known))
        known[key] = size
    return size


def _too_large(what: str, amount: str, limit: int) -> BadInput:
    return BadInput(
        f"{what} cannot be stored: {amount} than the limit of {limit:,} bytes. "
        "Put the data in a file and pass its path."
    )


def _too_deep(what: str) -> BadInput:
    return BadInput(f"{what} cannot be stored: a value contains itself or is nested too deeply.")


def to_json(value: object, what: str, limit: int) -> str:
    """JSON text of at most `limit` bytes. `what` names the value in messages: "the result"."""
    require_near_limit(value, what, limit)
    try:
        data = _encode(value)
        text = data.decode()
        # msgspec writes NaN and infinity as null, so only a null calls for a closer look.
        if "null" in text and len(data) <= limit:
            _require_finite(msgspec.to_builtins(value, enc_hook=json_form))
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise BadInput(
            f"{what} cannot be stored: {character} is a lone surrogate, not valid text. "
            "Decode the text with its real encoding."
        ) from None
    except RecursionError:
        raise _too_deep(what) from None
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
        raise BadInput(
            f"{what} cannot be stored: {error}. "
            "Use text, finite numbers, None, dates, lists, dicts or dataclasses."
        ) from None
    if len(data) > limit:
        raise _too_large(what, f"{len(data):,} bytes of JSON are more", limit)
    return text


def _require_finite(value: Any) -> None:
    kind = type(value)
    if kind is float and not math.isfinite(value):
        raise ValueError(f"JSON has no NaN or infinity (found {value})")
    if kind is dict or kind is list or kind is tuple:
        for item in value.values() if kind is dict else value:
            if item is not None and type(item) is not str and type(item) is not int:
                _require_finite(item)


def clean_text(text: str, limit: int | None = None) -> str:
    """The text with NUL and lone surrogates escaped, in at most `limit` characters."""
    if limit is not None:
        text = text[: limit + 1]
    text = text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"
