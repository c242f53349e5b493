"""Load an activity's tasks, batch by batch. None of them counts before the last is stored."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from msgspec import json

from nightrun.model import limits
from nightrun.model.errors import BadInput, did_you_mean
from nightrun.model.trees.state import ActivityState, TreeJobState
from nightrun.model.values import to_json
from nightrun.operations.secret_arguments import refuse_in_json
from nightrun.sources.fields import Row, Rows, find_field
from nightrun.sources.origins import Origins
from nightrun.sources.rows import rows
from nightrun.store.transaction import Transaction
from nightrun.store.trees import tasks, tree_runs
from nightrun.worker.current import CurrentRun, work_on
from nightrun.worker.tasks.calls import Worker
from nightrun.worker.tasks.database import JobDatabase

log = logging.getLogger("nightrun")
_BATCH = 5000  # so many hold SQLite's write lock for about 10 ms


def load(activity: ActivityState, worker: Worker, run: CurrentRun, database: JobDatabase) -> None:
    """Does nothing if another job has got there first."""
    if not database.change(lambda tx, job: tree_runs.take_load(tx, activity.id, job.run)):
        return
    while database.change(lambda tx, job: tasks.remove_last(tx, activity.id, _BATCH)):
        pass  # what a load that failed has left
    step, count = worker.step, 0
    assert step.definition.activity
    assert step.definition.activity.tasks
    work_on(run, step)
    call = run.call()
    origins = Origins(step.home, database.home.settings.sources, worker.programs.load)
    wanted = _wanted(worker)
    try:
        with (
            _interruptible(run),
            rows(
                step.definition.activity.tasks,
                origins,
                context=step.context,
                params=step.values.params,
                expected=wanted,
            ) as found,
        ):
            names = _names(found, wanted, worker)
            texts = (_text(dict(zip(names, row, strict=True))) for row in _spelled(found, names, worker))
            while batch := list(islice(texts, _BATCH)):
                refuse_in_json(call, "a task's field", batch)
                if cause := database.disk_refusal(sum(map(len, batch))):
                    raise BadInput(cause)
                with _interruptible(run, False):
                    database.change(partial(_store, activity.id, count, batch))
                count += len(batch)
                run.progress(0, text=f"{activity.path}: {count:,} tasks loaded so far")
    except BadInput as error:
        raise BadInput(f"The tasks of {activity.path!r} cannot be loaded: {error}") from None
    database.change(
        lambda tx, job: tree_runs.complete_load(tx, activity.id, json.encode(names).decode(), count)
    )
    for note in (*found.notes, f"Loaded the tasks of {activity.path!r}: {count:,}."):
        log.info("%s", note)


def _spelled(found: Rows, names: list[str], worker: Worker) -> Iterator[Row]:
    """The rows, with a file's numbers and dates in the form that the program's type hints take."""
    spellings = [
        (names.index(each.name), spell)
        for each in (worker.loaded.signature.parameters if worker.loaded else ())
        if each.name in names and (spell := _spelling(each.schema, found))
    ]

    def respelled(row: Row) -> Row:
        values = list(row)
        for index, spell in spellings:
            if type(values[index]) is str:
                values[index] = spell(index, values[index])
        return values

    return map(respelled, found.each()) if spellings else found.each()


def _spelling(schema: dict[str, Any], found: Rows) -> Callable[[int, str], str] | None:
    kinds = {str(each.get("format") or each.get("type")) for each in schema.get("anyOf", [schema])} - {"null"}
    if kinds <= {"integer", "number", "decimal"}:
        return found.number
    return found.date if kinds <= {"date", "date-time"} else None


def _store(activity: int, after: int, batch: list[str], tx: Transaction, job: TreeJobState) -> None:
    tasks.add(tx, activity, after, batch)


def _text(fields: dict[str, object]) -> str:
    return to_json(fields, "A task's fields", limits.TASK_FIELDS_BYTES)


@contextmanager
def _interruptible(run: CurrentRun, now: bool = True) -> Iterator[None]:
    run.interruptible = now
    try:
        yield
    finally:
        run.interruptible = not now


def _wanted(worker: Worker) -> list[str]:
    """The names that the work can take from a task; first those that it gets from nowhere else."""
    if not worker.loaded:
        return sorted(worker.named, key=lambda name: (name not in worker.open_names, name))
    parameters = worker.loaded.signature.parameters
    return [
        each.name
        for each in sorted(parameters, key=lambda each: (each.name in worker.params, not each.required))
    ]


def _names(found: Rows, wanted: list[str], worker: Worker) -> list[str]:
    """The fields, spelt as the work spells them. Refuses those that would fail or mislead every task."""
    names = list(found.fields)
    for name in wanted:
        if (index := find_field(name, found.fields, found.place)) is not None:
            names[index] = name
    if len(set(names)) < len(names):
        raise BadInput(f"{found.place} has two columns of the same name. Rename one.")
    for name in worker.open_names if names else ():
        if name not in names:
            raise BadInput(
                f"its command uses {{{{ params.{name} }}}}, and {found.place} has only "
                f"{', '.join(names)[:1000]}. Add that field, or give it under 'params'."
            )
    if not (worker.loaded and names):
        return names
    signature = worker.loaded.signature
    unfilled = [each for each in signature.parameters if each.name not in names]
    for name in () if signature.takes_any else (name for name in names if name not in wanted):
        if advice := did_you_mean(name, [each.name for each in unfilled if each.name not in worker.params]):
            raise BadInput(
                f"{found.place} has the field {name!r}, which '{signature.name}' does not take.{advice}"
            )
    for each in unfilled:
        if each.required and each.name not in worker.params:
            raise BadInput(
                f"program '{signature.name}' needs the parameter {each.name!r}, and {found.place} has only "
                f"{', '.join(names)[:1000]}. Add that field, or give it under 'params'."
            )
    return names
