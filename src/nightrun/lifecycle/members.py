"""Start a chain: make a run for each member that has not finished yet."""

from nightrun.lifecycle import create, edges
from nightrun.lifecycle.children import count_in
from nightrun.lifecycle.restart import keep
from nightrun.model.errors import Refused
from nightrun.model.job import Definition
from nightrun.model.run import Reason, Status
from nightrun.model.state import RunState
from nightrun.rules import chains, restarting, series, times
from nightrun.store.reports import history
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, definitions, runs
from nightrun.store.work.definitions import Copy


def start_members(tx: Transaction, chain: RunState, definition: Definition) -> list[RunState]:
    """Give those that are to run."""
    earlier, skips = children.latest_members(tx, chain), restarting.skips_of(chain)
    members, target = chains.member_definitions(definition), create.target_by_hand(tx, chain)
    known = {name: old for name, old in earlier.items() if restarting.is_kept(old)}
    new: list[RunState] = []
    waiting: list[tuple[RunState, list[edges.Need]]] = []
    for name in chains.in_order(definition.job):
        if name in known:
            continue
        copy = definitions.copy_of(members[name])
        definitions.save(tx, copy)
        run = known[name] = _member(tx, chain, copy, earlier.get(name))
        run.target = target or run.target
        new.append(run)
        if name in skips:
            _pass_over(tx, run)
            continue
        if copy.definition.job.members:
            run.skips = "\n".join(restarting.skips_within(name, skips)) or None
        written = [(known[after.job], after.when) for after in definition.job.members[name].predecessors]
        needs = [need for need in written if not restarting.is_waived(*need)]
        run.share = 1 / len(members)
        create.prepare(tx, run, needs)
        waiting.append((run, needs))
    runs.add_children(tx, chain.id, new)
    count_in(chain, [run.id for run, _ in waiting])
    edges.link(tx, [(run.id, needs) for run, needs in waiting])
    chain.progress = 1 - len(waiting) / len(members)
    chain.wake_at = chain.wake_at if waiting else tx.now
    return runs.load(tx, [run.id for run, _ in waiting])


def _member(tx: Transaction, chain: RunState, copy: Copy, old: RunState | None) -> RunState:
    member = copy.definition
    run = create.child_of(tx, chain, copy)
    run.params, run.event, run.forced = chain.params, chain.event, chain.forced
    by_hand = bool(chain.origin or chain.by_hand)
    run.by_hand, run.any_time = by_hand, chain.any_time
    _set_condition(tx, run, member, old)
    if old:
        run.origin, run.repeats = old.origin or old.id, old.repeats
        if old.bypassed:  # it was cancelled before it could be bypassed
            run.bypassed, run.result = True, old.result
        try:
            before = definitions.get(tx, old.definition)
            kept = restarting.kept_steps(old, before, member, None, (), force=run.forced)
        except Refused:  # a restart has checked this; here, `retry` meets a member that was restarted by hand
            kept = {}
        keep(tx, run, old, member, kept)
    times.set_limits(run, member, max(run.not_before or 0, tx.now), by_hand=by_hand)
    return run


def _set_condition(tx: Transaction, run: RunState, member: Definition, old: RunState | None) -> None:
    assert run.due is not None
    if old is None or old.fell_due is None:
        run.not_before = times.member_time(member, run.due)
    if old is None or old.awaits:
        run.awaits = series.awaits(member.job.start)
    if old:
        run.event, run.event_cursor = old.event, old.event_cursor
    elif run.awaits and (last := history.page(tx, history.Filter(run.job, exact=True), 1)):
        run.event_cursor = last[0].event_cursor  # so that one raise releases one night's run


def _pass_over(tx: Transaction, run: RunState) -> None:
    run.status, run.reason, run.message = Status.CANCELLED, Reason.SKIPPED, "The restart was told to skip it."
    run.fell_due = run.ended = tx.now
    run.not_before = run.awaits = run.deadline = None
