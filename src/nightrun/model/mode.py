"""Operation modes: as the user wrote them, as the database remembers their switches, and as they are shown."""

import datetime as dt
from typing import NamedTuple

from msgspec import Struct, field

from nightrun.model.calendar import Weekday


class Mode(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    description: str | None = None
    from_: str | list[str] | None = field(name="from", default=None)  # without it, only switched by hand
    weekdays: list[Weekday] | None = None  # all, unless it has `dates`
    dates: list[str] | None = None  # on these, only the modes that list them begin
    target: str | None = None
    work_processes: int | None = None
    reserved_for_a: int | None = None

    @property
    def times(self) -> list[str]:
        return [self.from_] if isinstance(self.from_, str) else self.from_ or []

    @property
    def settings(self) -> dict[str, int]:
        given = {"work_processes": self.work_processes, "reserved_for_a": self.reserved_for_a}
        return {name: value for name, value in given.items() if value is not None}


class Switch(NamedTuple):
    at: float
    mode: str
    by_hand: bool = False


class Switches(Struct):
    """What cannot be told from the timetable and the clock."""

    seen: float = 0  # the timetable's switches up to this instant are dealt with
    owed: list[str] = []  # modes that began before that, and whose event is still to be raised
    by_hand: list[Switch] = []  # oldest first
    done: list[Switch] = []  # a change has moved these after their event was raised


class ModeSummary(Struct, kw_only=True):
    name: str
    from_: list[str] = field(name="from")
    weekdays: list[Weekday]
    dates: list[dt.date]
    target: str | None
    work_processes: int | None
    reserved_for_a: int | None
    next_start: dt.datetime | None
    description: str | None


class ModeInForce(Struct, kw_only=True):
    target: str | None  # None for the instances that no other entry is about
    mode: str
    since: dt.datetime
    by_hand: bool
    until: dt.datetime | None
    next_mode: str | None


class Modes(Struct, kw_only=True):
    in_force: list[ModeInForce]
    modes: list[ModeSummary]
