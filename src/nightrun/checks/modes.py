"""What is wrong with an operation mode, and with the timetable that modes make together."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping

from nightrun.checks.names import check_target
from nightrun.model import limits
from nightrun.model.errors import Problem, attempt
from nightrun.model.job import Key
from nightrun.model.mode import Mode
from nightrun.model.settings import check_processes
from nightrun.timing.timetable import dates_of, weekdays_of
from nightrun.timing.wall_clock import parse_date, parse_time_of_day


def check_mode(key: Key, mode: Mode) -> Iterator[Problem]:
    yield from check_target(mode)
    yield from check_processes(mode.work_processes, mode.reserved_for_a)
    for name, given, most in (
        ("from", mode.from_, limits.MODE_TIMES),
        ("weekdays", mode.weekdays, limits.MODE_DATES),
        ("dates", mode.dates, limits.MODE_DATES),
    ):
        if isinstance(given, list) and not 0 < len(given) <= most:
            yield Problem((name,), f"'{name}' lists from 1 to {most:,} values, not {len(given):,}.")
            return
        if given and mode.from_ is None:
            yield Problem((name,), f"'{name}' needs 'from', the time of day at which the mode begins.")
    for index, text in enumerate(mode.times):
        yield from attempt(
            ("from", index) if isinstance(mode.from_, list) else ("from",), parse_time_of_day, text
        )
    for index, text in enumerate(mode.dates or ()):
        yield from attempt(("dates", index), parse_date, text)


def check_timetable(modes: Mapping[str, Mode], given: Collection[str]) -> Iterator[tuple[str, Problem]]:
    """For modes that passed `check_mode`. Each problem comes with one of the `given` modes."""
    if given and len(modes) > limits.MODES:
        yield next(iter(given)), Problem((), f"there can be {limits.MODES} modes, not {len(modes):,}.")
        return
    taken: dict[tuple[str | None, object, dt.time], str] = {}
    for name in sorted(modes, key=lambda each: each in given):
        mode = modes[name]
        for day in (*weekdays_of(mode), *dates_of(mode)):
            others = {
                taken.setdefault((mode.target, day, parse_time_of_day(text)), name): text
                for text in mode.times
            }
            others.pop(name, None)
            if others and name in given:
                other, time = others.popitem()
                cause = f"it begins at {time} on {day}, and so does mode {other!r} for the same instances."
                yield name, Problem(("from",), f"{cause} Give one of them another time, day or target.")
                break
