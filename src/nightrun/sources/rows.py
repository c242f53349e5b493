"""Stream rows from a table, a query, a CSV file or a program."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from nightrun.model.parallel import RowSource
from nightrun.rules.templates.names import Context
from nightrun.rules.templates.rendering import render_text, render_value
from nightrun.sources.connection import Sql, table_of
from nightrun.sources.csv_file import csv_rows
from nightrun.sources.fields import Rows
from nightrun.sources.origins import Origins, connect
from nightrun.sources.program_rows import program_rows


@contextmanager
def rows(
    written: RowSource,
    origins: Origins,
    *,
    context: Context | None = None,
    params: Mapping[str, Any] = {},
    expected: Sequence[str] = (),
) -> Iterator[Rows]:
    """Read them within the `with` block. Only one batch is in memory at a time.

    `context` fills in templates; without it all is literal. A program gets those of `params` that it takes.
    The `expected` fields tell a CSV file's header from its title, and the first names a program's plain values.
    """
    if written.csv is not None:
        path = render_text(written.csv, context) if context else written.csv
        yield csv_rows(origins.home / os.path.expanduser(path), written, expected)
    elif written.program is not None:
        loaded = origins.load(written.program)
        taken = {each.name: params[each.name] for each in loaded.signature.parameters if each.name in params}
        own = render_value(written.params, context) if context else written.params
        yield program_rows(loaded, taken | own, expected[0] if expected else "value")
    else:
        with connect(written.source or "", origins) as connection:
            table = table_of(written, connection, context)
            query = Sql(f"SELECT * FROM {table.sql.text} AS query", table.sql.parameters)
            yield Rows(connection.place, table.fields, connection.batches(query))
