"""Templates in keys where nothing fills them in."""

import re
from collections.abc import Iterator

from msgspec import Struct, structs

from nightrun.model.errors import KeyPath, Problem
from nightrun.model.job import VARIANTS, VARS, Key
from nightrun.model.parallel import RowSource
from nightrun.model.start import OnFile, Start
from nightrun.model.step import Step
from nightrun.model.trees.definition import Tree

# Only nightrun's own names, since other tools have braces too, as in docker --format '{{.Id}}'.
find_template = re.compile(r"\{\{\s*(date|due|params|vars|event|results)\b").search

_FILLED: dict[type[Struct], tuple[str, ...]] = {
    Step: ("params", "env", "args", "run", "stdin", "cwd"),
    Tree: ("params",),
    RowSource: ("csv", "sql", "params", "where"),
    Start: ("file",),
    OnFile: ("path",),
}
_FREE_TEXT = ("description", "shell")
_ADVICE = {
    "commands": "Give it in a job's 'args', and allow that with a pattern in the command's.",
    VARS: "Write the template where the var is used.",
}


def check_unfilled(key: Key, value: object) -> Iterator[Problem]:
    """With paths that start at the definition."""
    for path, text in _unfilled(value, (), filled=key.kind == VARIANTS):
        if found := find_template(text):
            advice = _ADVICE.get(key.kind, "Write the value itself.")
            yield Problem(
                path, f"templates are not filled in here, so '{found[0]}' would stay as it is. {advice}"
            )


def _unfilled(value: object, path: KeyPath, *, filled: bool) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str) and not filled:
        yield path, value
    elif isinstance(value, Struct):
        keys = next((keys for kind, keys in _FILLED.items() if isinstance(value, kind)), ())
        for key, item in zip(value.__struct_encode_fields__, structs.astuple(value), strict=True):
            if item and key not in _FREE_TEXT:
                yield from _unfilled(item, (*path, key), filled=key in keys)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _unfilled(name, (*path, name), filled=False)
            yield from _unfilled(item, (*path, name), filled=filled)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unfilled(item, (*path, index), filled=filled)
