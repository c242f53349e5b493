"""What restricts a worklist: the step's selections and `where`."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from nightrun.checks.parallel import check_parameters
from nightrun.model.errors import BadInput
from nightrun.model.parallel import Parallel
from nightrun.model.signature import Signature
from nightrun.rules.templates.names import Context
from nightrun.rules.templates.rendering import render_value
from nightrun.selections.entries import KINDS
from nightrun.selections.selection import Selection

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?").fullmatch
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}").fullmatch


class Criterion(NamedTuple):
    what: str  # for messages: "parameter 'company'"
    column: str
    written: Any
    kind: type | None  # None if no type hint tells
    optional: bool = False  # the worklist need not have the column

    def selection(self, column_kind: type | None) -> Selection[Any]:
        try:
            return Selection(self.written, self.kind or column_kind or _evident_kind(self.written))
        except BadInput as error:
            raise BadInput(f"{self.what}: {error}") from None


class Wanted(NamedTuple):
    """What to read from a worklist."""

    key: str
    kind: type  # of the keys
    criteria: list[Criterion]
    unused: list[str]  # parameters that are no selections and restrict nothing


def wanted(
    parallel: Parallel, params: dict[str, Any], signature: Signature | None, context: Context | None
) -> Wanted:
    worklist, split = parallel.worklist, parallel.split
    if signature and (problem := next(check_parameters(parallel, signature), None)):
        raise BadInput(problem.cause)
    parameters = signature.parameters if signature else []
    kinds = {each.name: KINDS[each.selection] for each in parameters if each.selection}
    values = {each.name: each.default for each in parameters if not each.required} | params
    key = worklist.key or worklist.columns.get(split, split)
    columns = worklist.columns | {split: key}
    criteria = []
    for name, value in values.items():
        if value is None or (type(value) is list and not value):
            continue
        if name in kinds or name in columns:
            # A plain parameter's text is one value, whatever signs it holds.
            written = value if name in kinds or not signature else _literal(value)
            what, optional = f"parameter {name!r}", name not in columns
            criteria.append(Criterion(what, columns.get(name, name), written, kinds.get(name), optional))
    if isinstance(worklist.where, dict):
        where = render_value(worklist.where, context) if context else worklist.where
        criteria += [Criterion(f"'where' on {name!r}", name, value, None) for name, value in where.items()]
    unused = [name for name in params if name not in kinds and name not in columns]
    return Wanted(key, kinds.get(split, str), criteria, unused)


def unmatched_note(criterion: Criterion) -> str:
    return (
        f"The worklist has no column for {criterion.what}, so only the program applies that, and the weights "
        "may count rows that it skips. If a column holds these values, name it under 'columns'."
    )


def unused_note(name: str) -> str:
    return (
        f"Parameter {name!r} is no selection, so it does not restrict the worklist. "
        f"If it should, add columns: {{{name}: {name}}}"
    )


def _literal(value: Any) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    texts = (str(each).lower() if isinstance(each, bool) else each for each in values)
    return [{"sign": "I", "option": "EQ", "low": each} for each in texts]


def _evident_kind(written: Any) -> type:
    """For a column without a type: `>20` must select 100, and `7` must not select 007."""
    with suppress(BadInput):
        entries = Selection[str](written).entries
        ends = [end for entry in entries for end in (entry.low, entry.high) if end is not None]
        if all(map(_DATE, ends)):
            return date
        if all(entry.option in ("EQ", "NE") for entry in entries) or not all(map(_NUMBER, ends)):
            return str
        return Decimal
    # As text, 9..10 runs backwards.
    with suppress(BadInput):
        return Selection[Decimal](written).kind
    return str
