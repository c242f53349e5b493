"""Selection: which values of a field a program works on, like SAP's select-option."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from nightrun.model.errors import BadInput
from nightrun.model.filled import FilledList, mask_of
from nightrun.model.limits import SELECTION_ENTRIES, SELECTION_PATTERNS, SELECTION_RANGES
from nightrun.model.scalars import SCALARS, SELECTION, Conversion, Mismatch, decoded_json
from nightrun.selections.entries import KINDS, NOT_EMPTY, PATTERNS, Entry, read_entry, written
from nightrun.selections.matches import Matches

T = TypeVar("T")


class Selection(Generic[T]):
    """`Selection[int](["1..5", "!3"])` holds 1, 2, 4 and 5. With no entries it selects all.

    An entry is a short form, a long form or a value. Without `[T]`, the values are text.
    """

    kind: type
    entries: tuple[Entry, ...]

    def __init__(self, entries: Any = (), kind: type = str) -> None:
        try:
            self.__dict__.update(kind=kind, entries=_read(entries, _supported(kind)))
        except Mismatch as fault:
            raise BadInput(fault.sentence(f"the selection{fault.place}")) from None

    if not TYPE_CHECKING:

        def __class_getitem__(cls, kind: Any) -> GenericAlias:
            return _Typed(cls, kind)

    @classmethod
    def __nightrun_conversion__(cls, item: Conversion = SCALARS[str]) -> Conversion:
        kind = _supported(item.exact)

        def convert(value: Any) -> "Selection[Any]":
            selection = cls.__new__(cls)
            selection.__dict__.update(kind=kind, entries=_read(value, kind))
            return selection

        return Conversion("a selection", {SELECTION: kind.__name__}, convert)

    @property
    def selects_all(self) -> bool:
        return not self.entries

    @cached_property
    def _matches(self) -> tuple[Matches, Matches]:
        included, excluded = (Matches(each for each in self.entries if each.sign == sign) for sign in "IE")
        return included, excluded

    def __contains__(self, value: object) -> bool:
        """None matches no entry, so it is selected only if there is no inclusion."""
        included, excluded = self._matches
        if value is None or not self.entries:
            return not included
        if type(value) is not self.kind or value != value:
            value = self._comparable(value)
        return (not included or value in included) and value not in excluded

    def _comparable(self, value: Any) -> Any:
        """A value as a database or a CSV file may give it."""
        if self.kind not in (str, date) and isinstance(value, int | float | Decimal):
            if value != value:
                return math.inf  # PostgreSQL sorts NaN above all numbers
            if self.kind is float:
                return value if isinstance(value, int) else float(value)
            return Decimal(str(value)) if self.kind is Decimal and isinstance(value, float) else value
        if self.kind is date and isinstance(value, datetime):
            return value.date()
        if self.kind is str and isinstance(value, str):
            return value
        try:
            return SCALARS[self.kind].convert(
                value[:10] if self.kind is date and type(value) is str else value
            )
        except Mismatch as fault:
            raise BadInput(fault.sentence(f"'in' on a Selection[{self.kind.__name__}]")) from None

    def sql(self, column: str, dialect: str) -> tuple[str, list[Any]]:
        """A condition and its parameters, for "sqlite" (`?`) or "postgresql" (psycopg's `%s`)."""
        from nightrun.selections.sql import condition

        return condition(*self._matches, self.kind, column, dialect)

    def as_json(self) -> list[Any]:
        """JSON values from which the same selection can be made again."""
        return [written(entry, self.kind) for entry in self.entries]

    __nightrun_json__ = as_json

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Selection):
            return NotImplemented
        return self.kind is other.kind and set(self.entries) == set(other.entries)

    def __hash__(self) -> int:
        return hash(frozenset(self.entries))

    def __repr__(self) -> str:
        return f"Selection[{self.kind.__name__}]({self.as_json()!r})"

    def __str__(self) -> str:
        shown = [str(written(entry, self.kind)) for entry in self.entries[:20]]
        more = len(self.entries) - len(shown)
        return (", ".join(shown) or "all") + (f" and {more:,} more" if more else "")

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self.entries, self.kind)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a Selection cannot be changed; make a new one")

    __delattr__ = __setattr__


class _Typed(GenericAlias):
    """What `Selection[int]` is. Python's own alias does not tell the constructor its type argument."""

    def __call__(self, entries: Any = ()) -> "Selection[Any]":
        return Selection(entries, self.__args__[0])


def _supported(kind: type | None) -> type:
    if kind is None or kind not in KINDS.values():
        raise BadInput(f"a Selection holds one of {', '.join(KINDS)}. Write, for example, Selection[str].")
    return kind


def _read(given: Any, kind: type) -> tuple[Entry, ...]:
    if isinstance(given, Selection):
        if given.kind is kind:
            return given.entries
        given = given.entries
    if isinstance(given, str) and given.lstrip().startswith("[") and mask_of(given) == given:
        given = decoded_json(given, 'a JSON list such as ["1..5", "!3"]')
    entries: list[Entry] = []
    if not _is_list(given):
        return (read_entry(given, kind),)
    for index, item in enumerate(given):
        try:
            # A template among the entries may stand for several.
            several = (item or [None]) if isinstance(item, FilledList) else [item]
            entries += [read_entry(each, kind) for each in several]
        except Mismatch as fault:
            fault.place = f"[{index}]"
            raise
        if len(entries) > SELECTION_ENTRIES:
            raise Mismatch(given, f"at most {SELECTION_ENTRIES:,} entries")
    if not entries and isinstance(given, FilledList):
        raise Mismatch(given, NOT_EMPTY)
    options = Counter(entry.option for entry in entries)
    patterns = sum(options[option] for option in PATTERNS)
    if patterns > SELECTION_PATTERNS or len(entries) - options["EQ"] - patterns > SELECTION_RANGES:
        raise Mismatch(given, f"at most {SELECTION_RANGES:,} ranges and {SELECTION_PATTERNS} patterns")
    return tuple(entries)


def _is_list(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | Entry)
