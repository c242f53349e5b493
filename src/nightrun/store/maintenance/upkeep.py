"""Check the database itself, and update its planner's statistics."""

from nightrun.store.maintenance.schema import tables
from nightrun.store.sqlite.database import Connection as SQLiteConnection
from nightrun.store.transaction import Transaction

_LISTED = 20
_LARGE = 10_000  # rows
_DEFINITION = "SELECT 1 FROM definitions WHERE definitions.id"
_DEFINED = {"runs": "id", "jobs": "name", "activities": "id"}


def faults(tx: Transaction) -> list[str]:
    """It reads the whole database."""
    found: list[str] = []
    if isinstance(tx, SQLiteConnection):
        found += [text for (text,) in tx.rows(f"PRAGMA integrity_check({_LISTED})") if text != "ok"]
    else:
        from nightrun.store.maintenance import backup

        for _ in backup.batches(tx):  # the server checks each page as it reads it
            pass
    for table, key in _DEFINED.items():
        sql = f"SELECT {key} FROM {table} WHERE NOT EXISTS ({_DEFINITION} = {table}.definition) LIMIT ?"
        found += [f"row {row} of {table} has no definition" for (row,) in tx.rows(sql, (_LISTED,))]
    return found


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
