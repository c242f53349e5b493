"""A worklist's documents: each key once, with its weight and its group."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from itertools import repeat
from numbers import Integral, Real
from operator import itemgetter
from typing import Any

from nightrun.model.errors import BadInput
from nightrun.model.scalars import SCALARS, Mismatch, shown
from nightrun.selections.entries import read_value

Weight = int | float
_HEAVIEST = 1e100  # so that sums and squares stay finite


class Documents:
    def __init__(self, place: str, kind: type) -> None:
        self.weights: dict[Any, Weight] = {}
        self._place, self._kind = place, kind
        self._repeats = False  # whether a key has come twice
        self._members: dict[Any, list[Any]] = defaultdict(list)  # by group, which is None for those without
        self._latest: dict[Any, list[Any]] = {}  # by key, so that its further rows in a group take no room

    def add(self, keys: list[Any], weights: list[Any], groups: list[Any] | None = None) -> None:
        """Many rows, column by column. They are checked at once, which is much faster."""
        keys = self._keys(keys)
        weights = self._weights(weights, keys)
        self._repeats = self._repeats or not self._add_new(keys, weights)
        if self._repeats:
            totals, known = self.weights, self.weights.get
            for key, weight in zip(keys, weights, strict=True):
                totals[key] = known(key, 0) + weight
        if groups:
            self._group(keys, groups)

    def _add_new(self, keys: list[Any], weights: list[Weight]) -> bool:
        """All or, if a key repeats, none. It looks each key up once, where a sum needs twice."""
        totals, before = self.weights, len(self.weights)
        deque(map(totals.setdefault, keys, weights), maxlen=0)
        if len(totals) == before + len(keys):
            return True
        while len(totals) > before:
            totals.popitem()
        return False

    def groups(self) -> list[list[Any]]:
        """The keys that stay together, ascending, and in the order of their lowest. Empty if no key has a group."""
        groups = [keys for group, keys in self._members.items() if group is not None]
        if not groups:
            return []
        groups += ([key] for key in self._members.get(None, ()))
        if self._repeats:
            groups = _merged(groups)
        deque(map(list.sort, groups), maxlen=0)
        return sorted(groups, key=itemgetter(0))

    def _group(self, keys: list[Any], groups: list[Any]) -> None:
        lists: list[list[Any]] = []
        try:
            lists += map(self._members.__getitem__, groups)
        except TypeError:
            wrong = groups[len(lists)]
            raise BadInput(f"{self._place}: 'group_by' needs single values, not {shown(wrong)}.") from None
        if not self._repeats:
            deque(map(list.append, lists, keys), maxlen=0)
            return
        for members, key in zip(lists, keys, strict=True):
            if self._latest.get(key) is not members:
                self._latest[key] = members
                members.append(key)

    def _keys(self, keys: list[Any]) -> list[Any]:
        kind = self._kind
        try:
            if kind in (int, str) and set(map(type, keys)) == {kind}:
                for telling in (min(keys), max(keys)) if kind is int else ("".join(keys),):
                    read_value(telling, kind)
                return keys
        except Mismatch:
            pass  # to name the one that is wrong
        return list(map(self._key, keys))

    def _key(self, key: Any) -> Any:
        if key is None:
            raise BadInput(
                f"{self._place}: a row has no key, so no sub-job could select it. "
                "Fill in its key, or leave such rows out with 'where'."
            )
        if self._kind is date and isinstance(key, datetime | str):
            key = key.date() if isinstance(key, datetime) else key[:10]
        elif type(key) not in (self._kind, bool) and isinstance(key, Decimal | Integral):
            key = str(key).partition(".")[0] if self._kind is int and _is_whole(key) else str(key)
        try:
            return read_value(key, self._kind)
        except Mismatch as fault:
            raise BadInput(fault.sentence(f"{self._place}: the key")) from None

    def _weights(self, weights: list[Any], keys: list[Any]) -> list[Weight]:
        if (
            set(map(type, weights)) <= {int, float}
            and 0 <= min(weights, default=0) <= sum(weights) < _HEAVIEST
        ):
            return weights
        return list(map(self._weight, weights, keys))

    def _weight(self, weight: Any, key: Any) -> Weight:
        number = math.nan
        if isinstance(weight, str):
            number = _or_nan(SCALARS[float].convert, weight)
        elif isinstance(weight, Real | Decimal) and not isinstance(weight, bool):
            number = _or_nan(float, weight)
        if not 0 <= number < _HEAVIEST:
            has = "no weight" if weight is None else f"the weight {shown(weight)}"
            raise BadInput(f"{self._place}: key {shown(key)} has {has}. A weight is a number of 0 or more.")
        return int(number) if number.is_integer() else number


def _merged(groups: list[list[Any]]) -> list[list[Any]]:
    """With each key once. Groups that share a key become one."""
    group_of: dict[Any, int] = {}
    leaders = list(range(len(groups)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]  # so that the next search is short
            index = leaders[index]
        return index

    for index, keys in enumerate(groups):
        for other in set(map(group_of.setdefault, keys, repeat(index))) - {index}:
            leaders[leader(index)] = leader(other)
    found: dict[int, list[Any]] = defaultdict(list)
    top = list(map(leader, range(len(groups))))
    for key, index in group_of.items():
        found[top[index]].append(key)
    return list(found.values())


def _is_whole(number: Any) -> bool:
    return not isinstance(number, Decimal) or (
        "E" not in str(number) and number == number.to_integral_value()
    )


def _or_nan(convert: Callable[[Any], float], value: Any) -> float:
    try:
        return convert(value)
    except (Mismatch, ValueError, OverflowError):
        return math.nan
