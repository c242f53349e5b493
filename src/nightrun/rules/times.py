"""The instants that a run's definition sets beside its due time: start by, deadline, and a member's time."""

from contextlib import suppress
from zoneinfo import ZoneInfo

from nightrun.model.calendar import ClosedDays, NotCovered
from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.timing import durations, wall_clock, windows
from nightrun.timing.series import just_before
from nightrun.timing.workdays import Workdays


def set_limits(run: RunState, definition: Definition, since: float, *, by_hand: bool = False) -> None:
    """`since` is when the run fell due or will, which for a successor is later than the `due` it inherits."""
    job = definition.job
    if not by_hand:  # a night that is started early keeps its limits
        since = max(since, run.due or since)
    if job.start and job.start.start_within and not by_hand:
        run.start_by = since + durations.seconds(job.start.start_within)
    if job.deadline:
        # A successor that is released at 07:00 for last night's 02:00 has missed last night's 06:00.
        due = run.due or since
        of_the_night = (
            windows.is_time_of_day(job.deadline) and not by_hand and since - durations.DAY < due < since
        )
        zone = wall_clock.zone(definition.zone)
        run.deadline = windows.deadline_after(job.deadline, zone, due if of_the_night else since)


def daily_deadline(definition: Definition) -> str | None:
    """The deadline of a job that has no time to count it from, if that is a time of day."""
    start, deadline = definition.job.start, definition.job.deadline
    is_untimed = start and not start.timed and (start.has_event or start.after)
    return deadline if is_untimed and deadline and windows.is_time_of_day(deadline) else None


def workday_deadline(deadline: str, zone: ZoneInfo, calendar: ClosedDays | None, after: float) -> float:
    """The first such time on a workday. A day that no calendar covers counts as one."""
    instant = windows.deadline_after(deadline, zone, after)
    with suppress(NotCovered):
        while calendar and not Workdays(calendar).is_open(wall_clock.local(instant, zone).date()):
            instant = windows.deadline_after(deadline, zone, instant)
    return instant


def member_time(member: Definition, chain_due: float) -> float | None:
    """A member's `at`, or the first time of day that its `time` names from the chain's due time on."""
    start, zone = member.job.start, wall_clock.zone(member.zone)
    if start and start.at:
        return wall_clock.parse_moment(start.at, zone)
    if start and start.time:
        return windows.deadline_after(start.time, zone, just_before(chain_due))
    return None


def window(run: RunState, definition: Definition, now: float) -> tuple[float, float] | None:
    """The opening and close of the window that the run has to start in, if there is one."""
    start = definition.job.start
    if not (start and start.window) or run.any_time:
        return None
    return windows.window_at(start.window, wall_clock.zone(definition.zone), now)
