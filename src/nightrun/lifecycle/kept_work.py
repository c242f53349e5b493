"""The members and splits that a restart keeps, and whether it may."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.json import decode

from nightrun.model.errors import BadInput, Refused, did_you_mean
from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.rules import chains, restarting
from nightrun.rules.sub_jobs import selection_basis
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, definitions, runs, splits
from nightrun.store.work.splits import Split


def keep_splits(
    tx: Transaction,
    old: RunState,
    now: Definition,
    params: dict[str, Any],
    left_out: Collection[int],
    *,
    force: bool,
) -> list[str]:
    """`left_out` are the steps that are skipped, or are to begin afresh."""
    if now.sub_job_of and params.get(name := now.sub_job_of.split) != decode(old.params)[name]:
        raise Refused(f"Run {old.id} is a sub-job, so its {name!r} cannot change. Restart it without that.")
    splits.drop(tx, old, list(left_out))
    kept = splits.of(tx, old).values()
    for split in kept:
        _refuse_while_repeated(splits.open_repeat(tx, split))
        require_same_selection(tx, split, now, params, force=force)
    return [f"the finished sub-jobs of step {split.step + 1} of {old.job}" for split in kept]


def keep_members_splits(
    tx: Transaction,
    old: RunState,
    chain: Definition,
    params: dict[str, Any],
    skips: Collection[str],
    *,
    force: bool,
) -> list[str]:
    members, kept = chains.member_definitions(chain), []
    for name, run in children.latest_members(tx, old).items():
        if name not in members or name in skips or restarting.is_kept(run):
            continue
        if members[name].job.members:
            kept += keep_members_splits(
                tx, run, members[name], params, restarting.skips_within(name, skips), force=force
            )
        else:
            kept += keep_splits(tx, run, members[name], params, (), force=force)
    return kept


def require_same_selection(
    tx: Transaction, split: Split, now: Definition, params: dict[str, Any], *, force: bool
) -> None:
    (planner,) = runs.load(tx, [split.planner])
    before, names = definitions.get(tx, planner.definition), split.selecting.split()
    old = selection_basis(before, split.step, decode(planner.params), names)
    new = selection_basis(now, split.step, params, names)
    # The stored selections fit only the same step, split by the same parameter.
    fits = (
        old["'split'"] == new.get("'split'")
        and restarting.new_places(before, now).get(split.step) == split.step
    )
    changed = next((what for what in old | new if old.get(what) != new.get(what)), None)
    if (not fits) if force else changed:
        what = changed if changed and new else "the step"
        whole = [planner, *(run for run in runs.ancestors(tx, planner) if run.ended)][-1]
        latest = runs.lineage(tx, whole)[-1].id
        afresh = f"restart {latest} --from-step {split.step + 1}" if whole is planner else f"repeat {latest}"
        forcing = f"\nTo keep the split and its finished sub-jobs: nightrun restart {latest} --force"
        raise Refused(
            f"Step {split.step + 1} of run {planner.id} ({planner.job}) has been split into sub-jobs, but would "
            f"now select something else: {what} has changed. "
            f"Undo that, or preselect again and run all sub-jobs: nightrun {afresh}{forcing * fits}"
        )


def _refuse_while_repeated(repeat: RunState | None) -> None:
    if repeat:
        raise Refused(
            f"'{repeat.job}' is being repeated as run {repeat.id}, which is {repeat.status}, so a restart would do "
            f"that work twice. To wait for it first: nightrun wait {repeat.id}"
        )


def check_skips(chain: Definition, skip: Sequence[str | int]) -> list[str]:
    """Each member's name, as a path from the chain: MEMBER or INNER/MEMBER."""
    known = (
        [member.name.removeprefix(f"{chain.name}/") for member in chains.all_members(chain)] if skip else []
    )
    names = [str(name).removeprefix(f"{chain.name}/") for name in skip]
    for name in names:
        if name not in known:
            advice = did_you_mean(name, known) or f" To list them: nightrun show {chain.name}"
            raise BadInput(f"The chain has no member {name!r}.{advice}")
    return names


def kept_members(
    tx: Transaction, old: RunState, chain: Definition, skips: Collection[str], *, force: bool
) -> list[str]:
    """The members and steps that finished and are not to run again. Refuses if one of them has changed."""
    members, kept = chains.member_definitions(chain), []
    for name, run in children.latest_members(tx, old).items():
        if name not in members:
            continue
        _refuse_while_repeated(None if run.ended else run)
        before, now = definitions.get(tx, run.definition), members[name]
        if run.reason is None and not (force or restarting.same_work(before, now)):
            raise Refused(
                f"Member '{run.job}' has finished as run {run.id}, but has changed since. "
                f"Undo that change, or run the whole chain again: nightrun repeat {chain.name.partition('/')[0]}\n"
                "To keep it as it was done, add --force to this restart."
            )
        if run.reason is None and restarting.is_kept(run):
            kept.append(run.job)
        elif restarting.is_kept(run) or name in skips:
            continue
        elif now.job.members:
            kept += kept_members(tx, run, now, restarting.skips_within(name, skips), force=force)
        else:
            steps = restarting.kept_steps(run, before, now, None, (), force=force)
            kept += [f"step {index + 1} of {run.job}" for index in sorted(steps)]
    return kept
