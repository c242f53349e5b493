"""From what a user typed to the tree run, its activities and their tasks."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import json

from nightrun.model.errors import BadInput, NotFound, did_you_mean
from nightrun.model.trees.definition import Tree, is_under, tree_id
from nightrun.model.trees.state import ActivityState, TaskStatus, TreeState
from nightrun.operations import arguments
from nightrun.rules.trees.activities import written
from nightrun.rules.trees.task_filter import TaskFilter
from nightrun.store.transaction import Transaction
from nightrun.store.trees import tree_runs

TREE_ID = re.compile(r"[Tt]([0-9]{1,18})").fullmatch


def find_tree(tx: Transaction, name: str) -> TreeState:
    match = TREE_ID(name)
    if match and (found := tree_runs.get(tx, int(match[1]))):
        return found
    raise NotFound(
        f"There is no tree run {name[:30]!r}. An ID looks like T12. To list them: nightrun tree list"
    )


def find_root(tree: TreeState, name: str | None) -> str:
    """An activity's path. Its last part is enough if no other ends so; no name means the whole tree."""
    paths = [path for path, _ in written(json.decode(tree.body, type=Tree).activities)]
    if name in paths or not name:
        return name or ""
    found = [path for path in paths if path.endswith(f"/{name}")]
    if len(found) > 1:
        raise BadInput(
            f"{tree_id(tree.id)} has several activities {name!r}: {', '.join(found[:10])}. Name one."
        )
    if not found and name != tree.name:
        advice = did_you_mean(name, paths) or f" To list them: nightrun tree show {tree_id(tree.id)}"
        raise NotFound(f"{tree_id(tree.id)} has no activity {name[:200]!r}.{advice}")
    return found[0] if found else ""


def activities_under(tx: Transaction, tree: TreeState, root: str) -> list[ActivityState]:
    return [each for path, each in tree_runs.activities(tx, tree.id).items() if is_under(path, root)]


def task_filter(given: Mapping[str, Any] | None, activities: Sequence[ActivityState]) -> TaskFilter:
    only = TaskFilter(json.decode(arguments.params_json(arguments.params(given))))
    for each in activities:
        only.require_fields(each.path, json.decode(each.fields))
    return only


def statuses(given: str | Sequence[str]) -> list[TaskStatus]:
    return list(map(TaskStatus, arguments.statuses(given, list(TaskStatus), "A task has")))
