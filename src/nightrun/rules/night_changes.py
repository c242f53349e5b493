"""Which times are passed over after a downtime, if some of them were held, cancelled or bypassed."""

import datetime as dt
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile

from nightrun.model.calendar import NotCovered
from nightrun.model.job import Definition
from nightrun.model.night_change import Action
from nightrun.model.occurrence import before_all_at
from nightrun.model.state import RunState
from nightrun.rules import series
from nightrun.rules.series import Gap
from nightrun.timing.series import just_before


def gap(
    run: RunState, definition: Definition, now: float, running_since: float, changed: Mapping[str, Action]
) -> Gap | None:
    """As `series.gap`, but it ends before a changed date. A night that does no work stands in for no other."""
    assert run.due
    assert run.date
    first = _first_changed(definition, [date for date in changed if date > run.date]) if changed else None
    if first is None or first > now or definition.job.when_missed == "all":
        return series.gap(run, definition, now, running_since)
    if first <= run.due:  # closed days have moved the two on to one due time
        return None
    times = series.recurrence(definition)
    rest = takewhile(lambda slot: slot.due <= now, series.known_slots(times, before_all_at(first)))
    if definition.job.missed == "skip" or any(changed.get(slot.date, "hold") == "hold" for slot in rest):
        passed = times.passed(run.due, just_before(first))
        return Gap(passed.count, passed.exact, passed.latest, runs_next=False)
    return series.gap(run, definition, just_before(first), running_since)


def _first_changed(definition: Definition, dates: list[str]) -> float | None:
    times = series.recurrence(definition)
    with suppress(NotCovered):
        return next(
            (due for date in sorted(dates) for due in times.planned_for(dt.date.fromisoformat(date))), None
        )
    return None
