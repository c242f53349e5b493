"""The query that preselects a worklist in a database: each row is a key, a weight and perhaps a group."""

from collections.abc import Callable

from nightrun.model.parallel import DebugPoint, Worklist
from nightrun.model.scalars import shown
from nightrun.parallel.criteria import Wanted, unmatched_note, unused_note
from nightrun.parallel.joins import Place, Tables
from nightrun.rules.templates.names import Context
from nightrun.sources.connection import Connection, Sql, bound, table_of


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
