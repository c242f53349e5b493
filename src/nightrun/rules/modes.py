"""Which operation mode is in force where, and which have begun."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import inf
from zoneinfo import ZoneInfo

from nightrun.model.mode import Mode, Switch, Switches
from nightrun.model.state import ANYWHERE, GROUP
from nightrun.timing.series import just_before
from nightrun.timing.timetable import Timetable
from nightrun.timing.wall_clock import wall_time


class ModePlan:
    """The modes with the switches made by hand. An instance is in the mode that began last among those for it."""

    def __init__(self, modes: Mapping[str, Mode], switches: Switches, zone: ZoneInfo) -> None:
        self.modes, self.switches, self._zone = modes, switches, zone
        self.targets = sorted({self.target_of(name) for name in modes})
        self._timetables: dict[tuple[str, ...], Timetable] = {}

    def target_of(self, name: str) -> str:
        return self.modes[name].target or ANYWHERE

    def in_force(self, targets: Sequence[str], now: float) -> Switch | None:
        """The switch that an instance with these targets stands under."""
        by_hand = [
            switch
            for switch in self.switches.by_hand
            if switch.at <= now and self.target_of(switch.mode) in (ANYWHERE, *targets)
        ]
        latest = self._timetable(targets).latest(now)
        return by_hand[-1] if by_hand and (latest is None or latest.at <= by_hand[-1].at) else latest

    def next_switch(self, targets: Sequence[str], after: float) -> Switch | None:
        return next(self._timetable(targets).after(after), None)

    def current(self, now: float) -> dict[str, Switch]:
        """By name, the modes that are in force on their own targets."""
        found = ((target, self.in_force([target], now)) for target in self.targets)
        return {each.mode: each for target, each in found if each and self.target_of(each.mode) == target}

    def begun(self, now: float) -> list[str]:
        """The modes that the timetable has put in force, and whose event has not been raised."""
        return [
            name
            for name, switch in self.current(now).items()
            if name in self.switches.owed
            or (switch.at > self.switches.seen and not switch.by_hand and not self._has_begun(switch))
        ]

    def next_look(self, now: float) -> float:
        """When an instance has to look at the timetable next. That may have passed."""
        after = min(self.switches.seen, now)
        coming = (self.next_switch([target], after) for target in self.targets)
        return now if self.switches.owed else min((each.at for each in coming if each), default=inf)

    def beginnings(self, name: str, after: float) -> Iterator[float]:
        """When the timetable raises the mode's event."""
        for switch in self._timetable([self.target_of(name)]).beginnings(name, after):
            if not self._has_begun(switch):
                yield switch.at

    def counterparts(self, new: "ModePlan", now: float) -> Iterator[tuple[Switch, Switch]]:
        """Around now, each switch with that which takes its place on the same date in a changed timetable."""
        today = wall_time(now, self._zone).date()
        for name, days in product(sorted(self.modes.keys() & new.modes.keys()), (-1, 0, 1)):
            before, after = (
                plan._timetable([plan.target_of(name)]).on(today + dt.timedelta(days), name)
                for plan in (self, new)
            )
            if len(before) == len(after):
                yield from zip(before, after, strict=True)

    def _has_begun(self, switch: Switch) -> bool:
        """By hand, or at the time that it had before a change. It does not begin a second time."""
        if switch in self.switches.done:
            return True
        if not self.switches.by_hand:
            return False
        before = self.in_force([self.target_of(switch.mode)], just_before(switch.at))
        return before is not None and before.by_hand and before.mode == switch.mode

    def _timetable(self, targets: Sequence[str]) -> Timetable:
        # From the weakest to the strongest: all instances, the groups from last to first, the instance itself.
        groups = [target for target in reversed(targets) if target.startswith(GROUP)]
        order = tuple(dict.fromkeys([ANYWHERE, *groups, *targets]))
        if order not in self._timetables:
            modes = {
                name: self.modes[name]
                for each in order
                for name in self.modes
                if self.target_of(name) == each
            }
            self._timetables[order] = Timetable(modes, self._zone)
        return self._timetables[order]
