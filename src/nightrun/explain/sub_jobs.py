"""How far a parallel step is, and how long it still needs, both by weight."""

from typing import NamedTuple

from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.work import splits


class StepProgress(NamedTuple):
    at_once: int
    progress: float
    seconds_left: float | None  # not known before some work is done, nor while no sub-job is active


def step_progress(tx: Transaction, run: RunState) -> StepProgress | None:
    """None unless the run is in a parallel step that has started its sub-jobs."""
    split = splits.of(tx, run).get(run.step) if run.status == Status.ACTIVE else None
    if split is None or (split.run, split.attempt) != (run.id, run.attempt):
        return None
    active = splits.with_status(tx, run, Status.ACTIVE) if run.children else []
    told = [(each.share or 0) * min(each.progress or 0, 1) for each in active]
    progress = (run.progress or 0) + sum(told)
    if not active:
        return StepProgress(split.at_once, progress, None)
    tally = splits.tally(tx, run)
    elapsed = [tx.now - (each.started or tx.now) for each in active]
    done, _, seconds = tally.get(Status.FINISHED, (0, 0, 0))
    done += sum(told)
    seconds += sum(time for time, share in zip(elapsed, told, strict=True) if share)
    if not (done and seconds):
        return StepProgress(split.at_once, progress, None)
    pace = seconds / done
    rests = [
        ((each.share or 0) - share) * pace if share else max((each.share or 0) * pace - time, 0)
        for each, share, time in zip(active, told, elapsed, strict=True)
    ]
    waiting = [tally[status] for status in (Status.RELEASED, Status.READY) if status in tally]
    # Fewer than `at_once` are active when work processes are short.
    evenly = (sum(rests) + pace * sum(shares for shares, _, _ in waiting)) / min(len(active), split.at_once)
    return StepProgress(
        split.at_once, progress, max(evenly, *rests, *(pace * most for _, most, _ in waiting))
    )
