"""Operation modes: the timetable, and switches by hand."""

from zoneinfo import ZoneInfo

from nightrun.lifecycle.modes import switch_by_hand
from nightrun.model.errors import NotFound, did_you_mean
from nightrun.model.mode import ModeInForce, Modes, ModeSummary
from nightrun.model.state import ANYWHERE
from nightrun.operations import views
from nightrun.operations.call import Call
from nightrun.operations.operation import operation
from nightrun.rules.modes import ModePlan
from nightrun.store.applied import modes as stored
from nightrun.timing.timetable import dates_of, weekdays_of
from nightrun.timing.wall_clock import local


@operation("viewer", patterns="no job")
def modes(call: Call) -> Modes:
    """The operation modes with their timetable, and what is in force until when.

    Example:
        nightrun mode
    """
    zone = call.zone
    with call.read() as tx:
        return _view(stored.plan(tx, zone), tx.now, zone)


@operation("operator")
def switch_mode(call: Call, name: str, *, reason: str | None = None) -> Modes:
    """Put an operation mode in force until the timetable's next switch. No run is interrupted.

    Parameters:
        name: The mode's name.
        reason: Why, for the audit trail.

    Example:
        nightrun mode night
    """
    zone = call.zone
    with call.write(reason) as tx:
        plan = stored.plan(tx, zone)
        if name not in plan.modes:
            advice = did_you_mean(name, plan.modes) or " To list modes: nightrun mode"
            raise NotFound(f"There is no mode {name[:60]!r}.{advice}")
        switch_by_hand(tx, plan, name)
        return _view(plan, tx.now, zone)


@operation("operator")
def follow_timetable(call: Call, *, reason: str | None = None) -> Modes:
    """End the switches that were made by hand, so that the timetable's modes are in force again.

    Parameters:
        reason: Why, for the audit trail.

    Example:
        nightrun mode --timetable
    """
    zone = call.zone
    with call.write(reason) as tx:
        plan = stored.plan(tx, zone)
        if any(switch.by_hand for switch in plan.current(tx.now).values()):
            switch_by_hand(tx, plan, None)
        return _view(plan, tx.now, zone)


def in_force(plan: ModePlan, now: float, zone: ZoneInfo) -> list[ModeInForce]:
    """For all instances first, then for each target that has modes of its own."""
    found = []
    for target in plan.targets:
        if switch := plan.in_force([target], now):
            coming = plan.next_switch([target], now)
            entry = ModeInForce(
                target=None if target == ANYWHERE else target,
                mode=switch.mode,
                since=local(switch.at, zone),
                by_hand=switch.by_hand,
                until=local(coming.at, zone) if coming else None,
                next_mode=coming.mode if coming else None,
            )
            found.append(entry)
    return found


def _view(plan: ModePlan, now: float, zone: ZoneInfo) -> Modes:
    summaries = [
        ModeSummary(
            name=name,
            from_=mode.times,
            weekdays=weekdays_of(mode),
            dates=dates_of(mode),
            target=mode.target,
            work_processes=mode.work_processes,
            reserved_for_a=mode.reserved_for_a,
            next_start=views.moment(next(plan.beginnings(name, now), None), zone),
            description=mode.description,
        )
        for name, mode in plan.modes.items()
    ]
    return Modes(in_force=in_force(plan, now, zone), modes=summaries)
