"""Check the database itself, and update its planner's statistics."""

from nightrun.store.maintenance.schema import tables
from nightrun.store.sqlite.database import Connection as SQLiteConnection
from nightrun.store.transaction import Transaction

_LISTED = 20
_LARGE = 10_000  # rows
_DEFINITION = "SELECT 1 FROM definitions WHERE definitions.id"
_DEFINED = {"runs": "id", "jobs": "name", "activities": "id"}


def faults(tx: Transaction) -> list[str]:
    """It reads the whole database, and must be the last thing that the transaction does."""
    found: list[str] = []
    if isinstance(tx, SQLiteConnection):
        found += [text for (text,) in tx.rows(f"PRAGMA integrity_check({_LISTED})") if text != "ok"]
    queries = [
        (
            f"SELECT {key} FROM {table} WHERE NOT EXISTS ({_DEFINITION} = {table}.definition) LIMIT ?",
            (_LISTED,),
        )
        for table, key in _DEFINED.items()
    ]
    for table, rows in zip(_DEFINED, tx.ask(queries), strict=True):
        found += [f"row {row} of {table} has no definition" for (row,) in rows]
    if not isinstance(tx, SQLiteConnection):
        _read_on_server(tx)
    return found


def _read_on_server(tx: Transaction) -> None:
    """Every row, by its primary key. PostgreSQL checks each page as it reads it, so no row needs to be sent."""
    from nightrun.store.postgres.sql import SCHEMA
    from nightrun.store.postgres.transaction import Connection as PostgresConnection

    assert isinstance(tx, PostgresConnection)
    sums = []
    for table in tables(tx):
        order = ", ".join(f'"{column}"' for column in table.key) or "1"
        rows = (
            f'SELECT octet_length(CAST(t AS TEXT)) AS size FROM {SCHEMA}."{table.name}" AS t ORDER BY {order}'
        )
        sums.append(f"(SELECT sum(size) FROM ({rows}) AS sizes)")
    tx.outside(f"SELECT {', '.join(sums)}")


def size(tx: Transaction) -> int:
    """In bytes, with the room that deleted rows have left."""
    if isinstance(tx, SQLiteConnection):
        sql = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    else:
        sql = (
            "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class "
            "WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'"
        )
    return int(tx.rows(sql)[0][0])


def large_tables(tx: Transaction) -> list[str]:
    """Told that a table is small, a planner would go on reading all of it after a bulk submit."""
    names = [table.name for table in tables(tx)]
    return [name for name in names if tx.rows(f'SELECT 1 FROM "{name}" LIMIT 1 OFFSET ?', (_LARGE,))]


def analyse(tx: Transaction, table: str) -> None:
    if not isinstance(tx, SQLiteConnection):
        tx.write(f'ANALYZE "{table}"')
        return
    tx.rows(f'PRAGMA analysis_limit = 1000; ANALYZE "{table}"')
