"""A job file as separate definitions, by kind and name, the way the catalog keeps them.

The kinds are the keys of JobFile, so a new key there needs nothing here.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Protocol, get_args

from msgspec import json, structs

from nightrun.model.job import VARIANTS, JobFile, Key

KINDS = JobFile.__struct_fields__
Parts = dict[Key, Any]


def split(content: JobFile) -> Parts:
    parts: Parts = {}
    for kind in KINDS:
        for name, value in getattr(content, kind).items():
            if kind == VARIANTS:
                parts |= {Key.of_variant(name, variant): params for variant, params in value.items()}
            else:
                parts[Key(kind, name)] = value
    return parts


def join(parts: Mapping[Key, Any]) -> JobFile:
    sections: dict[str, Any] = {}
    for key, value in parts.items():
        *owners, name = key.path
        section = sections
        for owner in owners:
            section = section.setdefault(str(owner), {})
        section[str(name)] = value
    return JobFile(**sections)


def encode(value: object) -> str:
    return json.encode(value).decode()


class Stored(Protocol):
    @property
    def key(self) -> Key: ...
    @property
    def body(self) -> str: ...


def decode(entries: Iterable[Stored]) -> Parts:
    return {each.key: _decoder(each.key.kind).decode(each.body) for each in entries}


@cache
def _decoder(kind: str) -> json.Decoder[Any]:
    (section,) = (field.type for field in structs.fields(JobFile) if field.name == kind)
    return json.Decoder(dict[str, Any] if kind == VARIANTS else get_args(section)[1])
