"""`in` and `.sql()` select the same rows on real databases, whatever the collation, case or NULLs."""

import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random

import apsw
import pytest
from outside import require_library

from nightrun import BadInput, Selection
from nightrun.selections.entries import OPTIONS, PATTERNS, RANGES

LETTERS = "aAbBäÄéß😀 _%\\*+#?[]^-'\n10"
NO_CASE = "CREATE COLLATION no_case (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"

VALUES = {
    str: lambda random: "".join(random.choices(LETTERS, k=random.choice([0, 1, 1, 2, 2, 3]))),
    int: lambda random: random.choice([random.randint(-300, 300), random.randint(-5, 5)]),
    date: lambda random: date(2027, 1, 1) + timedelta(random.randint(0, 500)),
    Decimal: lambda random: Decimal(random.randint(-9999, 9999)).scaleb(-random.randint(0, 3)),
    float: lambda random: random.choice(
        [random.randint(-30, 30) / 10, random.random() * 10 ** random.randint(-30, 30)]
    ),
}
SQLITE_COLUMNS = {
    str: ["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM", "INTEGER", ""],
    int: ["INTEGER", "TEXT", "REAL", ""],
    date: ["TEXT", "DATE"],
    Decimal: ["NUMERIC", "TEXT", "REAL"],
    float: ["REAL"],
}
POSTGRESQL_COLUMNS = {
    str: ["text", "varchar(9)", "text COLLATE no_case"],
    int: ["integer", "bigint", "numeric"],
    date: ["date", "timestamp"],
    Decimal: ["numeric"],
    float: ["float8", "real"],
}


class Database:
    def __init__(self, connection, dialect):
        self.connection, self.dialect = connection, dialect

    def fill(self, column_type, values):
        """The values as a client reads them back."""
        execute = self.connection.execute
        execute("DROP TABLE IF EXISTS orders")
        execute(f'CREATE TABLE orders (id integer, "Key" {column_type})')
        if self.dialect == "sqlite":
            plain = [str(value) if isinstance(value, date | Decimal) else value for value in values]
            self.connection.executemany("INSERT INTO orders VALUES (?, ?)", list(enumerate(plain)))
        else:
            with self.connection.cursor().copy("COPY orders FROM STDIN") as copy:
                for row in enumerate(values):
                    copy.write_row(row)
        execute('CREATE INDEX by_key ON orders ("Key")')
        return [value for (value,) in execute('SELECT "Key" FROM orders ORDER BY id')]

    def selected(self, selection, before=""):
        text, parameters = selection.sql("orders.Key", self.dialect)
        rows = self.connection.execute(f"SELECT id FROM orders WHERE {before} {text}", parameters)
        return {number for (number,) in rows}


@pytest.fixture(params=["sqlite3", "apsw", "postgresql"])
def database(request):
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        connection = require_library("psycopg").connect(url, autocommit=True)
        connection.execute(NO_CASE)
        assert connection.execute("SELECT 'a' < 'B'").fetchone() == (True,)
    else:
        connection = (sqlite3.connect if request.param == "sqlite3" else apsw.Connection)(":memory:")
    with closing(connection):
        yield Database(connection, "postgresql" if request.param == "postgresql" else "sqlite")


def random_entries(random, kind, pool):
    entries = []
    if random.random() < 0.2:
        ends, sign = sorted(random.sample(pool, 160)), random.choice("IE")
        entries = [
            {"sign": sign, "option": "BT", "low": a, "high": b}
            for a, b in zip(ends[::2], ends[1::2], strict=True)
        ]
        entries += random.choices(
            [{"sign": sign, "option": "LT", "low": ends[0]}, {"sign": sign, "option": "GT", "low": ends[-2]}],
            k=random.randint(0, 2),
        )
    for _ in range(random.randint(0, 4)):
        option = random.choice(["EQ"] * 4 + [each for each in OPTIONS if kind is str or each not in PATTERNS])
        low, high = sorted(random.sample(pool, 2))
        if option in PATTERNS:
            low = "".join(random.sample([low, random.choice("*+")], 2))
        entries.append(
            {
                "sign": random.choice("IIE"),
                "option": option,
                "low": low,
                "high": high if option in RANGES else None,
            }
        )
    return entries


def by_the_manual(entries, value):
    def matches(option, low, high=None, **_):
        between = option in RANGES and low <= value <= high
        results = {"EQ": value == low, "NE": value != low, "BT": between, "NB": not between}
        return (results | {"GT": value > low, "GE": value >= low, "LT": value < low, "LE": value <= low})[
            option
        ]

    signs = {each["sign"] for each in entries if matches(**each)}
    return "E" not in signs and ("I" in signs or all(each["sign"] == "E" for each in entries))


@pytest.mark.parametrize("kind", VALUES)
def test_in_follows_the_rule_and_survives_json(kind):
    random = Random(1)
    pool = [VALUES[kind](random) for _ in range(200)]
    for _ in range(40):
        entries = random_entries(random, kind, pool)
        assert Selection[kind](Selection[kind](entries).as_json()) == Selection[kind](entries)
        entries = [each for each in entries if each["option"] not in PATTERNS]
        selection = Selection[kind](entries)
        assert [value in selection for value in pool] == [by_the_manual(entries, value) for value in pool]


@pytest.mark.parametrize("kind", VALUES)
def test_in_and_sql_agree(database, kind):
    random = Random(2)
    for column_type in (SQLITE_COLUMNS if database.dialect == "sqlite" else POSTGRESQL_COLUMNS)[kind]:
        pool = [VALUES[kind](random) for _ in range(200)]
        stored = [*pool, None, *([1, 10, 0] if kind is str else [])]
        rows = database.fill(column_type, stored)
        for _ in range(50):
            selection = Selection[kind](random_entries(random, kind, pool))
            expected = {number for number, value in enumerate(rows) if value in selection}
            assert database.selected(selection) == expected, (column_type, selection)
        assert database.selected(selection, "NOT") == set(range(len(rows))) - expected


@pytest.mark.parametrize("kind", [int, str])
def test_100_000_values_and_5_000_ranges(database, kind):
    key = int if kind is int else "k{:07}".format
    entries = [key(number) for number in range(0, 300_000, 3)]
    entries += [f"!{key(low)}..{key(low + 20)}" for low in range(0, 300_000, 60)]
    numbers = range(0, 310_000, 101)
    rows = database.fill("integer" if kind is int else "text", [key(number) for number in numbers])
    selection = Selection[kind](entries)
    expected = {index for index, n in enumerate(numbers) if n < 300_000 and n % 3 == 0 and n % 60 > 20}
    assert {index for index, value in enumerate(rows) if value in selection} == expected
    assert database.selected(selection) == expected


def test_the_most_ranges_and_patterns_work(database):
    database.fill("text", ["k000011", "k000013", "p499x", None])
    entries = [f"k{low:06}..k{low + 2:06}" for low in range(0, 100_000, 10)] + [f"p{n}*" for n in range(500)]
    assert database.selected(Selection(entries)) == {0, 2}


def test_a_time_of_day_does_not_count(database):
    rows = database.fill("timestamp", [datetime(2027, 1, 31, 22), datetime(2027, 2, 1)])
    january = Selection[date]("2027-01-01..2027-01-31")
    assert [value in january for value in rows] == [True, False]
    assert database.selected(january) == {0}


def test_a_text_selection_works_on_a_number_column(database):
    rows = database.fill("integer", [10, 9, 100])
    for selection in (Selection(["10", "100", "09"]), Selection("1..2"), Selection("1*")):
        assert [value in selection for value in rows] == [True, False, True]
        assert database.selected(selection) == {0, 2}


@pytest.mark.parametrize(
    ("selection", "column_type"),
    [
        (Selection[int](["1..5"]), "integer"),
        (Selection[int]([1, 5]), "integer"),
        (Selection(["a", "b"]), "text"),
    ],
)
def test_an_index_can_be_used(database, selection, column_type):
    database.fill(column_type, range(10, 3000))
    database.connection.execute("ANALYZE")
    text, parameters = selection.sql("Key", database.dialect)
    explain = "EXPLAIN QUERY PLAN" if database.dialect == "sqlite" else "EXPLAIN"
    plan = str(list(database.connection.execute(f"{explain} SELECT id FROM orders WHERE {text}", parameters)))
    assert "by_key" in plan


def test_a_mistyped_column_is_an_error_not_text(database):
    database.fill("text", ["a"])
    text, parameters = Selection("!a").sql("Kay", database.dialect)
    with pytest.raises(Exception, match="Kay"):
        database.connection.execute(f"SELECT id FROM orders WHERE {text}", parameters)


@pytest.mark.parametrize("column", ["", 'a"b', "a`b", "a; DROP TABLE t", "lower(a)", "a%s", "a.", "a\n"])
def test_a_column_is_only_a_name(column):
    with pytest.raises(BadInput, match="not a column's name"):
        Selection().sql(column, "sqlite")


def test_what_a_database_cannot_do_is_refused():
    with pytest.raises(BadInput, match="Did you mean 'postgresql'"):
        Selection().sql("a", "postgres")
    with pytest.raises(BadInput, match="only 15 digits"):
        Selection[Decimal]("0.12345678901234567").sql("a", "sqlite")


def test_the_test_server_keeps_its_data_through_a_crash(postgres):
    psycopg, url = require_library("psycopg"), postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7")
    postgres.stop()
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(url)
    postgres.start()
    with psycopg.connect(url) as connection:
        assert connection.execute("TABLE kept").fetchall() == [(7,)]
