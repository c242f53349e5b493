"""From a parallel step to its sub-jobs."""

import re
from collections.abc import Callable
from datetime import date
from itertools import chain, repeat
from operator import eq, is_, sub
from typing import Any

from nightrun.model.errors import BadInput, NightrunError
from nightrun.model.limits import SELECTION_ENTRIES, SELECTION_RANGES
from nightrun.model.parallel import DebugPoint, Parallel, Plan, SubJob
from nightrun.model.scalars import shown
from nightrun.model.signature import Signature
from nightrun.parallel.criteria import wanted
from nightrun.parallel.distribute import distribute, finish
from nightrun.parallel.documents import Documents
from nightrun.parallel.preselect import preselect
from nightrun.rules.templates.names import Context
from nightrun.selections.entries import Entry, written
from nightrun.sources.origins import Origins

_ODD_BEGINNING = re.compile(r"\0[\s\0!<>]").search


def make_plan(
    parallel: Parallel,
    params: dict[str, Any],
    signature: Signature | None,
    origins: Origins,
    *,
    name: str,
    context: Context | None = None,
    debug: Callable[[DebugPoint], None] = lambda point: None,
) -> Plan:
    """Preselect and distribute, or raise a NightrunError. It may run users' code, and changes nothing.

    `params` are the step's parameters with their templates filled in. `signature` is None for an external
    step, whose selections then hold only single values, as text. `name` is the variant's, else the job's.
    `context` fills in the worklist's templates; without it the worklist is literal. `debug` is called at
    the points 0 to 4, from the frame that is worth looking at.
    """
    try:
        asked = wanted(parallel, params, signature, context)
        debug(DebugPoint.PRESELECT)
        documents, notes, queries = preselect(parallel.worklist, asked, params, origins, context, debug)
        debug(DebugPoint.DISTRIBUTE)
        shares, best_finish = _shares(documents, parallel)
        sub_jobs = []
        for number, (keys, workload) in enumerate(shares, 1):
            selection = selection_of(keys, asked.kind) if signature else single_values(keys)
            variant = f"_{name}{number:03}"
            debug(DebugPoint.VARIANT)
            sub_jobs.append(
                SubJob(variant=variant, workload=_tidy(workload), documents=len(keys), selection=selection)
            )
    except NightrunError as error:  # noqa: F841 (for the debugger)
        debug(DebugPoint.ERROR)
        raise
    workloads = [sub_job.workload for sub_job in sub_jobs]
    return Plan(
        split=parallel.split,
        at_once=parallel.at_once,
        sub_jobs=sub_jobs,
        workload=_tidy(sum(workloads)),
        documents=len(documents.weights),
        finish=_tidy(finish(workloads, parallel.at_once)),
        best_finish=_tidy(best_finish),
        notes=notes,
        queries=queries,
        selecting=_selecting(parallel, signature, origins),
    )


def _selecting(parallel: Parallel, signature: Signature | None, origins: Origins) -> list[str]:
    worklist = parallel.worklist
    names = {parallel.split, *worklist.columns}
    if signature:
        names.update(each.name for each in signature.parameters if each.selection)
    if worklist.program:
        names.update(each.name for each in origins.load(worklist.program).signature.parameters)
    return sorted(names)


def _shares(documents: Documents, parallel: Parallel) -> tuple[list[tuple[list[Any], float]], float]:
    """Each sub-job's ascending keys with their workload, and the earliest finish that any plan could have."""
    weight_of, groups = documents.weights.__getitem__, documents.groups()
    if not groups:
        keys = sorted(documents.weights)
        came_in_order = all(map(is_, keys, documents.weights))  # then no key has to be looked up
        weights, sizes = list(documents.weights.values() if came_in_order else map(weight_of, keys)), None
    else:
        keys = groups
        weights, sizes = [sum(map(weight_of, members)) for members in keys], list(map(len, keys))
    distribution = distribute(weights, sizes, parallel.at_once, parallel.workload_per_job)
    shares = []
    for indexes in map(sorted, distribution.sub_jobs):
        own = map(keys.__getitem__, indexes)
        workload = sum(map(weights.__getitem__, indexes))
        shares.append((sorted(chain.from_iterable(own)) if groups else list(own), workload))
    return shares, distribution.best_finish


def _tidy(workload: float) -> float:
    """Without the stray digits of a sum of floats."""
    rounded = workload if isinstance(workload, int) else float(f"{workload:.12g}")
    return int(rounded) if rounded == int(rounded) else rounded


def selection_of(keys: list[Any], kind: type) -> list[Any]:
    """The keys ascend. An interval stands only for whole numbers or days without a gap.

    Any other interval could select more than these keys: one that is not in the worklist, or is added later.
    """
    entries: list[Any] = []
    done = 0
    for first, last in _runs(keys, kind)[:SELECTION_RANGES]:
        entries += _values(keys[done:first], kind)
        entries.append(f"{keys[first]}..{keys[last]}")
        done = last + 1
    entries += _values(keys[done:], kind)
    if len(entries) > SELECTION_ENTRIES:
        raise BadInput(
            f"'group_by' ties {len(keys):,} keys to {shown(keys[0])}, but a selection holds at most "
            f"{SELECTION_ENTRIES:,}. Group by a column with more values."
        )
    return entries


def single_values(keys: list[str]) -> list[Any]:
    """For an external step, which reads one key from each line."""
    for key in keys:
        if key.splitlines() != [key]:
            raise BadInput(f"the key {shown(key)} cannot be a line of a file. Leave it out with 'where'.")
    return selection_of(keys, str)


def _runs(keys: list[Any], kind: type) -> list[tuple[int, int]]:
    """The first and last index of three or more keys in a row."""
    if kind not in (int, date):
        return []
    numbers = keys if kind is int else list(map(date.toordinal, keys))
    is_next = bytes(map(eq, map(sub, numbers[1:], numbers), repeat(1)))
    return [found.span() for found in re.finditer(b"\1\1+", is_next)]


def _values(keys: list[Any], kind: type) -> list[Any]:
    if kind is int or (kind is str and _are_plain(keys)):
        return keys
    return [written(Entry("I", "EQ", key), kind) for key in keys]


def _are_plain(keys: list[str]) -> bool:
    """Whether each is sure to be read back as the same single value. One pattern for all this is far slower."""
    text = "\0{}\0".format("\0".join(keys))
    return not ("*" in text or "+" in text or ".." in text or _ODD_BEGINNING(text))
