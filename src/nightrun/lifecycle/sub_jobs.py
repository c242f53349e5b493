"""A parallel step's sub-jobs: made from a plan or made again, let through a few at a time, and judged."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.json import decode, encode

from nightrun.lifecycle import children, control, create, events, locks
from nightrun.model.errors import Refused
from nightrun.model.parallel import Parallel, Plan
from nightrun.model.run import Reason, Status
from nightrun.model.state import RunState
from nightrun.model.values import clean_text
from nightrun.model.wildcards import matches
from nightrun.rules.locks import Request, at_once_lock
from nightrun.rules.sub_jobs import sub_job_definition
from nightrun.store.results import output
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs, splits
from nightrun.store.work import locks as lines
from nightrun.store.work.splits import Part, Split

PAGE = 100
_QUOTED = 300


def start(tx: Transaction, parent: RunState, plan: Plan) -> None:
    origin, names = parent.origin or parent.id, " ".join(plan.selecting)
    split = Split(origin, parent.step, parent.id, parent.id, parent.attempt, plan.at_once, names)
    shares = _shares([each.workload for each in plan.sub_jobs])
    wanted = [
        (each.variant, each.selection, share, None) for each, share in zip(plan.sub_jobs, shares, strict=True)
    ]
    new = zip(_launch(tx, parent, split, wanted), plan.sub_jobs, strict=True)
    splits.add_parts(
        tx,
        [
            Part(run.id, parent.id, parent.step, each.variant, float(each.workload), each.documents)
            for run, each in new
        ],
    )


def start_again(tx: Transaction, parent: RunState, split: Split, parallel: Parallel) -> int:
    """Those that did not finish, with the selections that they had. Give their number."""
    workloads, left = [], []
    for place, (part, run) in enumerate(_every(tx, split)):
        workloads.append(part.workload)
        if run.status != Status.FINISHED and not run.unneeded:
            left.append((place, part, decode(run.params)[parallel.split]))
    shares = _shares(workloads)
    wanted = [(part.variant, selection, shares[place], part.run) for place, part, selection in left]
    at_once = split.at_once if split.run == parent.id else parallel.at_once  # a resize outlasts a retry
    _launch(tx, parent, split._replace(run=parent.id, attempt=parent.attempt, at_once=at_once), wanted)
    return len(wanted)


def resize(tx: Transaction, parent: RunState, at_once: int) -> None:
    split = splits.of(tx, parent).get(parent.step)
    if parent.ended is not None or split is None or split.run != parent.id:
        raise Refused(
            f"Run {parent.id} ({parent.job}) is not working through the sub-jobs of a parallel step. "
            f"To see what it is doing: nightrun why {parent.id}"
        )
    splits.save(tx, split._replace(at_once=at_once))
    if at_once < split.at_once:  # those that only wait for a work process have been let through already
        control.set_aside(tx, splits.with_status(tx, parent, Status.READY), Status.RELEASED)
    locks.wake_front(tx, [at_once_lock(parent.id)])


def judge(tx: Transaction, run: RunState, patterns: Sequence[str]) -> None:
    """Fail a sub-job that has finished with one of the `errors` as its last word."""
    if run.result is None:
        what, text = "last log line", "".join(output.last_lines(tx, run.id, ["log"], 1)[0])
    else:
        result = decode(run.result)
        what, text = "result", result if isinstance(result, str) else run.result
    if pattern := next((each for each in patterns if matches(text, each)), None):
        run.reason = Reason.ERROR
        run.message = f"Its {what} matches {pattern!r} of 'errors': {clean_text(text, _QUOTED)}"


def complete(tx: Transaction, parent: RunState, parallel: Parallel) -> None:
    """In the transaction that records the step as finished, so that the event is raised once."""
    splits.drop(tx, parent, [parent.step])
    if parallel.final_event:
        events.raise_event(tx, parallel.final_event)


def _every(tx: Transaction, split: Split) -> Iterator[tuple[Part, RunState]]:
    after = 0
    while found := splits.page(tx, split, after, PAGE):
        yield from found
        after = found[-1][0].run


def _shares(workloads: Sequence[float]) -> list[float]:
    total = sum(workloads)
    return [workload / total if total else 1 / len(workloads) for workload in workloads]


def _launch(
    tx: Transaction, parent: RunState, split: Split, wanted: Sequence[tuple[str, Any, float, int | None]]
) -> list[RunState]:
    """Each is a variant, a selection, a share and an origin. They are born in line, and only its front is woken."""
    copy = definitions.copy_of(sub_job_definition(definitions.get(tx, parent.definition), parent.step))
    assert copy.definition.sub_job_of
    definitions.save(tx, copy)
    splits.save(tx, split)
    params, target, new = decode(parent.params), create.target_by_hand(tx, parent), []
    for variant, selection, share, origin in wanted:
        assert selection, "an empty selection would select everything"
        run = create.child_of(tx, parent, copy)
        run.job, run.target, run.event = f"{parent.job}/{variant}", target or run.target, parent.event
        run.params = encode(params | {copy.definition.sub_job_of.split: selection}).decode()
        run.share, run.origin, run.fell_due, run.locking = share, origin, tx.now, True
        new.append(run)
    new = runs.add_children(tx, parent.id, new)
    children.count_in(parent, [run.id for run in new])
    lock = at_once_lock(parent.id)
    lines.join(tx, [Request(run.id, lock, 1, run.job_class, tx.now) for run in new])
    locks.wake_front(tx, [lock])
    parent.progress = max(1 - sum(run.share or 0 for run in new), 0)
    return new
