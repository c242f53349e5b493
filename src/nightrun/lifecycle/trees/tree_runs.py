"""Tree runs and their jobs: create, execute, and wake those that wait for an activity."""

from collections.abc import Sequence

from msgspec.json import encode

from nightrun.lifecycle import create
from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.model.trees.definition import Tree
from nightrun.model.trees.state import ActivityState, TreeJobState, TreeState
from nightrun.rules import series
from nightrun.rules.trees import activities as rules
from nightrun.store.transaction import Transaction
from nightrun.store.trees import tree_runs
from nightrun.store.work import definitions, runs


def add(
    tx: Transaction,
    name: str,
    tree: Tree,
    params: str,
    description: str | None,
    work: Sequence[tuple[rules.Leaf, Definition]],
) -> int:
    number = tree_runs.add(
        tx, TreeState(0, name, description, encode(tree).decode(), params, tx.user, tx.now)
    )
    activities = []
    for leaf, definition in work:
        copy = definitions.copy_of(definition)
        definitions.save(tx, copy)
        needs = "\n".join(sorted(leaf.needs))
        activities.append(ActivityState(0, number, leaf.path, copy.id, needs, leaf.activity.max_errors))
    tree_runs.add_activities(tx, activities)
    return number


def execute(tx: Transaction, tree: TreeState, definition: Definition, count: int) -> list[int]:
    copy = definitions.copy_of(definition)
    definitions.save(tx, copy)
    like = create.blank(tx, copy)
    like.due, like.date = tree.created, series.day_of(tree.created, definition)  # the same in every night
    numbers = create.released(tx, like, [tree.params] * count)
    tree_runs.add_jobs(tx, [TreeJobState(number, tree.id) for number in numbers])
    return numbers


def wake(tx: Transaction, tree: int, *, came_back: bool = False) -> None:
    """Let the jobs go on that have something to do now. One that waits counts that as its predecessor.

    `came_back`: tasks are new again, and only a job itself can tell whether its filter admits them.
    """
    waiting = {job.run: job for job in tree_runs.waiting_jobs(tx, tree)}
    states = tree_runs.activities(tx, tree) if waiting else {}
    for run in runs.load(tx, list(waiting)):
        job, work = waiting[run.id], definitions.get(tx, run.definition).tree
        assert work
        is_stuck = all(rules.must_wait(states[path], states) for path in job.waits_for.splitlines())
        if is_stuck and not ((came_back or not work.filter) and rules.has_new_tasks(work.root, states)):
            continue
        tree_runs.end_wait(tx, run.id)
        if run.predecessors and not run.ended:
            run.predecessors, run.wake_at = 0, tx.now


def watch_window(tx: Transaction, run: RunState) -> None:
    """Of an active tree job, `expires` is when its window closes. It sees the flag after the task in hand."""
    if run.expires and run.expires <= tx.now:
        tree_runs.close_window(tx, run.id)
