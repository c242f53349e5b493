"""Why no work process takes a run: a pause, the instances, the scheduler's interval, or other runs."""

from collections.abc import Iterator
from math import inf

from msgspec import structs

from nightrun.explain.advice import advice, shell_advice
from nightrun.explain.facts import Facts
from nightrun.explain.sentences import by_whom, described, place_in_line, when
from nightrun.explain.why import engines, modes
from nightrun.model import limits
from nightrun.model.blocker import Cause, Finding
from nightrun.model.state import ANYWHERE, GROUP, InstanceRecord, RunState
from nightrun.rules import capacity
from nightrun.rules.engines import awaited_engine, offers_of
from nightrun.store.work import queue
from nightrun.timing.durations import spell

_COUNTED = 1000
_FEW_PROCESSES = 4


def stops(facts: Facts, run: RunState) -> Iterator[Finding]:
    """What would keep the run from starting however long it waited."""
    if facts.system.paused:
        yield Finding(
            cause=Cause.PAUSED,
            sentence=f"All starts were paused{by_whom(facts, 'pause', 'system')}",
            advice=[advice("To go on", "resume")],
        )
    takers, engine = _takers(facts, run), awaited_engine(facts.definition(run).job, run.step)
    if not takers and engine and (others := _serving(facts, run)):
        yield engines.not_offered(engine, others)
    elif not takers:
        yield from _no_instance(facts, run)
    elif all(instance.scheduler_interval == 0 for instance in takers):
        yield from (_interval(facts, instance) for instance in takers)


def findings(facts: Facts, run: RunState) -> Iterator[Finding]:
    """Nothing, if the instances' next claims include the run."""
    if run.queue is None:
        run = structs.replace(run, queued=facts.now)
    if engine := awaited_engine(facts.definition(run).job, run.step):
        takers = _takers(facts, run)
        passed = [
            each
            for each in takers
            if (run.queued or 0) <= capacity.last_pass(each.scheduler_interval, facts.now)
        ]
        yield from (
            engines.full(facts, run, engine, passed)
            if passed
            else (_interval(facts, each) for each in takers)
        )
        return
    claimed: set[int] = set()
    in_the_way = []
    for instance in facts.takers:
        ready_by = capacity.last_pass(instance.scheduler_interval, facts.now)
        heads = queue.first(facts.tx, instance.targets, inf, _COUNTED + instance.work_processes)
        others = [each for each in heads if each.id != run.id and each.id not in claimed]
        own = [run] if run.target in instance.targets else []
        waiting = [each for each in others + own if (each.queued or 0) <= ready_by]
        idle = instance.work_processes - len(facts.at_work(instance))
        claimed.update(each.id for each in capacity.admitted(waiting, idle, instance.reserved_for_a))
        if run.id in claimed:
            return
        if own:
            in_the_way.append((instance, others, (run.queued or 0) > ready_by))
    for instance, others, too_new in in_the_way:
        if too_new:
            yield _interval(facts, instance)
        yield from _no_process(facts, run, instance, others)


def _takers(facts: Facts, run: RunState) -> list[InstanceRecord]:
    engine = awaited_engine(facts.definition(run).job, run.step)
    return [each for each in _serving(facts, run) if not engine or engine in offers_of(each)]


def _serving(facts: Facts, run: RunState) -> list[InstanceRecord]:
    return [instance for instance in facts.takers if run.target in instance.targets]


def _no_instance(facts: Facts, run: RunState) -> Iterator[Finding]:
    known = [instance for instance in facts.instances if run.target in instance.targets]
    for instance in known:
        name = instance.name
        groups = "".join(f" --group={group}" for group in instance.groups.split())
        remedy = shell_advice(f"To start it again, on {instance.host}", f"serve{groups} --name", name)
        if instance not in facts.alive:
            state = "has died"
        elif instance.stopping:
            state, remedy.purpose = (
                "is stopping and takes no new runs",
                f"Once it has stopped, on {instance.host}",
            )
        else:
            state, remedy = (
                "is drained",
                advice("To let it take runs again", "drain", instance=name, undo=True),
            )
        sentence = f"Instance '{name}' {state}."
        yield Finding(cause=Cause.NO_INSTANCE, subject=name, sentence=sentence, advice=[remedy])
    if known:
        return
    finding = Finding(cause=Cause.NO_INSTANCE, sentence="No instance is running.")
    if run.target == ANYWHERE:
        finding.advise(shell_advice("To start one", "serve"))
    elif run.target.startswith(GROUP):
        group = run.target.removeprefix(GROUP)
        finding.subject, finding.sentence = (
            run.target,
            f"No instance of its target group '{group}' is running.",
        )
        # The default name may be taken.
        name = f" --name={group}-{len(facts.instances) + 1}" if facts.instances else ""
        finding.advise(shell_advice("To start one", f"serve{name} --group", group))
    else:
        finding.subject, finding.sentence = (
            run.target,
            f"Its target, instance '{run.target}', is not running.",
        )
        finding.advise(shell_advice("To start it", "serve --name", run.target))
    if facts.alive:
        finding.details.append(f"Running: {', '.join(instance.name for instance in facts.alive)}.")
    yield finding


def _interval(facts: Facts, instance: InstanceRecord) -> Finding:
    interval = instance.scheduler_interval
    finding = Finding(
        cause=Cause.INTERVAL,
        subject=instance.name,
        sentence=f"scheduler_interval (rdisp/btctime) is 0 on {instance.name}, which stops all starts.",
        # `config unset` would not beat a value in nightrun.toml.
        advice=[advice("To start runs within a second", "config_set", key="scheduler_interval", value="1s")],
    )
    if interval:
        next_pass = capacity.last_pass(interval, facts.now) + interval
        finding.until = facts.moment(next_pass)
        finding.sentence = (
            f"scheduler_interval (rdisp/btctime) is {spell(interval)} on {instance.name}. "
            f"Its next pass is at {when(facts, next_pass)}."
        )
        if interval <= 1:
            finding.advise()
    return finding


def _no_process(
    facts: Facts, run: RunState, instance: InstanceRecord, others: list[RunState]
) -> Iterator[Finding]:
    ahead = sum(capacity.start_order(each) < capacity.start_order(run) for each in others)
    busy, size = facts.at_work(instance), instance.work_processes
    idle, reserved = size - len(busy), 0 if run.job_class == "A" else instance.reserved_for_a
    lacking = ahead + 1 + reserved - idle
    if lacking <= 0:
        return
    sentence = f"{len(busy)} of {size} work processes on {instance.name} are busy"
    in_mode = modes.set_by(facts, instance, "work_processes")
    finding = Finding(cause=Cause.BUSY, subject=instance.name, sentence=f"{sentence}{in_mode}.")
    if idle <= 0:
        finding.sentence = f"All {len(busy)} work processes on {instance.name} are busy{in_mode}."
    elif idle <= reserved:
        finding.cause = Cause.RESERVED
        finding.sentence = (
            f"{sentence}; the idle {'one is' if idle == 1 else 'ones are'} reserved for class A"
            f"{modes.set_by(facts, instance, 'reserved_for_a')}."
        )
    line = place_in_line(ahead, _COUNTED)
    if busy:
        line += f" Longest running: {described(facts, min(busy, key=lambda each: (each.started, each.id)))}."
    finding.details.append(line)
    # `config set` holds for every instance, so it must shrink none. A long queue is no reason for a huge pool.
    wanted = max(
        size + min(lacking, max(size, _FEW_PROCESSES)), *(each.work_processes for each in facts.alive)
    )
    if in_mode:
        modes.advise_larger(facts, instance, finding)
    elif (wanted := min(wanted, limits.WORK_PROCESSES)) > size:
        finding.advise(advice("To start it sooner", "config_set", key="work_processes", value=wanted))
    yield finding
