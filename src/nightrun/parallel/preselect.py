"""Reading the documents of a worklist that its criteria select, in a database with one query."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import DecodeError, json

from nightrun.model.errors import BadInput
from nightrun.model.parallel import DebugPoint, Worklist
from nightrun.model.scalars import shown
from nightrun.parallel.criteria import Criterion, Wanted, unmatched_note, unused_note
from nightrun.parallel.documents import Documents
from nightrun.parallel.joins import Place, Tables
from nightrun.rules.templates.names import Context
from nightrun.sources.connection import Connection, Sql, bound, table_of
from nightrun.sources.fields import SUM_LABELS, Row, Rows, find_field, require_field
from nightrun.sources.origins import Origins, connect
from nightrun.sources.rows import rows

_NUMBERS = (int, float, Decimal)
_ROUNDED = re.compile(r"^[0-9](?:[.,][0-9]+)?E\+[0-9]{2}$", re.MULTILINE).search
_FORMATTED = re.compile(r"[0-9]+[.,]0+|[0-9]{1,3}([., \u00a0\u202f][0-9]{3})+").fullmatch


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
    used = [*expected, *(criterion.column for criterion in wanted.criteria)]
    with rows(worklist, origins, context=context, params=params, expected=expected, used=used) as found:
        documents = Documents(found.place, wanted.kind)
        for batch in _selected(found, worklist, wanted, notes) if found.fields else ():
            if (worklist.csv or worklist.xlsx) and wanted.kind in (str, int) and str in map(type, batch[0]):
                _refuse_rounded(batch[0], found.place)
            documents.add(*batch)
    notes += [
        f"{found.place} has the key {word!r}. If that row is a sum of the others, remove it."
        for word in SUM_LABELS
        if word in documents.weights
    ]
    if wanted.kind is str and documents.weights and all(_FORMATTED(str(key)) for key in documents.weights):
        notes.append(
            f"{found.place} has keys such as {next(iter(documents.weights))!r}, which are passed on as they are. "
            "If they mean whole numbers, export them as plain digits."
        )
    return Preselected(documents, [*found.notes, *notes], [])


def _selected(found: Rows, worklist: Worklist, wanted: Wanted, notes: list[str]) -> Iterator[list[list[Any]]]:
    """What the query does for a database. Each batch comes as its keys, weights and perhaps groups."""

    def reader(name: str, what: str, kind: type) -> Callable[[Sequence[Row]], list[Any]]:
        index = require_field(name, found.fields, found.place, what)

        def read(batch: Sequence[Row]) -> list[Any]:
            values = list(map(itemgetter(index), batch))
            if kind is date:
                return _spelled(values, partial(found.date, index))
            return _numbers(values, partial(found.number, index)) if kind in _NUMBERS else values

        return read

    def test(criterion: Criterion) -> Callable[[Sequence[Row]], list[Row]]:
        selection = criterion.selection(None)
        read = reader(criterion.column, criterion.what, selection.kind)

        def passes(value: Any) -> bool:
            return (str(value).lower() if type(value) is bool else value) in selection

        def passing(batch: Sequence[Row]) -> list[Row]:
            values = read(batch)
            try:
                return list(compress(batch, _map_distinct(passes, values)))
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
    with suppress(TypeError, ValueError):  # not all are text, or one is too long
        if "".join(values).isdecimal():
            with suppress(DecodeError):  # twice as quick as int(), but it takes no leading zeros
                return json.decode(f"[{','.join(values)}]", type=list[int])
            return list(map(int, values))
    return _spelled(values, spelled)


def _spelled(values: list[Any], spelled: Callable[[str], str]) -> list[Any]:
    return list(_map_distinct(lambda value: spelled(value) if type(value) is str else value, values))


def _map_distinct(function: Callable[[Any], Any], values: list[Any]) -> Iterator[Any]:
    """As map(), with one call for each distinct value, unless equal values may differ, as 1 and 1.0 do."""
    if set(map(type, values)) <= {str, int, type(None)}:
        function = {value: function(value) for value in dict.fromkeys(values)}.__getitem__
    return map(function, values)


def preselection(
    worklist: Worklist,
    wanted: Wanted,
    connection: Connection,
    context: Context | None,
    notes: list[str],
    debug: Callable[[DebugPoint], None],
) -> Sql:
    """It neither groups nor sorts: a column's collation may hold keys equal that a selection tells apart."""
    tables = Tables(connection, table_of(worklist, connection, context), worklist)
    key = tables.require(wanted.key, "the key")
    weight = tables.require(worklist.weight, "'weight'") if worklist.weight else None
    group = tables.require(worklist.group_by, "'group_by'") if worklist.group_by else None
    conditions = []
    for criterion in wanted.criteria:
        place = (
            tables.find(criterion.column)
            if criterion.optional
            else tables.require(criterion.column, criterion.what)
        )
        if place is None:
            notes.append(unmatched_note(criterion))
        else:
            selection = criterion.selection(place.column.kind)
            conditions.append(
                Sql(*selection.sql(f"{place.table.name}.{place.column.name}", connection.dialect))
            )
    notes += [unused_note(name) for name in wanted.unused if "." not in name and tables.find(name)]
    if isinstance(worklist.where, str):
        where = bound(worklist.where, connection, context)
        conditions.append(Sql(f"({where.text}\n)", where.parameters))
    debug(DebugPoint.QUERY)
    key_sql = tables.sql(key.table, key.column.name)
    # As a selection of text compares it.
    columns = [
        f"CAST({key_sql} AS TEXT)" if wanted.kind is str else key_sql,
        _weight(tables, weight, worklist),
    ]
    columns += [tables.sql(group.table, group.column.name)] if group else []
    source = tables.from_clause()
    text = f"SELECT {', '.join(columns)}\n{source.text}"
    if conditions:
        text += "\nWHERE " + "\n  AND ".join(each.text for each in conditions)
    query = Sql(text, [value for part in (source, *conditions) for value in part.parameters])
    debug(DebugPoint.QUERY)
    return query


def _weight(tables: Tables, weight: Place | None, worklist: Worklist) -> str:
    value = tables.sql(weight.table, weight.column.name) if weight else "1"
    if not tables.joined or (worklist.secondary and not weight):
        return value
    if weight and weight.table is not tables.first:
        pairs = next(pairs for table, pairs in tables.joined if table is weight.table)
        return f"CASE WHEN {tables.sql(weight.table, next(iter(pairs.values())))} IS NULL THEN 0 ELSE {value} END"
    # The join repeats a row of the first table, whose weight must count once.
    identity = tables.first.primary_key or [*tables.joined[0][1], *([weight.column.name] if weight else [])]
    row = ", ".join(tables.sql(tables.first, column) for column in identity)
    return f"CASE WHEN row_number() OVER (PARTITION BY {row}) = 1 THEN {value} ELSE 0 END"


def query_text(query: Sql) -> str:
    """For people to read."""
    values = ", ".join(map(shown, query.parameters[:50])) + ", ..." * (len(query.parameters) > 50)
    return f"{query.text}\n-- with {values}" if values else query.text
