"""What follows from how a step or a run ended."""

from msgspec.json import Decoder, encode

from nightrun.model.event import Event
from nightrun.model.job import Job
from nightrun.model.run import FAILURES, Reason
from nightrun.model.start import VERBS, When
from nightrun.model.state import RunState, StepRecord
from nightrun.model.step import Retry
from nightrun.timing import durations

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
    return run.reason in _RETRIED and allows(job.retry, run.attempt, run.return_code)


def allows(retry: Retry, failures: int, return_code: int | None) -> bool:
    return failures <= retry.times and (retry.codes is None or return_code in retry.codes)


def retry_delay(retry: Retry, failures: int) -> float:
    delay = durations.seconds(retry.delay)
    longest = durations.seconds(retry.max_delay) if retry.max_delay else max(delay, durations.DAY)
    for _ in range(failures - 1):  # a power could overflow
        delay = min(delay * retry.backoff, longest)
    return delay


def past_timeout(job: Job) -> str:
    return f"It ran past its timeout of {job.timeout}."


def is_settled(predecessor: RunState, needs: When) -> bool:
    return predecessor.ended is not None or (needs == "started" and predecessor.started is not None)


def cancel_reason(predecessor: RunState, needs: When) -> Reason | None:
    """Why a successor can never start, now that its predecessor is settled. None if its need is met."""
    if needs == "ended" or (needs == "started" and predecessor.started is not None):
        return None
    if needs == "failed":
        return None if predecessor.reason in FAILURES else Reason.SKIPPED
    if predecessor.reason is None or (needs == "not_failed" and predecessor.unneeded):
        return None
    return Reason.SKIPPED if predecessor.reason == Reason.SKIPPED else Reason.PREDECESSOR


def is_by_condition(predecessor: RunState) -> bool:
    """Whether a run that is skipped for how this one ended is on a branch that was not needed."""
    return predecessor.reason is None or bool(predecessor.unneeded)


def follower_ending(event: Event, needs: When) -> tuple[Reason, str] | None:
    """Why the run that this start or end sets going is cancelled, if it is."""
    if event.outcome == "failed" and needs in ("finished", "not_failed"):
        return Reason.PREDECESSOR, needed(event.run, event.param, needs)
    is_passed_on = event.outcome == "skipped" and needs in ("finished", "started")
    if is_passed_on or (needs == "failed" and event.outcome != "failed"):
        return Reason.SKIPPED, needed(event.run, event.param, needs)
    return None


def needed(run: int | None, job: str | None, needs: When) -> str:
    return f"It needed run {run} ({job}) to {VERBS[needs]}."
