"""A sub-job's keys as the value of its split parameter."""

import re
from datetime import date
from itertools import compress, count, pairwise, repeat
from operator import ne, sub
from typing import Any

from nightrun.model.errors import BadInput
from nightrun.model.limits import SELECTION_ENTRIES, SELECTION_RANGES
from nightrun.model.scalars import shown
from nightrun.selections.entries import Entry, written

_ODD_BEGINNING = re.compile(r"\0[\s\0!<>]").search


def selection_of(keys: list[Any], kind: type) -> list[Any]:
    """The keys ascend. An interval stands only for whole numbers or days without a gap.

    Any other interval could select more than these keys: one that is not in the worklist, or is added later.
    """
    entries: list[Any] = []
    done = 0
    for first, last in _runs(keys, kind)[:SELECTION_RANGES]:
        entries += _values(keys[done:first], kind)
        entries.append(f"{keys[first]}..{keys[last]}")
        done = last + 1
    entries += _values(keys[done:], kind)
    if len(entries) > SELECTION_ENTRIES:
        raise BadInput(
            f"'group_by' ties {len(keys):,} keys to {shown(keys[0])}, but a selection holds at most "
            f"{SELECTION_ENTRIES:,}. Group by a column with more values."
        )
    return entries


def single_values(keys: list[str]) -> list[Any]:
    """For an external step, which reads one key from each line."""
    for key in keys:
        if key.splitlines() != [key]:
            raise BadInput(f"the key {shown(key)} cannot be a line of a file. Leave it out with 'where'.")
    return selection_of(keys, str)


def _runs(keys: list[Any], kind: type) -> list[tuple[int, int]]:
    """The first and last index of three or more keys in a row."""
    if kind not in (int, date):
        return []
    numbers = keys if kind is int else list(map(date.toordinal, keys))
    gaps = compress(count(1), map(ne, map(sub, numbers[1:], numbers), repeat(1)))
    return [(first, end - 1) for first, end in pairwise([0, *gaps, len(keys)]) if end - first > 2]


def _values(keys: list[Any], kind: type) -> list[Any]:
    if kind is int or (kind is str and _are_plain(keys)):
        return keys
    return [written(Entry("I", "EQ", key), kind) for key in keys]


def _are_plain(keys: list[str]) -> bool:
    """Whether each is sure to be read back as the same single value. One pattern for all this is far slower."""
    text = "\0{}\0".format("\0".join(keys))
    return not ("*" in text or "+" in text or ".." in text or _ODD_BEGINNING(text))
