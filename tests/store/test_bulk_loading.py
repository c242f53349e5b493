"""What a restore is built from."""

import pytest

from nightrun.store.maintenance.schema import without_indexes


def indexes(system, tx):
    if system.database.needs_leases:
        sql = "SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema()"
        sql += " UNION SELECT conname::text FROM pg_constraint WHERE connamespace = current_schema()::regnamespace"
    else:
        sql = "SELECT sql FROM sqlite_schema WHERE type = 'index'"
    return set(tx.rows(sql))


def test_every_index_comes_back(system):
    with system.database.transaction("write") as tx:
        before = indexes(system, tx)
        with without_indexes(tx):
            assert not [each for each in indexes(system, tx) if "runs" in str(each)]
        assert indexes(system, tx) == before


@pytest.mark.parametrize("text", ["", "\\N", "a\tb\nc\rd\\", "\\.", "é€😀", "nul\0in it", "\\u0000"])
def test_loading_stores_what_inserting_does(system, text):
    values = (text, 0, bytes(range(256)), None)
    with system.database.transaction("write") as tx:
        tx.write("INSERT INTO output VALUES (1, ?, ?, ?, ?)", values)
        tx.load("output", ["run", "stream", "position", "data", "full_size"], [[], [(2, *values)]])
        inserted, loaded = tx.rows("SELECT stream, position, data, full_size FROM output")
    assert loaded == inserted


@pytest.mark.databases("postgres")
@pytest.mark.parametrize("position", ["first", 0.5, 2**63])
def test_a_value_that_does_not_fit_its_column_is_refused(system, position):
    rows = [(1, "log", 0, b"text"), (1, "spool", position, b"text")]
    with system.database.transaction("write") as tx:
        assert tx.attempt(lambda: tx.load("output", ["run", "stream", "position", "data"], [rows]))
        assert tx.rows("SELECT 1 FROM output") == []


def test_an_error_between_batches_comes_through_and_can_be_undone(system):
    def batches():
        yield [(1, "log", 0, b"text")]
        raise ValueError("cut short")

    with system.database.transaction("write") as tx:
        error = tx.attempt(lambda: tx.load("output", ["run", "stream", "position", "data"], batches()))
        assert (str(error), tx.rows("SELECT 1 FROM output")) == ("cut short", [])
