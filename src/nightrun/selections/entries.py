"""One entry of a selection, read from and written in its short and long forms."""

import math
import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from nightrun.model.errors import did_you_mean
from nightrun.model.filled import Filled, mask_of
from nightrun.model.limits import DECIMAL_DIGITS, PATTERN_LENGTH
from nightrun.model.scalars import SCALARS, Mismatch

KINDS: dict[str, type] = {kind.__name__: kind for kind in (int, str, date, Decimal, float)}
RANGES = ("BT", "NB")
PATTERNS = ("CP", "NP")
OPTIONS = ("EQ", "NE", "GT", "GE", "LT", "LE", *RANGES, *PATTERNS)
NOT_EMPTY = "a selection that is not empty. To select all, write [] or leave it out"

_COMPARISONS = {">=": "GE", "<=": "LE", ">": "GT", "<": "LT"}
_PREFIXES = {option: prefix for prefix, option in _COMPARISONS.items()} | {"EQ": "", "CP": ""}
_KEYS = ("sign", "option", "low", "high")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]").search


class Entry(NamedTuple):
    """A row of a select-option. In a pattern, `#` makes the next character literal."""

    sign: str  # I includes, E excludes
    option: str
    low: Any
    high: Any = None


def read_entry(given: Any, kind: type) -> Entry:
    """Raises Mismatch."""
    if given is None or (isinstance(given, str) and not given.strip()):
        raise Mismatch(given, NOT_EMPTY)
    if isinstance(given, str):
        entry = _short(given, kind)
    elif isinstance(given, Entry | Mapping):
        entry = _long(given._asdict() if isinstance(given, Entry) else given, kind)
    else:
        return Entry("I", "EQ", read_value(given, kind))
    if entry.option in RANGES and entry.low > entry.high:
        raise Mismatch(given, "a range whose lower end comes first")
    if entry.option in PATTERNS and len(entry.low) > PATTERN_LENGTH:
        raise Mismatch(given, f"a pattern of at most {PATTERN_LENGTH:,} characters")
    return entry


def _short(given: str, kind: type) -> Entry:
    _require_no_gap(given)
    # Signs are looked for in the mask, where nothing that a template filled in can be one.
    text, mask, sign = str(given), mask_of(given), "I"
    if mask.startswith("!"):
        text, mask, sign = text[1:], mask[1:], "E"
    prefix = next((prefix for prefix in _COMPARISONS if mask.startswith(prefix)), "")
    dots = mask.find("..")
    is_pattern = kind is str and ("*" in mask or "+" in mask)
    if (
        bool(prefix) + (dots >= 0) + is_pattern > 1
        or dots != mask.rfind("..")
        or mask.startswith(("<>", "!"))
    ):
        raise Mismatch(given, "one value, range, comparison or pattern. For such text, use the long form")
    if is_pattern:
        return Entry(sign, "CP", read_value(_escaped(text, mask, "#"), kind))
    ends = (text[:dots], text[dots + 2 :]) if dots >= 0 else (text[len(prefix) :],)
    if not all(map(str.strip, ends)):
        raise Mismatch(given, "a form with its values, such as 1..5, >=1 or !3")
    option = "BT" if dots >= 0 else _COMPARISONS.get(prefix, "EQ")
    return Entry(sign, option, *(read_value(end, kind) for end in ends))


def _escaped(text: str, mask: str, always: str = "") -> str:
    return "".join(
        f"#{character}" if character in always or (character in "*+#" and character != seen) else character
        for character, seen in zip(text, mask, strict=True)
    )


def _long(given: Mapping[Any, Any], kind: type) -> Entry:
    for key in given:
        if key not in _KEYS:
            raise Mismatch(key, f"a key among {', '.join(_KEYS)}.{did_you_mean(str(key), _KEYS)}")
    low, high = given.get("low"), given.get("high")
    sign, option = given.get("sign", ""), given.get("option", "")
    if isinstance(low, Filled) and not low.strip():
        raise Mismatch(given, NOT_EMPTY)
    for part in (sign, option, low, high):
        _require_no_gap(part)
    if sign not in ("I", "E"):
        raise Mismatch(given, "the sign I (include) or E (exclude)")
    if option not in OPTIONS:
        raise Mismatch(given, f"an option among {', '.join(OPTIONS)}")
    if mask_of(sign) != sign or mask_of(option) != option:
        raise Mismatch(given, "a written 'sign' and 'option', or a template that ends in '| selection'")
    if low is None or (high is None if option in RANGES else high not in (None, "")):
        raise Mismatch(given, f"'low' {'and' if option in RANGES else 'without'} 'high' for option {option}")
    if option in PATTERNS and kind is not str:
        raise Mismatch(given, "a value or a range, since patterns work only on text")
    if option in PATTERNS and isinstance(low, Filled):
        low = _escaped(low, low.mask)
    return Entry(
        str(sign), str(option), read_value(low, kind), read_value(high, kind) if option in RANGES else None
    )


def _require_no_gap(given: Any) -> None:
    if isinstance(given, Filled) and given.has_gap:
        raise Mismatch(given, "a value from each of its templates, but one was empty")


def read_value(given: Any, kind: type) -> Any:
    """Only what both Python and the databases compare alike."""
    value = SCALARS[kind].convert(given)
    if kind is int and not -(2**63) <= value < 2**63:
        raise Mismatch(given, "a whole number that fits in 64 bits")
    if kind is str and _UNSTORABLE(value):
        raise Mismatch(given, "text without NUL or lone surrogates")
    if kind in (float, Decimal) and not (value.is_finite() if kind is Decimal else math.isfinite(value)):
        raise Mismatch(given, "a finite number")
    if kind is Decimal and max(value.adjusted(), -value.as_tuple().exponent) > DECIMAL_DIGITS:
        raise Mismatch(given, f"a number with at most {DECIMAL_DIGITS} digits on each side of the point")
    return value


def written(entry: Entry, kind: type) -> Any:
    """A JSON value: the short form if that reads back as the same entry, else the long one."""
    sign, option, low, high = entry
    if (sign, option) == ("I", "EQ") and kind in (int, float):
        return low
    if option == "BT" or option in _PREFIXES:
        short = ("!" if sign == "E" else "") + (
            f"{low}..{high}" if option == "BT" else f"{_PREFIXES[option]}{low}"
        )
        try:
            if read_entry(short, kind) == entry:
                return short
        except Mismatch:
            pass
    return {
        key: part if kind in (int, float) else str(part)
        for key, part in zip(_KEYS, entry, strict=True)
        if part is not None
    }
