"""What an active run is doing, and what will end it."""

from collections.abc import Iterator

from msgspec.json import decode

from nightrun.explain.advice import advice
from nightrun.explain.facts import Facts
from nightrun.explain.sentences import LISTED, listed, named, one_line, since, when
from nightrun.explain.sub_jobs import step_progress
from nightrun.explain.why import engines, ready, trees
from nightrun.model.blocker import Cause, Finding
from nightrun.model.engine import EngineStep
from nightrun.model.messages import Pulse
from nightrun.model.run import STOPS, Reason
from nightrun.model.sizes import spell_size
from nightrun.model.state import IN_PROCESS, RunState
from nightrun.model.text import counted
from nightrun.rules.engines import awaited_engine
from nightrun.rules.leases import allowed_silence
from nightrun.store.work import children
from nightrun.timing.durations import spell

_QUIET_SECONDS = 30  # before that, a step's share of the CPU says little
_QUIET_SHARE = 0.02


def findings(facts: Facts, run: RunState) -> Iterator[Finding]:
    there = facts.engine_step(run)
    is_followed = any(instance.name == run.instance for instance in facts.alive)
    if run.queue != IN_PROCESS:
        yield from _without_process(facts, run)
    elif there and there.instance is None and not is_followed:
        yield engines.unfollowed(run, there)
    elif facts.has_died(run.instance):
        yield Finding(
            cause=Cause.INSTANCE_DIED,
            subject=run.instance,
            sentence=f"Its instance '{run.instance}' has died, so nothing works on it. "
            "The next instance to notice takes it as lost.",
            details=_last_output(facts, run),
            advice=[advice("To end it now and free its locks", "kill", run=run.id)],
        )
        return
    elif not is_followed:
        yield _out_of_touch(facts, run)
        return
    else:
        yield from engines.waiting(there) if there else ()
        yield _running(facts, run, there)
    if run.stop in STOPS:
        gone = f"the engine '{there.engine}' has ended its step" if there else "its processes are gone"
        sentence = f"It is being stopped, and ends once {gone}. {one_line(run.message or '')}"
        if run.queue == IN_PROCESS and is_followed and not facts.answers(run.instance):
            sentence += (
                f" Its instance '{run.instance}', or the keeper of its work processes, does not answer."
            )
        yield Finding(cause=Cause.STOPPING, subject=run.stop, sentence=sentence)
    elif facts.definition(run).tree:
        yield from filter(None, [trees.active(facts, run)])
    elif run.expires:
        sentence = f"Its timeout of {facts.definition(run).job.timeout} is up at {when(facts, run.expires)}."
        yield Finding(cause=Cause.TIMEOUT, until=facts.moment(run.expires), sentence=sentence)


def _out_of_touch(facts: Facts, run: RunState) -> Finding:
    instance = next(each for each in facts.instances if each.name == run.instance)
    return Finding(
        cause=Cause.INSTANCE_DIED,
        subject=run.instance,
        sentence=f"Its instance '{run.instance}' is out of touch since {when(facts, instance.renewed)}. The run may "
        "still be at work, and keeps its locks. Any other instance takes it as lost once it has watched that for "
        f"{spell(round(allowed_silence(instance, run.started)))}.",
        details=_last_output(facts, run),
        advice=[
            advice(
                "If you know that the machine is off",
                "drain",
                instance=instance.name,
                dead=True,
                reason="off",
            )
        ],
    )


def _without_process(facts: Facts, run: RunState) -> Iterator[Finding]:
    one, many = ("member", "members") if facts.definition(run).job.members else ("child", "children")
    if ahead := step_progress(facts.tx, run):
        one, many = "sub-job", "sub-jobs"
    finding = Finding(cause=Cause.CHILDREN, sentence=f"Its {many} have ended.")
    if run.queue is not None:
        engine = awaited_engine(facts.definition(run).job, run.step)
        needed = f"the engine '{engine}'" if engine else "a work process"
        ended = f"{finding.sentence} " if run.first_child else ""  # or else its last step ran elsewhere
        finding.sentence = f"{ended}Step {run.step + 1} waits for {needed}."
    elif run.children:
        some = listed(facts, children.first_open(facts.tx, run, LISTED + 1))
        finding.sentence = f"It waits for {counted(run.children, one, many)}: {some}."
        if ahead:
            left = "" if ahead.seconds_left is None else f" About {spell(ahead.seconds_left)} left."
            finding.details.append(
                f"Progress: {ahead.progress:.0%} of the workload, {ahead.at_once:,} at once.{left}"
            )
        if run.stop in (Reason.ERROR, Reason.LOST):
            finding.details.append(f"Its own step has failed: {one_line(run.message or run.stop)}")
        elif not run.stop and (failed := children.failed(facts.tx, run.id, run.first_child or 0)):
            finding.details.append(f"It will fail, because run {named(failed[0])} has.")
            finding.advise(advice("To restart that now", "restart", run=failed[0].id))
    yield finding
    if run.queue is not None or not run.children:
        stops = list(ready.stops(facts, run))
        yield from stops if stops or run.queue is None else ready.findings(facts, run)


def _running(facts: Facts, run: RunState, there: EngineStep | None) -> Finding:
    steps = facts.definition(run).job.all_steps
    label = one_line(steps[run.step].label)
    step = f"Step {run.step + 1} of {len(steps)} ({label})" if len(steps) > 1 else f"Its step ({label})"
    attempt = f", in attempt {run.attempt}" if run.attempt > 1 else ""
    details = list(_vitals(facts, run))
    if (usual := facts.usual_duration(run)) is not None:
        details.append(f"Its job usually takes {spell(usual)}.")
    elapsed = since(facts, run.step_started)
    where = f"has run for {elapsed} on {run.instance}, work process {run.process}"
    if there:
        where = f"has been on the engine '{there.engine}' for {elapsed}, as {there.name}"
        where += f", watched by instance '{run.instance}'"
    return Finding(
        cause=Cause.RUNNING,
        subject=run.instance,
        sentence=f"{step} {where}{attempt}.",
        details=details + _last_output(facts, run),
        advice=[] if run.stop else [advice("To end it, if that is safe", "kill", run=run.id)],
    )


def _vitals(facts: Facts, run: RunState) -> Iterator[str]:
    pulse = decode(run.pulse, type=Pulse) if run.pulse else Pulse(run.id)
    if pulse.progress is not None:
        yield f"Progress: {pulse.progress:.0%}" + (f" ({one_line(pulse.text)})." if pulse.text else ".")
    if pulse.cpu_seconds is not None and pulse.memory is not None:
        elapsed = facts.now - (run.step_started or facts.now)
        yield f"It has used {spell(pulse.cpu_seconds)} of CPU and holds {spell_size(pulse.memory)} of memory."
        if elapsed >= _QUIET_SECONDS and pulse.cpu_seconds < elapsed * _QUIET_SHARE:
            yield "That is little CPU: it mostly waits, as for a database, a disk or another system."


def _last_output(facts: Facts, run: RunState) -> list[str]:
    return [
        f"Last line of its {stream}: {one_line(line)}"
        for stream, lines in zip(("log", "spool"), facts.tails(run, 1, "log", "spool"), strict=True)
        for line in lines
    ] or ["It has written no output."]
