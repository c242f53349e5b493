"""The results of a run's steps, and which of them is the run's."""

from collections.abc import Mapping

from msgspec import Raw
from msgspec.json import Decoder, encode

from nightrun.model.state import RunState, StepRecord

_decode = Decoder(dict[int, Raw]).decode


def of(run: RunState) -> dict[int, Raw]:
    """By the step's index. One that gave none is left out."""
    return _decode(run.step_results) if run.step_results else {}


def note(run: RunState) -> None:
    """The run's result is that of its current step."""
    others = {step: result for step, result in of(run).items() if step != run.step}
    _set(run, others | {run.step: Raw(run.result.encode())} if run.result else others)


def keep(
    run: RunState, old: RunState, records: Mapping[int, StepRecord], places: Mapping[int, int] | None = None
) -> None:
    """For a restart or a retry: take over those of the steps that finished, and the last of them as the run's.

    `places` says where each step stands now, if they may have moved.
    """
    finished = [step for step, record in records.items() if record.started is not None and not record.failed]
    # A job that is its own only step has no other result than the run's.
    known = of(old) if old.steps or not old.result else {0: Raw(old.result.encode())}
    if places is not None:
        known = {places[step]: result for step, result in known.items() if step in places}
    kept = {step: known[step] for step in finished if step in known}
    _set(run, kept)
    if not run.bypassed:
        last = kept.get(max(finished, default=-1))
        run.result = bytes(last).decode() if last else None


def _set(run: RunState, results: dict[int, Raw]) -> None:
    run.step_results = encode(results).decode() if results else None
