"""The operation modes, and what is remembered of their switches."""

from zoneinfo import ZoneInfo

from msgspec.json import decode, encode

from nightrun.model.job import MODES
from nightrun.model.mode import Mode, Switches
from nightrun.rules.modes import ModePlan
from nightrun.store.administration import system
from nightrun.store.applied import catalog
from nightrun.store.transaction import Transaction


def plan(tx: Transaction, zone: ZoneInfo) -> ModePlan:
    modes = {entry.name: decode(entry.body, type=Mode) for entry in catalog.entries(tx, [MODES])}
    return ModePlan(modes, _switches(tx) if modes else Switches(), zone)


def _switches(tx: Transaction) -> Switches:
    switches = decode(tx.rows("SELECT switches FROM system")[0][0], type=Switches)
    # They have been made, also if the clock has gone back since.
    switches.by_hand = [each._replace(at=min(each.at, tx.now)) for each in switches.by_hand]
    return switches


def save(tx: Transaction, switches: Switches) -> None:
    tx.write("UPDATE system SET switches = ?", (encode(switches).decode(),))
    system.revise(tx)


def bring_back(tx: Transaction, slack: float) -> None:
    """After a clock that was ahead. What the timetable has begun within the slack does not begin again."""
    switches = _switches(tx)
    if switches.seen > tx.now:
        switches.seen = switches.seen if switches.seen <= tx.now + slack else tx.now
        save(tx, switches)
