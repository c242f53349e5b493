"""Which tasks a filter of FIELD=SELECTION lets through."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from msgspec import json

from nightrun.model.errors import BadInput, did_you_mean
from nightrun.selections.selection import Selection

_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII).fullmatch
_decode = json.Decoder(dict[str, Any]).decode


class TaskFilter:
    def __init__(self, written: Mapping[str, Any]) -> None:
        self.written = written
        self._tests = {field: _test(field, entries) for field, entries in written.items()}

    def require_fields(self, activity: str, fields: Sequence[str]) -> None:
        """With a misspelt field, an exclusion would let every task through."""
        for name in self._tests if fields else ():
            if name not in fields:
                advice = did_you_mean(name, fields) or f" They have {', '.join(fields)[:1000]}."
                raise BadInput(f"The tasks of {activity!r} have no field {name!r} to filter by.{advice}")

    def admits(self, fields: str) -> bool:
        values = _decode(fields) if self._tests else {}
        return all(test(values.get(name)) for name, test in self._tests.items())


def _test(field: str, entries: Any) -> Callable[[Any], bool]:
    selections: dict[type, Selection[Any]] = {}
    for kind in (Decimal, str):
        try:
            selections[kind] = Selection(entries, kind)
        except BadInput as error:
            if kind is str and not selections:
                raise BadInput(f"The filter on {field[:80]!r}: {error}") from None
    as_numbers, as_text = selections.get(Decimal), selections.get(str)
    # A CSV file gives only text. There 9 lies in 1..10, but 010 is not 10.
    has_range = as_numbers is not None and any(each.option not in ("EQ", "NE") for each in as_numbers.entries)

    def test(value: Any) -> bool:
        is_number = type(value) in (int, float) or (has_range and type(value) is str and _NUMBER(value))
        if as_numbers is not None and (is_number or as_text is None):
            return (Decimal(str(value)) if is_number else None) in as_numbers
        assert as_text is not None
        return (value if value is None or type(value) is str else json.encode(value).decode()) in as_text

    return test
