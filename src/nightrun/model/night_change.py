"""What an operator has decided for a night that lies ahead."""

import datetime as dt
from typing import Literal, NamedTuple

from msgspec import Struct

Action = Literal["hold", "cancel", "bypass"]
Done = Literal["held", "cancelled", "bypassed"]

DONE: dict[Action, Done] = {"hold": "held", "cancel": "cancelled", "bypass": "bypassed"}


class NightChange(NamedTuple):
    """One row of `night_changes`. It names a date and no due time, so it outlasts a change of the job's time."""

    job: str
    member: str  # the path within the chain; empty for the job itself
    date: str
    action: Action
    result: str | None  # of a bypass, as JSON
    username: str
    time: float
    reason: str | None
    pending: bool = False  # it has no effect until a second user asks for the same

    @property
    def name(self) -> str:
        return f"{self.job}/{self.member}" if self.member else self.job

    @property
    def message(self) -> str:
        return f"{DONE[self.action].capitalize()} by {self.username}" + (
            f": {self.reason}" if self.reason else "."
        )


class ChangedNight(Struct, kw_only=True):
    job: str  # or chain/member
    date: dt.date
    change: Done | Literal["released"]
    run: int | None = None  # the run that was changed at once; None for what takes effect when its time comes
