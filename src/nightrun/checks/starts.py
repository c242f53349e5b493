"""Whether a start condition makes sense."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from nightrun.model import limits
from nightrun.model.errors import BadInput, Problem, attempt
from nightrun.model.event import check_event
from nightrun.model.follows.sap_options import read_follows
from nightrun.model.start import After, OnEvent, OnFile, Start
from nightrun.timing.cron import check_cron
from nightrun.timing.durations import Duration, parse_duration, seconds
from nightrun.timing.recurrence import Recurrence
from nightrun.timing.wall_clock import parse_date_and_time, parse_moment, parse_time_of_day
from nightrun.timing.windows import parse_window, series_end

_SOME_DAY = 1_893_499_200.0  # a fixed one gives the same verdict tomorrow


def check_start(start: Start, zone: ZoneInfo) -> list[Problem]:
    """All that is wrong with a start condition, at paths relative to it."""
    checks: dict[str, Callable[[Any], object]] = {
        "at": parse_date_and_time,
        "time": parse_time_of_day,
        "every": _check_interval,
        "cron": lambda text: check_cron(text, zone),
        "workday": _check_workday,
        "after": _check_after,
        "event": _check_event,
        "follows": read_follows,
        "file": _check_file,
        "mode": _check_mode,
        "window": parse_window,
        "since": seconds,
        "start_within": _check_start_within,
        "until": parse_date_and_time,
    }
    if start == Start():
        keys = "at, time, every, cron, workday, after, event, follows, file, mode, window"
        return [Problem((), f"'start' is empty. Give it one of {keys}, or leave it out.")]
    given = {key: value for key in checks if (value := getattr(start, key)) is not None}
    problems = [problem for key, value in given.items() for problem in attempt((key,), checks[key], value)]
    return problems or _trigger_conflicts(start) or _time_conflicts(start) or _limit_conflicts(start, zone)


def _check_interval(text: str) -> None:
    every = parse_duration(text)
    if every == Duration() or 0 < every.seconds < 1:
        raise BadInput(f"{text!r} is too short an interval. Write 1s or more.")


def _check_workday(number: int) -> None:
    if not 1 <= abs(number) <= 31:
        raise BadInput(
            f"there is no workday {number}. Count 1, 2, ... from the month's start, or -1 from its end."
        )


def _check_mode(name: str) -> None:
    if not name.strip():
        raise BadInput("'mode' is empty. Name an operation mode.")


def _check_start_within(text: str) -> None:
    if seconds(text) < 1:
        raise BadInput(f"{text!r} leaves a run no time to start. Write 1s or more.")


def _check_after(after: str | After | list[str | After]) -> None:
    listed = after if isinstance(after, list) else [after]
    if not listed or not all((each if isinstance(each, str) else each.job).strip() for each in listed):
        raise BadInput("'after' is empty. Name a job.")


def _check_event(event: str | OnEvent) -> None:
    if isinstance(event, str):
        check_event(event)
    elif event.param == "":
        raise BadInput("'param' is empty. Leave it out to match every raise.")
    else:
        check_event(event.name, event.param)


def _check_file(file: str | OnFile) -> None:
    path = file if isinstance(file, str) else file.path
    if not path.strip() or len(path) > limits.PATTERN_LENGTH or path.endswith("/"):
        raise BadInput(
            f"'file' must name files, such as in/*.csv, in at most {limits.PATTERN_LENGTH:,} characters."
        )
    if "**" in path:
        raise BadInput("'**' does not search folders. Write one '*' for each level, as in in/*/*.csv.")
    if isinstance(file, OnFile):
        seconds(file.stable)


def _trigger_conflicts(start: Start) -> list[Problem]:
    triggers = [key for key in ("after", "event", "follows", "file", "mode") if getattr(start, key)]
    if triggers[1:]:
        first, second, *_ = triggers
        return [Problem((second,), f"a job waits either for '{first}' or for '{second}'. Keep one of them.")]
    if start.since is not None and not ((start.timed and triggers) or start.predecessors[1:]):
        cause = (
            "'since' has no effect unless a time stands beside 'after', 'event', 'follows', 'file' or 'mode'."
        )
        return [Problem(("since",), f"{cause} Remove it.")]
    return []


def _time_conflicts(start: Start) -> list[Problem]:
    if start.workday and start.cron:
        return [Problem(("cron",), "'workday' and 'cron' each say on which day to start. Keep one of them.")]
    if start.workday and start.every and not parse_duration(start.every).months:
        return [Problem(("every",), "beside 'workday', 'every' counts months. Write it like 3mo.")]
    if start.cron and (start.time or start.every):
        key = "time" if start.time else "every"
        return [Problem((key,), f"'cron' and '{key}' each say when the job repeats. Keep one of them.")]
    if start.at and start.time:
        day, own_time = parse_date_and_time(start.at)
        if own_time:
            return [Problem(("time",), "'at' and 'time' each give a time of day. Keep one of them.")]
        if not (start.every or start.workday):
            cause = (
                f"'at' with 'time' may mean once or daily. For once, write only 'at: {day} {start.time}'; "
                "for daily from that day, add 'every: 1d'."
            )
            return [Problem(("time",), cause)]
    return []


def _limit_conflicts(start: Start, zone: ZoneInfo) -> list[Problem]:
    if start.on_closed_day and (start.workday or not (start.time or start.every or start.cron)):
        cause = "'on_closed_day' has no effect unless the job repeats by 'time', 'every' or 'cron' alone. Remove it."
        return [Problem(("on_closed_day",), cause)]
    for key in ("until", "start_within"):
        if getattr(start, key) and not start.is_condition:
            return [
                Problem(
                    (key,), f"'{key}' limits a start condition, and there is none. Add one, or remove it."
                )
            ]
    # A bare `every` counts from the moment it is applied, so only then can it be told.
    anchored = start.cron or (start.every and (start.at or start.time) and not start.workday)
    keys = {key: getattr(start, key) for key in ("at", "time", "every", "cron", "window")}
    if start.window and anchored and not _meets_window(zone, **keys):
        return [
            Problem(("window",), f"no due time ever lies inside {start.window}. Change the one or the other.")
        ]
    if start.until and start.at and series_end(start.until, zone) <= parse_moment(start.at, zone):
        return [
            Problem(("until",), "'until' lies before 'at', so the job would never start. Change one of them.")
        ]
    return []


@lru_cache(maxsize=1024)
def _meets_window(zone: ZoneInfo, **keys: str | None) -> bool:
    start = Start(**keys)  # type: ignore[arg-type]
    return Recurrence(start, zone, _SOME_DAY).next_after(_SOME_DAY) is not None
