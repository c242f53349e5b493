"""The OpenAPI document, from the operations' signatures and docstrings."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

import msgspec

from nightrun.operations.described import Parameter
from nightrun.operations.routes import LONGEST_WAIT, PREFIX, Error, Route
from nightrun.web.api.inputs import Inputs
from nightrun.web.api.once import KEY_FORM
from nightrun.web.errors import JSON

Json = dict[str, Any]

FILE, PDF = "/runs/{run}/files/{name}", "/runs/{run}/spool.pdf"
STREAMS: tuple[Literal["log", "spool"], ...] = ("log", "spool")

_ERRORS = {
    400: "Something in the request is wrong. Nothing was changed.",
    401: "The token is missing, unknown, expired or revoked.",
    403: "The token's user may not do this.",
    404: "There is no such thing.",
    408: "What was waited for has not happened yet. Ask again.",
    409: "The state of things does not allow it.",
    413: "The body is too large.",
    503: "The database is out of reach, busy or full. The same request may succeed later.",
}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "For a day, the same request with the same key changes nothing and gets the first answer.",
    "schema": {"type": "string", "pattern": KEY_FORM},
}
_FOLLOW = {
    "name": "follow",
    "in": "query",
    "description": "Go on until the run has ended.",
    "schema": {"type": "boolean", "default": False},
}
_LINK = {"description": "The next page, if this one is full.", "schema": {"type": "string"}}


def is_paged(route: Route) -> bool:
    return {"before", "limit"} <= route.defaults.keys()


def document(routes: Sequence[Route], url: str | None) -> Json:
    inputs = [Inputs(route) for route in routes]
    types = [Error]
    for route, taken in zip(routes, inputs, strict=True):
        types += [route.described.returns, *taken.types.values()]
    # All in one call, so that two types of one name are told apart.
    found, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    schemas = iter(found)
    error = {JSON: {"schema": next(schemas)}}
    paths: dict[str, Json] = defaultdict(dict)
    for route, taken in zip(routes, inputs, strict=True):
        result = next(schemas)
        fields = {name: (each, next(schemas)) for name, each in taken.parameters.items()}
        paths[route.path][route.method.lower()] = _operation(route, fields, result)
    for name in STREAMS:
        entry = _download(
            name, f"A run's {name}, byte for byte.", "octet-stream", _FOLLOW, body=f"The {name}."
        )
        paths[f"/runs/{{run}}/{name}"]["get"] = entry
    paths[FILE]["get"] = _download(
        "file", "A file that a run has attached.", "octet-stream", _in_path("name", "Its name.")
    )
    paths[PDF]["get"] = _download("pdf", "A run's spool as a PDF.", "pdf")
    return {
        "openapi": "3.1.0",
        "info": {"title": "nightrun", "version": version("nightrun")},
        "servers": [{"url": (url or "").rstrip("/") + PREFIX}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "responses": {
                str(code): {"description": text, "content": error} for code, text in _ERRORS.items()
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, fields: dict[str, tuple[Parameter, Json]], result: Json) -> Json:
    text, operation = route.described.help, route.operation
    waits = f"It waits {LONGEST_WAIT} seconds at most." * route.waits
    parameters = [_in_path(name, text.parameters.get(name, "")) for name in route.in_path]
    entry: Json = {
        "operationId": operation.name,
        "summary": text.summary,
        "description": " ".join(f"{text.details} {waits} The least role is {operation.role}.".split()),
        "parameters": parameters,
    }
    if route.method == "GET":
        parameters += [
            {"name": name, "in": "query", "required": each.required, "schema": _explained(each, schema)}
            for name, (each, schema) in fields.items()
        ]
    else:
        parameters += [_KEY] * operation.changes
        required = [name for name, (each, _) in fields.items() if each.required]
        body = {
            "type": "object",
            "properties": {name: _explained(*field) for name, field in fields.items()},
            "required": required,
            "additionalProperties": False,
        }
        entry["requestBody"] = {"required": bool(required), "content": {JSON: {"schema": body}}}
    done: Json = {"description": "Done."}
    if route.described.returns is not None:
        done["content"] = {JSON: {"schema": result}}
    if is_paged(route):
        done["headers"] = {"Link": _LINK}
    errors = _errors(waits=route.waits, has_body=route.method != "GET")
    return entry | {"responses": {"200" if "content" in done else "204": done, **errors}}


def _download(name: str, summary: str, kind: str, *more: Json, body: str | None = None) -> Json:
    done = {"description": body or summary, "content": {f"application/{kind}": {}}}
    return {
        "operationId": name,
        "summary": summary,
        "parameters": [_in_path("run", "A run's number, or a job's name for its latest run."), *more],
        "responses": {"200": done, **_errors(waits=False, has_body=False)},
    }


def _in_path(name: str, text: str) -> Json:
    schema = {"type": "string", "minLength": 1}
    return {"name": name, "in": "path", "required": True, "description": text, "schema": schema}


def _explained(parameter: Parameter, schema: Json) -> Json:
    has_default = isinstance(parameter.default, str | int | float)
    return schema | {"description": parameter.help} | ({"default": parameter.default} if has_default else {})


def _errors(*, waits: bool, has_body: bool) -> Json:
    possible = [code for code in _ERRORS if {408: waits, 413: has_body}.get(code, True)]
    return {str(code): {"$ref": f"#/components/responses/{code}"} for code in possible}
