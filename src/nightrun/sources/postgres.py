"""Reading a users' PostgreSQL database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.postgres import types

from nightrun.model.errors import BadInput, Unavailable
from nightrun.rules.masking import Secrets
from nightrun.sources.connection import Column, Connection, Sql, Table, identifier
from nightrun.sources.fields import BATCH, Row
from nightrun.store.postgres.address import Address

_KINDS = {
    **{types[name].oid: Decimal for name in ("int2", "int4", "int8", "numeric")},
    **{types[name].oid: float for name in ("float4", "float8")},
    **{types[name].oid: date for name in ("date", "timestamp", "timestamptz")},
}
_TABLE = """SELECT oid, relnamespace::regnamespace::text, relname FROM pg_class
    WHERE oid = coalesce(to_regclass(%s), to_regclass(lower(%s)))"""
_TABLES = """SELECT relname FROM pg_class WHERE relkind IN ('r', 'v', 'm', 'p', 'f')
    AND pg_table_is_visible(oid) AND relnamespace <> 'pg_catalog'::regnamespace ORDER BY 1"""
_NAMES = """ARRAY(SELECT attname::text FROM unnest({}) WITH ORDINALITY AS part(number, place)
    JOIN pg_attribute ON attrelid = {} AND attnum = number ORDER BY place)"""
_KEYS = f"""SELECT (SELECT relname FROM pg_class WHERE oid = confrelid),
    {_NAMES.format("conkey", "conrelid")}, {_NAMES.format("confkey", "confrelid")}
    FROM pg_constraint WHERE conrelid = %s AND contype IN ('p', 'f') AND conparentid = 0"""


class PostgresSource(Connection):
    dialect, mark = "postgresql", "%s"

    def __init__(self, name: str, url: str, password: str | None) -> None:
        super().__init__(name)
        try:
            address = Address(url)
        except BadInput as error:
            raise BadInput(f"{self.place}: {error}") from None
        options: dict[str, Any] = {"connect_timeout": 10, **address.options}
        if password:
            options["password"] = password
        self._secrets = [*address.secrets, *filter(None, [password])]
        with self._errors():
            self._connection = psycopg.connect(prepare_threshold=None, **options)
        self._connection.read_only = True

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            said = " ".join(filter(None, [error.diag.message_primary, error.diag.message_hint])) or str(error)
            said = Secrets(self._secrets).mask_text(said) if self._secrets else said
            kind = Unavailable if isinstance(error, psycopg.OperationalError) else BadInput
            raise kind(f"{self.place}: PostgreSQL says: {' '.join(said.split())}") from None

    def close(self) -> None:
        self._connection.close()

    def verbatim(self, text: str) -> str:
        return text.replace("%", "%%")

    def _all(self, text: str, *parameters: object) -> list[Any]:
        with self._errors():
            return self._connection.execute(text, parameters).fetchall()

    @contextmanager
    def _cursor(self, query: Sql) -> Iterator[psycopg.ServerCursor[Any]]:
        """The rows stay on the server until they are fetched, and the text can be only one query."""
        with self._errors(), self._connection.cursor("nightrun_rows") as cursor:
            yield cursor.execute(query.text, query.parameters)

    def columns(self, query: Sql) -> list[Column]:
        with self._cursor(query) as cursor:
            return [Column(each.name, _KINDS.get(each.type_code, str)) for each in cursor.description or ()]

    def table(self, name: str) -> Table:
        written = ".".join(map(identifier, name.split(".", 1)))
        found = self._all(_TABLE, written, written)
        if not found:
            raise self.no_table(name, [each for (each,) in self._all(_TABLES)])
        ((number, schema, own),) = found
        sql, keys = f"{self.verbatim(schema)}.{self.quoted(own)}", self._all(_KEYS, number)
        return Table(
            own,
            Sql(sql),
            self.columns(Sql(f"SELECT * FROM {sql}")),
            next((columns for other, columns, _ in keys if other is None), []),
            [(other, dict(zip(ours, theirs, strict=True))) for other, ours, theirs in keys if other],
        )

    def batches(self, query: Sql) -> Iterator[Sequence[Row]]:
        with self._cursor(query) as cursor:
            yield from iter(lambda: cursor.fetchmany(BATCH), [])
