"""What a run adds to the performance figures."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from nightrun.model.figures import Figures
from nightrun.model.run import FAILURES
from nightrun.model.state import RunState
from nightrun.rules import process_history
from nightrun.timing.wall_clock import local

HOUR = 3600


def hour_of(instant: float, zone: ZoneInfo) -> int:
    """When the hour began on the zone's clocks, which may be half an hour off UTC's."""
    moment = local(int(instant), zone)
    return int(instant) - moment.minute * 60 - moment.second


def count(figures: Figures, run: RunState, name: str, by_clock: bool, zone: ZoneInfo) -> None:
    """Add a run that has ended to its job's day. `by_clock` says that it waited for nothing but its time."""
    assert run.ended is not None
    if run.reason and run.reason not in FAILURES:
        return
    day = figures.job(local(run.ended, zone).date().isoformat(), name)
    day.runs += 1
    day.failed += bool(run.reason)
    if run.started is not None:
        if (due := run.due if by_clock else run.fell_due) is not None:
            day.delay.add(run.started - due)
        if not run.reason and run.origin is None:  # a restart does only part of the work
            day.duration.add(run.ended - run.started)


def occupy(figures: Figures, run: RunState, until: float, zone: ZoneInfo) -> None:
    """Add a run to the hours before `until` in which it had a work process."""
    if run.started is None or not (stretches := list(_stretches(run, run.started, until))):
        return
    first = figures.hour(hour_of(run.started, zone))
    first.started += 1
    if run.queued is not None and run.attempt == 1:  # a retry queues anew
        first.ready.add(run.started - run.queued)
    for began, ended in stretches:
        while began < ended:
            hour = hour_of(began, zone)
            figures.hour(hour).busy += min(ended, hour + HOUR) - began
            began = hour + HOUR


def _stretches(run: RunState, started: float, until: float) -> Iterator[tuple[float, float]]:
    if run.process_history:
        for use in process_history.decode(run.process_history):
            yield use.began, min(use.ended or until, until)
    elif run.process is not None:
        yield started, until
