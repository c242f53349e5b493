"""Sizes such as 512MB or 2GiB."""

import re

from nightrun.model.errors import BadInput

_UNITS = {
    "TiB": 2**40,
    "TB": 10**12,
    "GiB": 2**30,
    "GB": 10**9,
    "MiB": 2**20,
    "MB": 10**6,
    "KiB": 2**10,
    "kB": 10**3,
    "B": 1,
}
_BY_LOWER_CASE = {name.lower(): unit for name, unit in _UNITS.items()}
_SIZE = r"([0-9]{1,18})(?:\.([0-9]{1,6}))? ?([A-Za-z]{1,3})"
_LARGEST = 1024 * _UNITS["TiB"]


def parse_size(text: str) -> int:
    """Bytes. MB and GB count in thousands, MiB and GiB in 1024s."""
    match = re.fullmatch(_SIZE, text.strip())
    unit = match and _BY_LOWER_CASE.get(match[3].lower())
    if not match or not unit:
        raise BadInput(f"{text[:40]!r} is not a size. Write a number and a unit, such as 512MB or 2GiB")
    decimals = match[2] or ""
    size: int = int(match[1] + decimals) * unit // 10 ** len(decimals)
    if not 0 < size <= _LARGEST:
        raise BadInput(f"the size {text!r} is out of range. Give one from 1B to {spell_size(_LARGEST)}")
    return size


def spell_size(size: int) -> str:
    """As `parse_size` reads it: exact for a round number, else to one decimal."""
    for name, unit in _UNITS.items():
        if size % unit == 0 and 0 < size // unit < 1000:
            return f"{size // unit}{name}"
    for name in ("TiB", "GiB", "MiB", "KiB"):
        if size >= _UNITS[name]:
            return f"{size / _UNITS[name]:.1f}".removesuffix(".0") + name
    return f"{size}B"


def spell_excess(size: int, limit: int) -> tuple[str, str]:
    """Both in the limit's unit, and rounded apart, so that the size always reads as the larger."""
    fitting = (
        name for name, unit in _UNITS.items() if unit <= limit < 10_000 * unit and limit * 10 % unit == 0
    )
    name = next(fitting, "MiB")
    unit = _UNITS[name]
    above, below = -(-size * 10 // unit) / 10, limit * 10 // unit / 10
    return f"{above:.1f}".removesuffix(".0") + name, f"{below:.1f}".removesuffix(".0") + name
