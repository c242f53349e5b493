"""An occurrence is one job at one due time and date: what an operator calls Tuesday's load."""

from enum import StrEnum
from typing import NamedTuple

from nightrun.model.state import RunState


class State(StrEnum):
    PLANNED = "planned"
    WAITING = "waiting"
    ACTIVE = "active"
    FINISHED = "finished"
    FAILED = "failed"
    MISSED = "missed"
    SKIPPED = "skipped"


OPEN = (State.PLANNED, State.WAITING, State.ACTIVE)


class Slot(NamedTuple):
    """Which of a job's occurrences. Two have the same due time only if a calendar has moved them together."""

    due: float
    date: str


def before_all_at(instant: float) -> Slot:
    return Slot(instant, "")


def after_all_at(instant: float) -> Slot:
    return Slot(instant, "A")  # a date begins with a digit, which comes first in every collation


def slot_of(run: RunState) -> Slot | None:
    return Slot(run.for_due, run.for_date) if run.for_due and run.for_date else None


class Occurrence(NamedTuple):
    job: str
    slot: Slot
    state: State
    # The one that decides. While a job that follows another has none, it is the run that it depends on.
    run: RunState | None

    @property
    def own_run(self) -> RunState | None:
        run = self.run
        return (
            run if run and run.job == self.job and (run.passed_until or slot_of(run) == self.slot) else None
        )

    def lies_ahead(self, now: float) -> bool:
        """Whether its time has yet to come, or its run to be set going, so that it can still be planned otherwise."""
        own = self.own_run
        is_open = self.state in (State.PLANNED, State.WAITING)
        return is_open and (own is None or bool(own.standing and (own.not_before or 0) > now))
