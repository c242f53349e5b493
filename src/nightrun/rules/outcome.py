"""What follows from how a step or a run ended."""

from msgspec.json import Decoder, encode

from nightrun.model.job import Job
from nightrun.model.run import FAILURES, Reason
from nightrun.model.start import When
from nightrun.model.state import RunState, StepRecord

_RETRIED = (Reason.ERROR, Reason.TIMEOUT, Reason.LOST)
_decode_steps = Decoder(list[StepRecord]).decode


def step_records(run: RunState) -> dict[int, StepRecord]:
    return {record.step: record for record in _decode_steps(run.steps)} if run.steps else {}


def set_step_records(run: RunState, records: dict[int, StepRecord]) -> None:
    run.steps = encode([records[step] for step in sorted(records)]).decode() if records else None


def next_step(records: dict[int, StepRecord], job: Job) -> int | None:
    """The first step that has neither finished nor been skipped."""
    steps = range(len(job.all_steps))
    return next((step for step in steps if step not in records or records[step].failed), None)


def is_retried(run: RunState, job: Job) -> bool:
    if run.stop == Reason.KILLED or run.no_retry or not job.retry:
        return False
    return run.reason in _RETRIED and run.attempt <= job.retry.times


def past_timeout(job: Job) -> str:
    return f"It ran past its timeout of {job.timeout}."


def is_settled(predecessor: RunState, needs: When) -> bool:
    return predecessor.ended is not None or (needs == "started" and predecessor.started is not None)


def doom(predecessor: RunState, needs: When) -> Reason | None:
    """Why a successor can never start, now that its predecessor is settled. None if its need is met."""
    if needs == "ended" or (needs == "started" and predecessor.started is not None):
        return None
    if needs == "failed":
        return None if predecessor.reason in FAILURES else Reason.SKIPPED
    if predecessor.reason is None:
        return None
    return Reason.SKIPPED if predecessor.reason == Reason.SKIPPED else Reason.PREDECESSOR
