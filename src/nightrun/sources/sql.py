"""Users' SQL, in which a template becomes a parameter and never text."""

from nightrun.model.errors import BadInput
from nightrun.model.filled import unmarked
from nightrun.model.parallel import RowSource
from nightrun.rules.templates.names import Context
from nightrun.rules.templates.rendering import render_value
from nightrun.rules.templates.sql import sql_pieces
from nightrun.sources.connection import Connection, Sql, Table


def bound(text: str, connection: Connection, context: Context | None) -> Sql:
    if context is None:
        return Sql(connection.verbatim(text))
    parts, templates = sql_pieces(text)
    values = [unmarked(render_value(template, context)) for template in templates]
    for template, value in zip(templates, values, strict=True):
        if value is None or isinstance(value, list | dict):
            raise BadInput(f"{template}: in SQL, a template must give exactly one value.")
    return Sql(connection.mark.join(map(connection.verbatim, parts)), values)


def table_of(written: RowSource, connection: Connection, context: Context | None) -> Table:
    if written.sql is not None:
        return connection.subquery(bound(written.sql, connection, context))
    return connection.table(written.table or "")
