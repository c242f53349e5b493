"""A tree's activities as definitions of their own, and when a job may work on one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from typing import NamedTuple

from msgspec import structs

from nightrun.model.errors import KeyPath
from nightrun.model.job import Job
from nightrun.model.step import Step
from nightrun.model.trees.definition import Activity, Tree, is_under
from nightrun.model.trees.state import ActivityState

HANDED_DOWN = ("timeout", "retry", "max_errors", "cwd")
States = Mapping[str, ActivityState]  # of one tree run, by path


class Leaf(NamedTuple):
    """An activity with tasks."""

    path: str
    activity: Activity  # with all that its branches hand down
    needs: frozenset[str] = frozenset()  # the leaves that must be done first, however indirectly


def written(activities: Mapping[str, Activity], branch: str = "") -> Iterator[tuple[str, Activity]]:
    """At any depth, each with its path."""
    for name, activity in activities.items():
        yield branch + name, activity
        yield from written(activity.activities, f"{branch}{name}/")


def key_path(path: str) -> KeyPath:
    return tuple(key for name in path.split("/") for key in ("activities", name))


def awaited(path: str, name: str, paths: Mapping[str, object]) -> str | None:
    """`after` names an activity beside this one, or beside one of its branches."""
    while path:
        path = path.rpartition("/")[0]
        if (found := f"{path}/{name}" if path else name) in paths:
            return found
    return None


def leaves_under(paths: Iterable[str]) -> defaultdict[str, list[str]]:
    """For each branch, and for each leaf itself, those of these leaves that it takes in."""
    found = defaultdict(list)
    for leaf in paths:
        path = leaf
        while path:
            found[path].append(leaf)
            path = path.rpartition("/")[0]
    return found


def leaves(tree: Tree) -> list[Leaf]:
    """In the order written. Raises graphlib's CycleError."""
    every = dict(written(tree.activities))
    found = dict(_inherit(tree.activities, "", Activity()))
    under = leaves_under(found)
    needs: dict[str, set[str]] = {path: set() for path in found}
    for path, activity in every.items():
        roots = [root for name in activity.afters if (root := awaited(path, name, every))]
        earlier = {leaf for root in roots for leaf in under[root]}
        for leaf in under[path]:
            needs[leaf] |= earlier
    for path in list(TopologicalSorter(needs).static_order()):
        needs[path] = needs[path].union(*(needs[each] for each in needs[path]))
    return [Leaf(path, activity, frozenset(needs[path])) for path, activity in found.items()]


def _inherit(
    activities: Mapping[str, Activity], branch: str, outer: Activity
) -> Iterator[tuple[str, Activity]]:
    for name, own in activities.items():
        activity = structs.replace(
            own,
            **{key: getattr(outer, key) for key in HANDED_DOWN if getattr(own, key) is None},
            params=outer.params | own.params,
            env=outer.env | own.env,
        )
        if activity.activities:
            yield from _inherit(activity.activities, f"{branch}{name}/", activity)
        else:
            yield branch + name, activity


def as_job(tree: Tree, activity: Activity) -> Job:
    """It has `steps`, so that the tree's parameters reach only the programs that take them."""
    step = Step(**{field: getattr(activity, field) for field in Step.__struct_fields__})
    return Job(steps=[step], params=tree.params, timeout=activity.timeout, retry=activity.retry)


def is_done(activity: ActivityState) -> bool:
    return bool(activity.loaded) and activity.finished + activity.skipped == activity.total


def has_too_many_errors(activity: ActivityState) -> bool:
    return activity.max_errors is not None and activity.error >= activity.max_errors


def unmet(activity: ActivityState, states: States) -> list[ActivityState]:
    """What its `after` still waits for."""
    return [states[path] for path in activity.needs.splitlines() if not is_done(states[path])]


def dead_end(activity: ActivityState, states: States) -> ActivityState | None:
    """An activity that it needs, and that no job can get done before someone resets or skips tasks."""
    for each in unmet(activity, states):
        if each.loaded and not each.running and (not each.new or has_too_many_errors(each)):
            return each
    return None


def must_wait(activity: ActivityState, states: States) -> bool:
    if unmet(activity, states):
        return not dead_end(activity, states)
    return activity.loader is not None


def has_new_tasks(root: str, states: States) -> bool:
    """Whether any under this root could be started."""
    return any(each.new and is_under(path, root) and not unmet(each, states) for path, each in states.items())
