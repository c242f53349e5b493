"""Operation modes begin: by the timetable, or by hand."""

from collections.abc import Collection

from nightrun.lifecycle import events
from nightrun.model.event import MODE_SWITCH, awaited
from nightrun.model.mode import Switch
from nightrun.model.state import ANYWHERE
from nightrun.rules.modes import ModePlan
from nightrun.store.administration import audit, system
from nightrun.store.applied import modes
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events as history
from nightrun.timing import wall_clock


def follow_timetable(tx: Transaction, plan: ModePlan) -> None:
    """Whichever instance comes first raises the events; the others find nothing left."""
    begun = plan.begun(tx.now)
    for name in begun:
        audit.add(tx, "mode switch", f"mode {name}", "timetable")
    _begin(tx, plan, begun)


def switch_by_hand(tx: Transaction, plan: ModePlan, name: str | None) -> None:
    """Put a mode in force until the timetable's next switch or, without a name, go back to the timetable."""
    settled = plan.current(tx.now).keys() - plan.begun(tx.now)
    kept = []
    if name and (target := plan.target_of(name)) != ANYWHERE:
        kept = [each for each in plan.switches.by_hand if plan.target_of(each.mode) != target]
    plan.switches.by_hand = [*kept, Switch(tx.now, name, by_hand=True)] if name else []
    audit.add(tx, "mode switch", f"mode {name}" if name else "mode by the timetable", about="mode")
    _begin(tx, plan, [each for each in plan.current(tx.now) if each not in settled])


def before_change(tx: Transaction, plan: ModePlan, removed: Collection[str]) -> None:
    """Modes are about to be applied. Only what began by the old timetable counts as having begun."""
    switches = plan.switches
    switches.owed = plan.begun(tx.now)
    switches.seen = max(switches.seen, tx.now)
    # A switch by hand that has run out must not come back with the new timetable.
    current = plan.current(tx.now).values()
    switches.by_hand = [each for each in switches.by_hand if each in current and each.mode not in removed]
    modes.save(tx, switches)


def after_change(tx: Transaction, old: ModePlan, new: ModePlan) -> None:
    """A beginning that has moved across the present raises its event once, as a job's time would."""
    switches, done = new.switches, []
    for was, moved in old.counterparts(new, tx.now):
        if was in old.switches.done or (was != moved and was.at <= tx.now and _was_raised(tx, was)):
            done.append(moved)
        elif moved.at <= tx.now < was.at:
            switches.owed.append(moved.mode)
    switches.done = done
    if new.modes:
        modes.save(tx, switches)


def move_to_zone(tx: Transaction, zone: str) -> None:
    if (state := system.read(tx)).timezone == zone:
        return
    old = modes.plan(tx, wall_clock.zone(state.timezone))
    state.timezone = zone
    system.save(tx, state)
    if old.modes:
        before_change(tx, old, ())
        after_change(tx, old, modes.plan(tx, wall_clock.zone(zone)))


def _was_raised(tx: Transaction, switch: Switch) -> bool:
    last = history.matching(tx, history.Search(awaited(MODE_SWITCH, switch.mode), newest_first=True))
    return bool(last and last[0].time >= switch.at)


def _begin(tx: Transaction, plan: ModePlan, names: Collection[str]) -> None:
    for name in names:
        events.raise_event(tx, MODE_SWITCH, name)
    plan.switches.seen, plan.switches.owed = max(plan.switches.seen, tx.now), []
    modes.save(tx, plan.switches)
