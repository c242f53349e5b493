"""The conversion that a type hint asks for.

A generic or plain class brings its own with a class method `__nightrun_conversion__`, which is given the
conversions of its type arguments and returns a Conversion.
"""

import dataclasses
import re
import sys
from collections import abc
from enum import Enum, Flag
from os import PathLike
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NewType,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import msgspec

from nightrun.model.filled import unmarked
from nightrun.model.scalars import ANYTHING, SCALARS, Conversion, Mismatch
from nightrun.programs import compounds

_COLLECTIONS: dict[Any, type] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    frozenset: frozenset,
    tuple: tuple,
}


def readable(hint: Any) -> str:
    """The hint as it was probably written: "list[date] | None"."""
    if get_origin(hint) is Annotated:
        return readable(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return " | ".join(map(readable, get_args(hint)))
    if isinstance(hint, type):
        return "None" if hint is NoneType else hint.__name__
    return re.sub(r"('[^']*')|(?:[A-Za-z_]\w*\.|<locals>\.)+", r"\1", repr(hint))


def conversion_for(hint: Any, within: tuple[Any, ...] = ()) -> Conversion:
    """`within` holds the hints that enclose this one, so that a type may refer to itself."""
    if hint in within:
        return Conversion(readable(hint), {}, lambda value: conversion_for(hint).convert(value))
    origin, arguments = get_origin(hint) or hint, get_args(hint)

    def inner(part: Any) -> Conversion:
        return conversion_for(part, (*within, hint))

    if hint is Any or hint is object or isinstance(hint, TypeVar):
        return ANYTHING
    if hint is None or hint is NoneType:
        return compounds.NOTHING
    if isinstance(hint, NewType):
        return inner(hint.__supertype__)
    if type(hint).__name__ == "TypeAliasType":
        return inner(hint.__value__)
    if hasattr(sys.modules.get("pydantic"), "TypeAdapter"):  # version 1 has none
        from nightrun.programs import pydantic_types

        if pydantic_types.is_pydantic(hint):
            return pydantic_types.conversion_of(hint, readable(hint), inner)
    if origin is Annotated:
        return _constrained(hint, inner(arguments[0]))
    if origin is Literal:
        return compounds.choice_of(msgspec.to_builtins(arguments), arguments)
    if origin in (Union, UnionType):
        return compounds.one_of([inner(member) for member in arguments])
    if not isinstance(origin, type):
        return _by_msgspec(hint)
    if own := getattr(origin, "__nightrun_conversion__", None):
        custom: Conversion = own(*map(inner, arguments))
        return custom._replace(schema=custom.schema | {compounds.CUSTOM: readable(hint)})
    if origin in SCALARS or origin in (PurePath, PathLike):
        return SCALARS.get(origin, SCALARS[Path])
    if origin is tuple and arguments and arguments[-1] is not ...:
        return compounds.tuple_of([inner(part) for part in arguments])
    if origin in _COLLECTIONS:
        return compounds.list_of(inner(arguments[0] if arguments else Any), _COLLECTIONS[origin])
    if origin in (dict, abc.Mapping, abc.MutableMapping):
        return compounds.dict_of(*map(inner, arguments or (Any, Any)))
    if issubclass(origin, Enum) and not issubclass(origin, Flag):
        members = list(origin.__members__.values())
        values = msgspec.to_builtins(members, enc_hook=str)
        return compounds.choice_of(
            msgspec.json.decode(msgspec.json.encode(values)), members, [*origin.__members__]
        )
    return _record(origin, inner) or _by_msgspec(hint)


def _record(kind: Any, inner: abc.Callable[[Any], Conversion]) -> Conversion | None:
    if is_typeddict(kind):
        fields = {name: inner(hint) for name, hint in get_type_hints(kind).items()}
        return compounds.record_of(fields, sorted(kind.__required_keys__))
    if issubclass(kind, msgspec.Struct):
        if kind.__struct_config__.array_like or kind.__struct_config__.tag is not None:
            return None
        infos = msgspec.structs.fields(kind)
        fields = {info.encode_name: inner(info.type) for info in infos}
        required = [info.encode_name for info in infos if info.required]
        passed = {info.encode_name: info.name for info in infos}
    elif dataclasses.is_dataclass(kind):
        hints, declared = get_type_hints(kind, include_extras=True), dataclasses.fields(kind)
        fields = {field.name: inner(hints[field.name]) for field in declared}
        required = [
            f.name for f in declared if f.init and f.default is f.default_factory is dataclasses.MISSING
        ]
        # A field with init=False is in the JSON of an instance, but the class computes it again.
        passed = {field.name: field.name for field in declared if field.init}
    else:
        return None
    build: Any = kind
    return compounds.record_of(
        fields, required, lambda given: build(**{passed[key]: given[key] for key in given if key in passed})
    )


def _constrained(hint: Any, plain: Conversion) -> Conversion:
    if not any(isinstance(note, msgspec.Meta) for note in hint.__metadata__):
        return plain
    check = _by_msgspec(hint).convert
    return Conversion(plain.expected, plain.schema, lambda value: check(plain.convert(value)))


def _by_msgspec(hint: Any) -> Conversion:
    name = readable(hint)

    def convert(value: Any) -> Any:
        try:
            return msgspec.convert(unmarked(value), hint, strict=False)
        except (msgspec.ValidationError, TypeError) as error:
            raise Mismatch(value, f"a valid {name} ({error})") from None

    return Conversion(name, {}, convert)
