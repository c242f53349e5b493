"""Copy the sub-jobs' logs and spools to their parent's, in the plan's order, and say how the step ended."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, Literal

from msgspec import json, structs

from nightrun.lifecycle.sub_jobs import PAGE
from nightrun.model import limits
from nightrun.model.job import Job
from nightrun.model.messages import Done, Report
from nightrun.model.parallel import DebugPoint, Detail, Parallel
from nightrun.model.run import Reason, Status
from nightrun.model.state import RunState
from nightrun.operations.call import Call
from nightrun.operations.output import read_output
from nightrun.rules import outcome
from nightrun.rules.templates.names import TOO_LARGE
from nightrun.store.results import output
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs, splits
from nightrun.store.work.splits import Part, Split
from nightrun.timing import durations, wall_clock
from nightrun.worker.parallel.database import read
from nightrun.worker.parallel.debugging import stop_at
from nightrun.worker.reports import failed

_NAMED = 3


def combine(call: Call, job: Job, parallel: Parallel, number: int) -> Done:
    (parent,) = read(call, lambda tx: runs.load(tx, [number]))
    split = read(call, lambda tx: splits.of(tx, parent))[parent.step]
    total, unfinished, named = 0, 0, list[str]()
    results, size = list[str](), 1
    for part, run in _in_order(call, split):
        total += 1
        size += len((run.result or "null").encode()) + 1
        if size <= limits.RESULT_BYTES:
            results.append(run.result or "null")
        if run.status != Status.FINISHED and not run.unneeded:
            unfinished += 1
            named = [*named, f"{run.id} ({run.job}, {run.reason})"][:_NAMED]
        if _is_wanted(parallel.log, run):
            _copy_log(call, part, run)
    # A spool is read as one list, so it is written once: by the last attempt.
    is_last = not (unfinished and outcome.is_retried(structs.replace(parent, reason=Reason.ERROR), job))
    if is_last and parallel.spool != "never":
        for _, run in _in_order(call, split):
            if run.started and _is_wanted(parallel.spool, run):
                _copy(call, run, "spool", sys.stdout.buffer)
    if not unfinished:
        if size <= limits.RESULT_BYTES:
            return Done(Report(number, return_code=0, result=f"[{','.join(results)}]"))
        # The work is done, and no restart could make the list shorter. So only what reads it fails.
        cause = (
            f"The results of the sub-jobs of run {number} are {size:,} bytes together, and the limit is "
            f"{limits.RESULT_BYTES:,}. Have each write its data to a file, and give the path as its result."
        )
        note(cause)
        return Done(Report(number, return_code=0, result=json.encode({TOO_LARGE: cause}).decode()))
    more = f" and {unfinished - _NAMED:,} more" if unfinished > _NAMED else ""
    message = f"{unfinished:,} of {total:,} sub-jobs did not finish: {', '.join(named)}{more}."
    stop_at(DebugPoint.ERROR)
    return failed(number, message)


def note(text: str) -> None:
    print(f"nightrun: {text}", file=sys.stderr, flush=True)


def _in_order(call: Call, split: Split) -> Iterator[tuple[Part, RunState]]:
    """No transaction stays open while the output is written, which may have to wait for the instance."""
    after = 0

    def next_page(tx: Transaction) -> list[tuple[Part, RunState]]:
        return splits.page(tx, split, after, PAGE)

    while found := read(call, next_page):
        yield from found
        after = found[-1][0].run


def _is_wanted(detail: Detail, run: RunState) -> bool:
    return detail == "always" or (detail == "on-error" and run.status != Status.FINISHED and not run.unneeded)


def _copy_log(call: Call, part: Part, run: RunState) -> None:
    title, took = f"Sub-job {part.variant} (run {run.id})", ""
    if run.started and run.ended:
        began = f"{wall_clock.local(run.started, call.zone):%Y-%m-%d %H:%M:%S}"
        note(f"{title} started at {began} on {run.instance}, with a workload of {part.workload:,.12g}.")
        if _copy(call, run, "log", sys.stderr.buffer) not in (b"", b"\n"):
            print(file=sys.stderr)
        took = f" after {durations.spell(run.ended - run.started)}"
    if run.reason:
        sys.stderr.buffer.write(read(call, lambda tx: output.last(tx, run.id, "dump")))
        note(f"{title} was cancelled ({run.reason}){took}. {run.message or ''}".rstrip())
    else:
        note(f"{title} finished{took}.")


def _copy(call: Call, run: RunState, stream: Literal["log", "spool"], target: BinaryIO) -> bytes:
    """Give the last byte."""
    position, last = 0, b""
    while True:
        part = call.database.repeated(partial(read_output, call, run.id, stream, position=position))
        target.write(part.data)
        position, last = part.position, part.data[-1:] or last
        if part.complete or not part.data:
            return last
