"""Skip a run, or pass over its steps, whose `if` is false."""

from nightrun.model.errors import BadInput
from nightrun.model.job import Definition
from nightrun.model.run import Reason
from nightrun.model.state import RunState, StepRecord
from nightrun.model.step import Step
from nightrun.rules import outcome
from nightrun.store.transaction import Transaction


def decide_start(tx: Transaction, run: RunState, definition: Definition) -> None:
    """Before it waits for a window or a lock. Set its `stop`, or take it to the first step that is to run."""
    job = definition.job
    try:
        if why := _why_not(tx, run, definition, job):
            run.stop, run.unneeded, run.message = Reason.SKIPPED, True, why
        elif run.step < len(job.steps):
            step = step_to_run(tx, run, definition, run.step)
            run.step = len(job.steps) if step is None else step
    except BadInput as error:
        run.stop, run.message = Reason.ERROR, str(error)


def step_to_run(tx: Transaction, run: RunState, definition: Definition, step: int | None) -> int | None:
    """From this one on. At a condition that cannot be evaluated, the run stays at that step, and it raises."""
    job = definition.job
    while step is not None and job.steps[step].condition is not None:
        records = outcome.step_records(run)
        try:
            why = _why_not(tx, run, definition, job.steps[step])
        except BadInput:
            outcome.set_step_records(run, records | {step: StepRecord(step, None, tx.now, None, True)})
            run.step = step
            raise
        if why is None:
            break
        records[step] = StepRecord(step, None, None, None, False, skipped=why)
        outcome.set_step_records(run, records)
        step = outcome.next_step(records, job)
    return step


def _why_not(tx: Transaction, run: RunState, definition: Definition, holder: Step) -> str | None:
    if holder.condition is None:
        return None
    from nightrun.readiness.conditions import answer

    try:
        holds, sentence = answer(tx, run, definition, holder)
    except BadInput as error:
        raise BadInput(f"Its condition cannot be evaluated: {error}") from None
    return None if holds else f"Its condition is false: {sentence}."
