"""The vars that are given beside job files, in a file of their own or one by one, and replace those in them."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import json, structs

from nightrun.formats.job_file import Source, read_job_file
from nightrun.formats.typed_yaml import read_typed
from nightrun.formats.yaml_tree import Node, read_tree
from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.job import GIVEN_VAR_SOURCE, VARS, JobFile
from nightrun.model.text_file import read_text
from nightrun.model.values import to_json


def load_vars(files: Sequence[str | Path], single: Mapping[str, Any] | None) -> list[Source]:
    """Each var is in one of these only: the last that has it."""
    sources: list[Source] = []
    for file in files:
        sources = overridden(sources, [_load(file)])
    if single:
        values = json.decode(to_json(dict(single), "The vars", limits.BULK_BODY_BYTES))
        sources = overridden(sources, [Source(JobFile(vars=values), GIVEN_VAR_SOURCE)])
    return sources


def values_of(sources: Sequence[Source]) -> dict[str, Any]:
    return {name: value for source in sources for name, value in source.content.vars.items()}


def overridden(sources: Sequence[Source], by: Sequence[Source]) -> list[Source]:
    """Both, with the vars of the second taken out of the first."""
    names = values_of(by)

    def without(source: Source) -> Source:
        left = {name: value for name, value in source.content.vars.items() if name not in names}
        return dataclasses.replace(source, content=structs.replace(source.content, vars=left))

    return [*map(without, sources), *by]


def _load(file: str | Path) -> Source:
    text, place = read_text(file), str(file)
    root, faults = read_tree(text)
    if not faults and isinstance(root.value, str) and root.value:
        raise BadInput(f"{place}:{root.line}: a file of vars is YAML. Write each as NAME: VALUE.")
    if isinstance(root.value, dict) and VARS in root.value and isinstance(root.value[VARS].value, dict):
        if len(root.value) > 1:
            raise BadInput(f"{place}: a file of vars holds nothing beside 'vars'. Apply it as a job file.")
        return read_job_file(text, place)
    values, tree = read_typed(text, dict[str, Any], place)
    return Source(JobFile(vars=values), place, Node({VARS: tree}, tree.line))
