"""A selection as an SQL condition that means the same as `in`, whatever the column's collation.

Text is compared by code point. The condition is never NULL, so that it can be negated.
"""

import math
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec

from nightrun.model.errors import BadInput, did_you_mean
from nightrun.model.scalars import FLOAT_DIGITS
from nightrun.selections.matches import Interval, Matches, Pattern

_COLUMN = re.compile(r"\w[\w $#/-]{0,127}(\.\w[\w $#/-]{0,127}){0,2}").fullmatch
# Up to this many, intervals are written out one by one, which lets the database use an index.
_FEW = 32
_FEW_VALUES = 1000


def condition(
    included: Matches, excluded: Matches, kind: type, column: str, dialect: str
) -> tuple[str, list[Any]]:
    if dialect not in _WRITERS:
        raise BadInput(
            f"the dialect is 'sqlite' or 'postgresql', not {dialect!r}.{did_you_mean(dialect, _WRITERS)}"
        )
    if not _COLUMN(column):
        raise BadInput(f"{column[:200]!r} is not a column's name. Write COLUMN or TABLE.COLUMN, unquoted.")
    writer = _WRITERS[dialect](column, kind)
    return writer.condition(included, excluded), writer.parameters


class _Writer(ABC):
    """Each method adds its parameters as it is called, so calls must follow the order of the text."""

    quote: str

    def __init__(self, column: str, kind: type) -> None:
        self.column = ".".join(f"{self.quote}{part}{self.quote}" for part in column.split("."))
        self.kind = kind
        self.parameters: list[Any] = []
        self.operand = self.comparable()

    def condition(self, included: Matches, excluded: Matches) -> str:
        if not included:
            return f"({self.column} IS NULL OR NOT {self._any_of(excluded)})" if excluded else "(1 = 1)"
        parts = [f"{self.column} IS NOT NULL"]
        if self.kind is str and not included.intervals and not included.patterns:
            parts.append(self.candidates(sorted(included.values)))
        if self.kind is not str and len(included.intervals) > _FEW and not included.values:
            first, last = included.intervals[0], included.intervals[-1]
            parts.append(self.inside(first._replace(high=last.high, with_high=last.with_high)))
        parts.append(self._any_of(included))
        if excluded:
            parts.append(f"NOT {self._any_of(excluded)}")
        return f"({' AND '.join(parts)})"

    def _any_of(self, matches: Matches) -> str:
        parts = [self.among(sorted(matches.values))] if matches.values else []
        if matches.intervals:
            parts.append(self.within(matches.intervals))
        parts += [self.like(pattern) for pattern in matches.patterns]
        return f"({' OR '.join(parts)})"

    def within(self, intervals: list[Interval]) -> str:
        return " OR ".join(map(self.inside, intervals)) if len(intervals) <= _FEW else self.search(intervals)

    def inside(self, interval: Interval) -> str:
        low, high, with_low, with_high = interval
        ends = ((">=" if with_low else ">", low), ("<=" if with_high else "<", high))
        tests = [f"{self.operand} {sign} {self.bound(end)}" for sign, end in ends if end is not None]
        return f"({' AND '.join(tests) or '1 = 1'})"

    @abstractmethod
    def comparable(self) -> str:
        """The column in a form that compares as Python does."""

    @abstractmethod
    def bound(self, value: Any) -> str: ...

    @abstractmethod
    def among(self, values: list[Any]) -> str: ...

    @abstractmethod
    def candidates(self, texts: list[str]) -> str:
        """A test in the column's own collation, which may let more through but can use its index."""

    @abstractmethod
    def search(self, intervals: list[Interval]) -> str:
        """For many intervals: a test that does not try them all for each row."""

    @abstractmethod
    def like(self, pattern: Pattern) -> str: ...


class _Sqlite(_Writer):
    # In double quotes, a mistyped column would silently be read as text.
    quote = "`"

    def comparable(self) -> str:
        if self.kind is str:
            return f"CAST({self.column} AS TEXT) COLLATE BINARY"
        return f"substr({self.column}, 1, 10)" if self.kind is date else self.column

    def _mark(self, value: Any) -> str:
        self.parameters.append(value)
        return "?"

    def _list(self, values: list[Any]) -> str:
        return self._mark(msgspec.json.encode(values).decode())

    def bound(self, value: Any) -> str:
        # SQLite compares each constant with all earlier ones as it compiles, but not a subquery.
        if self.kind in (str, date):
            return f"(SELECT {self._mark(str(value))})"
        # The cast makes it read a number that the column holds as text as a number too.
        return f"(SELECT CAST({self._mark(_number(value))} AS NUMERIC))"

    def among(self, values: list[Any]) -> str:
        if self.kind in (str, date):
            return f"{self.operand} IN (SELECT value FROM json_each({self._list(values)}))"
        # SQLite may read a float in JSON one bit off, so each travels as a whole number times a power of 2.
        by_scale: dict[float, list[int]] = defaultdict(list)
        for number in map(_number, values):
            scale = 1 if isinstance(number, int) else math.ulp(number)
            by_scale[scale].append(int(number // scale))
        rows = ", ".join(f"({self._mark(scale)}, {self._list(each)})" for scale, each in by_scale.items())
        numbers = f"SELECT CAST(value * column1 AS NUMERIC) FROM (VALUES {rows}), json_each(column2)"
        return f"{self.operand} IN ({numbers})"

    def candidates(self, texts: list[str]) -> str:
        # A column with no declared type may hold 5 where the selection has "5".
        numbers = [int(text) for text in texts if re.fullmatch(r"-?[0-9]{1,19}", text)]
        return f"{self.column} IN (SELECT +value FROM json_each({self._list([*texts, *numbers])}))"

    def search(self, intervals: list[Interval]) -> str:
        size = math.ceil(len(intervals) / _FEW)
        *groups, last = (intervals[start : start + size] for start in range(0, len(intervals), size))
        cases = " ".join(
            f"WHEN {self.inside(Interval(high=group[-1].high, with_high=True))} THEN {self.within(group)}"
            for group in groups
        )
        return f"CASE {cases} ELSE {self.within(last)} END"

    def like(self, pattern: Pattern) -> str:
        return f"{self.operand} {'NOT ' * pattern.negated}GLOB {self._mark(pattern.as_glob())}"


def _number(value: int | float | Decimal) -> int | float:
    if not isinstance(value, Decimal):
        return value
    if value == int(value) and abs(value) < 2**63:
        return int(value)
    if Decimal(f"{float(value):.{FLOAT_DIGITS}g}") != value:
        raise BadInput(f"SQLite compares only {FLOAT_DIGITS} digits of a decimal number. Round {value}.")
    return float(value)


class _Postgresql(_Writer):
    quote = '"'

    def comparable(self) -> str:
        # By way of text, a `real` becomes the float that a client reads, not one with stray digits.
        casts = {str: '::text COLLATE "C"', float: "::text::float8", date: "::date"}
        return self.column + casts.get(self.kind, "")

    @property
    def _type(self) -> str:
        return {int: "bigint", str: "text", date: "date", Decimal: "numeric", float: "float8"}[self.kind]

    def bound(self, value: Any) -> str:
        self.parameters.append(value)
        return f"%s::{self._type}"

    def _array(self, values: list[Any]) -> str:
        return f"{self.bound(values)}[]"

    def _alike(self, values: list[Any]) -> tuple[str, str]:
        """Column and array in one type, which hashing and width_bucket need."""
        if self.kind in (int, Decimal):
            return f"{self.operand}::numeric", f"{self._array(values)}::numeric[]"
        return self.operand, self._array(values)

    def among(self, values: list[Any]) -> str:
        if len(values) <= _FEW_VALUES:
            return f"{self.operand} = ANY({self._array(values)})"
        return "{} = ANY({})".format(*self._alike(values))

    def candidates(self, texts: list[str]) -> str:
        return f"{self.column}::text = ANY({self._array(texts)})"

    def search(self, intervals: list[Interval]) -> str:
        # Thousands of comparisons would keep PostgreSQL's JIT compiler busy for minutes. Instead: a value
        # that is no end of an interval lies inside one if an odd number of ends lie below it.
        ends = [end for each in intervals for end in ((each.low, each.with_low), (each.high, each.with_high))]
        edges = [end for end, _ in ends if end is not None]
        odd = int(intervals[0].low is not None)
        on_edge = f"WHEN {self.among(edges)} THEN {self.among([end for end, belongs in ends if belongs])}"
        return "CASE {} ELSE mod(width_bucket({}, {}), 2) = {} END".format(on_edge, *self._alike(edges), odd)

    def like(self, pattern: Pattern) -> str:
        return f"{self.operand} {'NOT ' * pattern.negated}LIKE {self.bound(pattern.as_like())}"


_WRITERS: dict[str, type[_Sqlite | _Postgresql]] = {"sqlite": _Sqlite, "postgresql": _Postgresql}
