"""What the inclusions, or the exclusions, of a selection match. Both `in` and the SQL are made from this."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from fnmatch import translate
from typing import Any, NamedTuple

from nightrun.selections.entries import PATTERNS, Entry

_PATTERN_PART = re.compile(r"#(.)|(.)", re.DOTALL)


class Interval(NamedTuple):
    """An end that is None is unbounded."""

    low: Any = None
    high: Any = None
    with_low: bool = False
    with_high: bool = False


class Pattern(NamedTuple):
    text: str
    negated: bool

    def _translated(self, wildcards: dict[str, str], special: str, escape: str) -> str:
        def part(match: re.Match[str]) -> str:
            character = match[1] or match[2]
            return wildcards.get(match[2]) or (
                escape.format(character) if character in special else character
            )

        return _PATTERN_PART.sub(part, self.text)

    def as_glob(self) -> str:
        return self._translated({"*": "*", "+": "?"}, "*?[", "[{}]")

    def as_like(self) -> str:
        return self._translated({"*": "%", "+": "_"}, "%_\\", "\\{}")


class Matches:
    """Single values, ascending intervals that do not touch, and patterns."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.values: set[Any] = set()
        self.patterns: list[Pattern] = []
        intervals: list[Interval] = []
        for entry in entries:
            if entry.option == "EQ" or (entry.option == "BT" and entry.low == entry.high):
                self.values.add(entry.low)
            elif entry.option in PATTERNS:
                self.patterns.append(Pattern(entry.low, entry.option == "NP"))
            else:
                intervals += _intervals(entry)
        self.intervals = _merged(intervals)
        self._lows = [each.low for each in self.intervals if each.low is not None]
        # fnmatch writes expressions that do not backtrack without bound.
        self._tests = [(re.compile(translate(each.as_glob())).match, each.negated) for each in self.patterns]

    def __bool__(self) -> bool:
        return bool(self.values or self.intervals or self.patterns)

    def __contains__(self, value: Any) -> bool:
        if value in self.values:
            return True
        if begun := bisect_right(self._lows, value) + len(self.intervals) - len(self._lows):
            low, high, with_low, with_high = self.intervals[begun - 1]
            if (with_low or value != low) and (high is None or value < high or (with_high and value == high)):
                return True
        return any((test(value) is None) == negated for test, negated in self._tests)


def _intervals(entry: Entry) -> list[Interval]:
    _, option, low, high = entry
    if option == "BT":
        return [Interval(low, high, with_low=True, with_high=True)]
    if option in ("GT", "GE"):
        return [Interval(low=low, with_low=option == "GE")]
    if option in ("LT", "LE"):
        return [Interval(high=low, with_high=option == "LE")]
    return [Interval(high=low), Interval(low=high if option == "NB" else low)]


def _merged(intervals: list[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for each in sorted(intervals, key=lambda each: (each.low is not None, each.low, not each.with_low)):
        if not merged or not _reaches(merged[-1], each):
            merged.append(each)
        elif _end(each) > _end(merged[-1]):
            merged[-1] = merged[-1]._replace(high=each.high, with_high=each.with_high)
    return merged


def _end(interval: Interval) -> tuple[bool, Any, bool]:
    return interval.high is None, interval.high, interval.with_high


def _reaches(first: Interval, second: Interval) -> bool:
    if first.high is None or second.low is None or first.high > second.low:
        return True
    return first.high == second.low and (first.with_high or second.with_low)
