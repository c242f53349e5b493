"""Why a run waits for an engine, and how its step stands there."""

from collections.abc import Iterator, Sequence
from math import inf

from nightrun.explain.advice import shell_advice
from nightrun.explain.facts import Facts
from nightrun.explain.sentences import LISTED, listed, one_line, place_in_line
from nightrun.model.blocker import Cause, Finding
from nightrun.model.engine import EngineStep, queue_name
from nightrun.model.state import InstanceRecord, RunState
from nightrun.model.text import counted
from nightrun.rules import capacity
from nightrun.rules.engines import offers_of
from nightrun.store.work import engine_steps, queue

_COUNTED = 1000
_CAUSE_LENGTH = 1000  # it may name several addresses before the way out


def not_offered(engine: str, takers: Sequence[InstanceRecord]) -> Finding:
    return Finding(
        cause=Cause.NO_ENGINE,
        subject=engine,
        sentence=f"No instance that could take it has the engine '{engine}'.",
        details=[
            f"Add [engines.{engine}] to the nightrun.toml of "
            f"{' or '.join(each.name for each in takers)}, and reload that instance."
        ],
    )


def full(facts: Facts, run: RunState, engine: str, takers: Sequence[InstanceRecord]) -> Iterator[Finding]:
    """Nothing, if one of these instances has room for the run on the engine."""
    found = []
    for instance in takers:
        at_once = offers_of(instance)[engine].at_once
        busy = engine_steps.counts(facts.tx, instance.name).get(engine, 0)
        queues = [queue_name(target, engine) for target in instance.targets]
        waiting = queue.first(facts.tx, queues, inf, _COUNTED + at_once)
        ahead = sum(capacity.start_order(each) < capacity.start_order(run) for each in waiting)
        if busy + ahead < at_once:
            return
        found.append((at_once, busy, ahead))
    at_once, busy, ahead = max(found)
    details = [place_in_line(ahead, _COUNTED)]
    if there := sorted(facts.on_engine(engine), key=lambda each: (each.step_started, each.id)):
        details.append(f"Longest there: {listed(facts, there[: LISTED + 1])}.")
    yield Finding(
        cause=Cause.ENGINE_FULL,
        subject=engine,
        sentence=f"The engine '{engine}' takes {counted(at_once, 'step', 'steps')} at once, and has {busy:,}.",
        details=[*details, f"To start it sooner, raise at_once under [engines.{engine}], and reload."],
    )


def waiting(step: EngineStep) -> Iterator[Finding]:
    if step.waiting:
        sentence = f"The engine '{step.engine}' says: {one_line(step.waiting, _CAUSE_LENGTH)}"
        yield Finding(cause=Cause.ENGINE_WAITS, subject=step.engine, sentence=sentence)


def unfollowed(run: RunState, step: EngineStep) -> Finding:
    """For a step that outlives its instance."""
    return Finding(
        cause=Cause.INSTANCE_DIED,
        subject=run.instance,
        sentence=f"Its instance '{run.instance}' is gone. The step is left to the engine '{step.engine}', "
        f"as {step.name}, until an instance that has that engine finds it again.",
        advice=[shell_advice("If no such instance is running", "serve")],
    )
