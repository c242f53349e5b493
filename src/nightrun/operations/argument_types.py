"""Check a function's arguments against its type hints, since nothing else does before they are stored."""

import datetime as dt
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from msgspec import Struct

from nightrun.model.errors import BadInput

_OTHER = object()  # a value of another kind, which another alternative of a union may take


class _Type(NamedTuple):
    words: str
    convert: Callable[[Any], Any]  # to the plain value, or to _OTHER
    exact: frozenset[type] = frozenset()  # the classes whose instances need no closer look


class _WrongPartError(Exception):
    """The value is of the right kind, but one of its parts is not. The text goes on from "but"."""


class ArgumentTypes:
    """Of all parameters but the first, which is the Call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code, hints = function.__code__, get_type_hints(function)
        names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
        self._function = function.__name__
        self._types = {name: _type(hints[name]) for name in names}
        self._positional = names[: code.co_argcount - 1]

    def check(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments by name, as plain values: a path is text, and any other iterable is a list."""
        given = dict(kwargs)
        for index, value in enumerate(args):
            if index >= len(self._positional):
                raise TypeError(
                    f"{self._function}() takes at most {index} positional arguments. Give the others by name."
                )
            if (name := self._positional[index]) in given:
                raise TypeError(f"{self._function}() got multiple values for argument {name!r}")
            given[name] = value
        for name, value in given.items():
            if (wanted := self._types.get(name)) is None:
                raise TypeError(f"{self._function}() got an unexpected keyword argument {name!r}")
            if type(value) not in wanted.exact:
                given[name] = _converted(self._function, name, value, wanted)
        return given


def check_type(function: str, name: str, value: object, hint: Any) -> None:
    _converted(function, name, value, _type(hint))


def _converted(function: str, name: str, value: object, wanted: _Type) -> Any:
    try:
        if (plain := wanted.convert(value)) is not _OTHER:
            return plain
        fault = f"not {_shown(value)}"
    except _WrongPartError as error:
        fault = f"but {error}"
    raise BadInput(f"{function}(): '{name}' takes {wanted.words}, {fault}.")


def _shown(value: object) -> str:
    """Never a part of a text: if it is a secret, masking would not recognise it."""
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**64):
        return repr(value)
    if isinstance(value, str):
        return f"the text {value!r}" if len(value) <= 40 else "a long text"
    return f"a value of type '{type(value).__name__}'"


def _text(value: object) -> object:
    if isinstance(value, str):
        return str.__str__(value)  # an enum's member, for one
    return os.fsdecode(value) if isinstance(value, os.PathLike) else _OTHER


def _whole(value: Any) -> object:
    """To Python, True is a whole number. To JSON it is none."""
    try:
        return _OTHER if isinstance(value, bool) else int(operator.index(value))
    except TypeError:
        return _OTHER


def _number(value: object) -> object:
    return float(value) if isinstance(value, Real) and not isinstance(value, int) else _whole(value)


def _instance(words: str, kind: Any) -> _Type:
    return _Type(words, lambda value: value if isinstance(value, kind) else _OTHER, frozenset([kind]))


_ANYTHING = _Type("anything", lambda value: value)
_SIMPLE: dict[object, _Type] = {
    Any: _ANYTHING,
    object: _ANYTHING,
    str: _Type("text", _text, frozenset([str])),
    int: _Type("a whole number", _whole, frozenset([int])),
    float: _Type("a number", _number, frozenset([int, float])),
    bool: _instance("True or False", bool),
    bytes: _instance("bytes", bytes),
    NoneType: _instance("None", NoneType),
    Callable: _instance("a function", Callable),
    dt.datetime: _instance("a datetime", dt.date),  # a day stands for its beginning
}


def _type(hint: Any) -> _Type:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in _SIMPLE:
        return _SIMPLE[kind]
    if kind in (Union, UnionType):
        return _union(parts)
    if kind is Literal:
        return _Type(
            " or ".join(map(repr, parts)), lambda value: text if (text := _text(value)) in parts else _OTHER
        )
    if kind in (Sequence, Iterable):
        return _list(_type(parts[0]))
    if kind is Mapping:
        return _dict(_type(parts[1]))
    if issubclass(kind, Struct):
        return _struct(kind)
    return _instance("a path" if issubclass(kind, os.PathLike) else f"a {kind.__name__}", kind)


def _union(hints: Sequence[Any]) -> _Type:
    # An operation that takes a struct or a dict with its keys reads both itself, and knows more spellings.
    is_read_later = any(get_origin(hint) is Mapping for hint in hints)
    options = [
        _instance(f"a {hint.__name__}", hint) if is_read_later and _is_struct(hint) else _type(hint)
        for hint in hints
    ]

    def convert(value: object) -> object:
        for option in options:
            if (plain := option.convert(value)) is not _OTHER:
                return plain
        return _OTHER

    words = " or ".join(option.words for option in options if option is not _SIMPLE[NoneType])
    return _Type(words, convert, frozenset().union(*(option.exact for option in options)))


def _is_struct(hint: object) -> bool:
    return isinstance(hint, type) and issubclass(hint, Struct)


def _list(item: _Type) -> _Type:
    def convert(value: Any) -> object:
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            # Whether one name may stand for a list of names is for the operation to say.
            return item.convert(value) if str in item.exact else _OTHER
        items, exact, convert_item = list(value), item.exact, item.convert
        for index, each in enumerate(items):
            if type(each) not in exact:
                try:
                    items[index] = convert_item(each)
                except _WrongPartError as error:
                    raise _WrongPartError(f"in item {index + 1:,} {error}") from None
                if items[index] is _OTHER:
                    raise _WrongPartError(f"item {index + 1:,} is {_shown(each)}")
        return items

    return _Type(f"a list in which each item is {item.words}", convert)


def _dict(item: _Type) -> _Type:
    def convert(value: Any) -> object:
        if type(value) is dict and item is _ANYTHING:  # parameters, which are worth a short way
            for name in value:
                if type(name) is not str:
                    break
            else:
                return value
        if not isinstance(value, Mapping):
            return _OTHER
        plain = {}
        for name, each in value.items():
            if (text := _text(name)) is _OTHER:
                raise _WrongPartError(f"a key is {_shown(name)}, not text")
            plain[text] = _part(f"the value for {_shown(text)}", each, item)
        return plain

    return _Type("a dict" if item is _ANYTHING else f"a dict in which each value is {item.words}", convert)


def _struct(kind: type[Struct]) -> _Type:
    fields = {name: _type(hint) for name, hint in get_type_hints(kind).items()}

    def convert(value: object) -> object:
        if not isinstance(value, kind):
            return _OTHER
        return kind(**{name: _part(repr(name), getattr(value, name), each) for name, each in fields.items()})

    return _Type(f"a {kind.__name__}", convert)


def _part(place: str, value: object, wanted: _Type) -> object:
    if (plain := wanted.convert(value)) is _OTHER:
        raise _WrongPartError(f"{place} is {_shown(value)}")
    return plain
