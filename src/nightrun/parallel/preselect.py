"""Reading the documents of a worklist that its criteria select."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from nightrun.model.errors import BadInput
from nightrun.model.parallel import DebugPoint, Worklist
from nightrun.parallel.criteria import Criterion, Wanted, unmatched_note, unused_note
from nightrun.parallel.documents import Documents
from nightrun.parallel.query import preselection, query_text
from nightrun.rules.templates.names import Context
from nightrun.sources.fields import SUM_LABELS, Row, Rows, find_field, require_field
from nightrun.sources.origins import Origins, connect
from nightrun.sources.rows import rows

_NUMBERS = (int, float, Decimal)
_ROUNDED = re.compile(r"^[0-9](?:[.,][0-9]+)?E\+[0-9]{2}$", re.MULTILINE).search


class Preselected(NamedTuple):
    documents: Documents
    notes: list[str]
    queries: list[str]


def preselect(
    worklist: Worklist,
    wanted: Wanted,
    params: dict[str, Any],
    origins: Origins,
    context: Context | None,
    debug: Callable[[DebugPoint], None],
) -> Preselected:
    notes: list[str] = []
    if worklist.source is not None:
        with connect(worklist.source, origins) as connection:
            query = preselection(worklist, wanted, connection, context, notes, debug)
            documents = Documents(connection.place, wanted.kind)
            for batch in connection.batches(query):
                documents.add(*(list(map(itemgetter(index), batch)) for index in range(len(batch[0]))))
        return Preselected(documents, notes, [query_text(query)])
    expected = list(filter(None, [wanted.key, worklist.weight, worklist.group_by]))
    with rows(worklist, origins, context=context, params=params, expected=expected) as found:
        documents = Documents(found.place, wanted.kind)
        for batch in _selected(found, worklist, wanted, notes) if found.fields else ():
            if worklist.csv and wanted.kind in (str, int):
                _refuse_rounded(batch[0], found.place)
            documents.add(*batch)
    notes += [
        f"{found.place} has the key {word!r}. If that row is a sum of the others, remove it."
        for word in SUM_LABELS
        if word in documents.weights
    ]
    return Preselected(documents, [*found.notes, *notes], [])


def _selected(found: Rows, worklist: Worklist, wanted: Wanted, notes: list[str]) -> Iterator[list[list[Any]]]:
    """What the query does for a database. Each batch comes as its keys, weights and perhaps groups."""

    def reader(name: str, what: str, kind: type) -> Callable[[Sequence[Row]], list[Any]]:
        index = require_field(name, found.fields, found.place, what)

        def read(batch: Sequence[Row]) -> list[Any]:
            values = list(map(itemgetter(index), batch))
            if kind is date:
                return [found.date(index, value) if type(value) is str else value for value in values]
            return _numbers(values, partial(found.number, index)) if kind in _NUMBERS else values

        return read

    def test(criterion: Criterion) -> Callable[[Sequence[Row]], list[Row]]:
        selection = criterion.selection(None)
        read = reader(criterion.column, criterion.what, selection.kind)

        def passing(batch: Sequence[Row]) -> list[Row]:
            values = [str(value).lower() if type(value) is bool else value for value in read(batch)]
            try:
                return list(compress(batch, map(selection.__contains__, values)))
            except BadInput as error:
                raise BadInput(f"{found.place}: column {criterion.column!r}: {error}") from None

        return passing

    columns = [reader(wanted.key, "the key", wanted.kind)]
    columns.append(
        reader(worklist.weight, "'weight'", float) if worklist.weight else lambda batch: [1] * len(batch)
    )
    columns += [reader(worklist.group_by, "'group_by'", str)] if worklist.group_by else []
    tests = []
    for criterion in wanted.criteria:
        if criterion.optional and find_field(criterion.column, found.fields, found.place) is None:
            notes.append(unmatched_note(criterion))
        else:
            tests.append(test(criterion))
    notes += [
        unused_note(name) for name in wanted.unused if find_field(name, found.fields, found.place) is not None
    ]
    for batch in found.batches:
        for passing in tests:
            batch = passing(batch)
        yield [read(batch) for read in columns]


def _refuse_rounded(keys: list[Any], place: str) -> None:
    """Its sub-job would find nothing, and the document that was meant would be left undone."""
    if rounded := _ROUNDED("\n".join([key for key in keys if type(key) is str and "E+" in key])):
        raise BadInput(
            f"{place}: the key {rounded[0]!r} is a long number that a spreadsheet has rounded. "
            "Export the keys again, from a column that is formatted as text."
        )


def _numbers(values: list[Any], spelled: Callable[[str], str]) -> list[Any]:
    """Most columns hold only digits, which need no closer look."""
    if set(map(type, values)) == {str} and "".join(values).isdecimal():
        with suppress(ValueError):
            return list(map(int, values))
    return [spelled(value) if type(value) is str else value for value in values]
