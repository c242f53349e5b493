"""An operation's parameters as they travel: their types in JSON, and reading them from a request."""

import datetime as dt
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin
from urllib.parse import parse_qsl

import msgspec
from msgspec import UNSET, Meta
from starlette.requests import Request

from nightrun.model.errors import BadInput, did_you_mean
from nightrun.operations.described import Parameter
from nightrun.operations.routes import Route, wire_name
from nightrun.web.bodies import decode_body

_WHOLE = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Inputs:
    def __init__(self, route: Route) -> None:
        self._in_body = route.method != "GET"
        self.parameters = {
            wire_name(each.name): each
            for each in route.described.parameters
            if each.name not in route.in_path
        }
        self.types = {name: self._type(each) for name, each in self.parameters.items()}
        self._shape = msgspec.defstruct(
            "Inputs",
            [
                (each.name, self.types[name]) if each.required else (each.name, self.types[name], UNSET)
                for name, each in self.parameters.items()
            ],
            kw_only=True,
            rename=wire_name,
        )

    def _type(self, parameter: Parameter) -> Any:
        if self._in_body:
            return _in_json(parameter.type)
        # A query has no null, and in it a list of one looks like a single value.
        options = [_in_json(each) for each in parameter.alternatives]
        lists = [each for each in options if get_origin(each) is list]
        return lists[0] if lists else str if str in options else reduce(or_, options)

    def read(self, request: Request, body: bytes) -> dict[str, Any]:
        """Only what was given, so that the operation's own defaults hold."""
        query = request.scope["query_string"]
        if self._in_body and query:
            raise BadInput("This request takes its parameters as JSON in the body, not in the URL.")
        place, given = ("body", decode_body(body)) if self._in_body else ("query", self._query(query))
        for name in given if isinstance(given, dict) else ():
            if name not in self.parameters:
                known = f" It takes {', '.join(self.parameters) or 'none'}."
                advice = did_you_mean(name[:80], self.parameters) or known
                raise BadInput(f"The {place} has the unknown parameter {name[:80]!r}.{advice}")
        try:
            read = msgspec.convert(given, self._shape, strict=self._in_body)
        except (msgspec.ValidationError, OverflowError) as error:
            raise BadInput(f"The {place} does not fit: {error}.") from None
        names = (self.parameters[name].name for name in given)
        return {name: getattr(read, name) for name in names} | request.path_params

    def _query(self, query: bytes) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
            if get_origin(self.types.get(name)) is list:
                given.setdefault(name, []).append(value)
            elif name in given:
                raise BadInput(f"The query has {name[:80]!r} more than once.")
            else:
                given[name] = value
        return given


def _in_json(hint: Any) -> Any:
    """Where text may stand for a function, path or time, or a dict for a struct, only that travels."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        spelled = [Callable, Path, dt.date, dt.datetime] if str in arguments else []
        if any(get_origin(each) in (Mapping, dict) for each in arguments):
            spelled += filter(msgspec.inspect.is_struct_type, arguments)
        return reduce(
            or_, [_in_json(each) for each in arguments if (get_origin(each) or each) not in spelled]
        )
    if origin in (Sequence, Iterable, list):
        return list[_in_json(arguments[0])]  # type: ignore[misc]
    if origin in (Mapping, dict):
        return dict[str, _in_json(arguments[1])]  # type: ignore[misc]
    return _WHOLE if hint is int else hint
