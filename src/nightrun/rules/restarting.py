"""Which steps a restart keeps, and whether it may."""

from collections.abc import Collection, Sequence

from msgspec import structs

from nightrun.model.errors import BadInput, Refused, did_you_mean
from nightrun.model.job import Definition, Job
from nightrun.model.run import Reason, Status
from nightrun.model.start import When
from nightrun.model.state import RunState, StepRecord
from nightrun.rules import outcome
from nightrun.rules.chains import member_definitions
from nightrun.rules.resolving import define, used_by, variant_of
from nightrun.rules.templates.inspecting import used_names


def kept_steps(
    old: RunState,
    before: Definition,
    now: Definition,
    from_step: int | None,
    skip: Sequence[str | int],
    *,
    force: bool = False,
) -> dict[int, StepRecord]:
    """A record for each step that is not to run: it finished, or it is skipped."""
    done = {index: record for index, record in outcome.step_records(old).items() if not record.failed}
    if old.status == Status.FINISHED and not before.job.steps:
        done = {0: StepRecord(0, old.started, old.ended, old.return_code, False)}
    if force:
        places = new_places(before, now)
        done = {
            places[index]: structs.replace(done[index], step=places[index])
            for index in done
            if index in places
        }
    skipped = {_index(now.job, step) for step in skip}
    if from_step is not None:
        first = _index(now.job, from_step)
        done = {index: record for index, record in done.items() if index < first}
        skipped.update(range(first))
    for index in () if force else sorted(done):
        if _meaning(before, index) != _meaning(now, index):
            raise Refused(
                f"Step {index + 1} ({before.job.all_steps[index].label}) of run {old.id} is done, but has changed "
                f"since. To run it again too: nightrun restart {old.id} --from-step {index + 1}\n"
                f"To keep it as it was done: nightrun restart {old.id} --force"
            )
    return {index: StepRecord(index, None, None, None, False) for index in skipped} | done


def new_places(before: Definition, now: Definition) -> dict[int, int]:
    """Where each step stands now: under its name, else unchanged, else at its old place if that is left."""
    old, new = before.job.all_steps, now.job.all_steps
    named = {step.name: index for index, step in enumerate(new) if step.name}
    places = {index: named[step.name] for index, step in enumerate(old) if step.name in named}
    free = [index for index in range(len(new)) if index not in places.values()]
    for index, step in enumerate(old):
        same = [] if index in places else [each for each in free if new[each] == step]
        if same:
            places[index] = index if index in same else same[0]
            free.remove(places[index])
    return places | {index: index for index in free if index < len(old) and index not in places}


def was_passed_over(member: RunState) -> bool:
    """By `restart --skip`. One whose predecessor was withdrawn may be skipped too, but never fell due."""
    return member.reason == Reason.SKIPPED and member.fell_due is not None and not member.unneeded


def is_waived(predecessor: RunState, needs: When) -> bool:
    """Those after a member that is passed over go on as if it had finished, so its handlers do not run."""
    return needs != "failed" and was_passed_over(predecessor)


def is_kept(member: RunState) -> bool:
    return member.status == Status.FINISHED or was_passed_over(member)


def skips_of(chain: RunState) -> set[str]:
    return set(chain.skips.split("\n") if chain.skips else ())


def skips_within(member: str, skips: Collection[str]) -> list[str]:
    return sorted(skip.partition("/")[2] for skip in skips if skip.startswith(f"{member}/"))


def same_work(before: Definition, now: Definition) -> bool:
    """Whether a member still does what it did. When it starts, and what the chain hands down, may change."""
    if before.job.members or now.job.members:
        old, new = member_definitions(before), member_definitions(now)
        return old.keys() == new.keys() and all(same_work(old[name], new[name]) for name in old)
    steps = range(max(len(before.job.steps), len(now.job.steps)))
    return all(_meaning(before, index) == _meaning(now, index) for index in steps)


def _index(job: Job, step: str | int) -> int:
    names = {each.name: index for index, each in enumerate(job.all_steps) if each.name}
    if isinstance(step, str) and step in names:
        return names[step]
    if str(step) in [str(number) for number in range(1, len(job.all_steps) + 1)]:
        return int(step) - 1
    advice = did_you_mean(str(step), names) or f" Its steps are 1 to {len(job.all_steps)}."
    raise BadInput(f"The job has no step {step!r}.{advice}")


def _meaning(definition: Definition, index: int) -> object:
    """All that says what a step does. What the job hands down may change, unless the step names it."""
    if index >= len(definition.job.steps):
        return None
    step = definition.job.steps[index]
    read = used_names("params", [step.params, step.env, step.args, step.run, variant_of(definition, step)])
    params = {
        name: value
        for name, value in definition.job.params.items()
        if name in read or f"NIGHTRUN_PARAM_{name.upper()}" in (step.shell or "")
    }
    job = Job(params=params, steps=[step])
    return define("", job, used_by(definition), definition.zone, saved=True)
