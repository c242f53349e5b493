"""Rows from databases, CSV files and programs."""

import re
from collections import namedtuple
from dataclasses import make_dataclass
from itertools import count, islice

import pytest
from worklists import Erp

from nightrun.model.errors import BadInput, NightrunError
from nightrun.model.parallel import RowSource
from nightrun.model.settings import Source
from nightrun.model.step import Secret
from nightrun.sources.rows import rows


def read(origins, expected=(), **written):
    with rows(RowSource(**written), origins, expected=expected) as found:
        return [dict(zip(found.fields, row, strict=True)) for row in found.each()]


@pytest.fixture
def files(tmp_path):
    return Erp(tmp_path)


def test_a_table_and_a_query(erp):
    erp.table("things", '"50%" integer, name text', [(1, "é"), (2, None)])
    assert read(erp.origins, source="erp", table="things") == [
        {"50%": 1, "name": "é"},
        {"50%": 2, "name": None},
    ]
    assert read(erp.origins, source="erp", sql="SELECT name FROM things WHERE name LIKE '%';") == [
        {"name": "é"}
    ]


def test_rows_are_streamed(erp):
    erp.table("things", "n integer", [])
    endless = "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up) SELECT n FROM up"
    with rows(RowSource(source="erp", sql=endless), erp.origins) as found:
        assert list(islice(found.each(), 2)) == [(1,), (2,)]


def test_nothing_can_be_changed(erp):
    erp.table("things", "n integer", [(1,)])
    for sql in ("DELETE FROM things", "SELECT 1) AS a; COMMIT; DELETE FROM things; SELECT * FROM (SELECT 1"):
        with pytest.raises(BadInput):
            read(erp.origins, source="erp", sql=sql)
    assert read(erp.origins, source="erp", table="things") == [{"n": 1}]


def test_a_missing_sqlite_file_is_not_created(files):
    with pytest.raises(BadInput, match=r"source 'erp': there is no file .*erp\.db"):
        read(files.origins, source="erp", table="things")
    assert list(files.folder.iterdir()) == []


def test_a_password_comes_from_a_file_and_is_never_shown(files, postgres_url):
    password = re.search(r":(\w+)@", postgres_url)[1]
    source = Source(url=postgres_url.replace(f":{password}", ""), password=Secret(from_file="password"))
    origins = files.origins._replace(sources={"erp": source})
    (files.folder / "password").write_text(password + "\n")
    assert read(origins, source="erp", sql="SELECT current_setting('transaction_read_only') AS r") == [
        {"r": "on"}
    ]
    with pytest.raises(BadInput, match=r'column "x\*\*\*" does not exist'):
        read(origins, source="erp", sql=f"SELECT x{password}")
    (files.folder / "password").write_text("canary")
    with pytest.raises(NightrunError, match="authentication failed") as caught:
        read(origins, source="erp", sql="SELECT 1")
    assert "canary" not in str(caught.value)


PLAIN = "key,name\n007,Müller\n8,\n"


@pytest.mark.parametrize("expected", [(), ("Key",)])
@pytest.mark.parametrize(
    "data",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8", "utf-8-sig")),
        *(PLAIN.replace(",", delimiter).encode() for delimiter in (";", "\t", " , ")),
        *(PLAIN.replace("\n", end).encode() for end in ("\r\n", "\r", "\n\n", ",\n,,\n")),
        ("sep=;\n" + PLAIN.replace(",", ";")).encode(),
        ("Open orders, January;\n\n" + PLAIN.replace(",", ";")).encode(),
        ("Key\n" + PLAIN).encode(),
        PLAIN.replace("8,", "\ufeffkey,name\n8,").encode(),
    ],
)
def test_csv_as_people_save_it(files, data, expected):
    (files.folder / "a.csv").write_bytes(data)
    assert read(files.origins, expected, csv="a.csv") == [
        {"key": "007", "name": "Müller"},
        {"key": "8", "name": None},
    ]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_is_read_only_if_it_is_named(files, encoding, line):
    (files.folder / "a.csv").write_bytes(PLAIN.encode(encoding))
    with pytest.raises(BadInput, match=f"a.csv:{line}: this line is not text in UTF-8.*'encoding: cp1252'"):
        read(files.origins, csv="a.csv")
    assert read(files.origins, csv="a.csv", encoding=encoding)[0] == {"key": "007", "name": "Müller"}


@pytest.mark.parametrize(("last", "kept"), [("Total;1.003,5", 2), ("Summe:;1003,50", 2), ("Total;7", 3)])
def test_a_last_row_is_left_out_only_if_it_is_the_sum(files, last, kept):
    (files.folder / "a.csv").write_text(f"key;n\na;1.001\nb;2,5\n{last}\n")
    with rows(RowSource(csv="a.csv"), files.origins) as found:
        assert (len(list(found.each())), len(found.notes)) == (kept, 3 - kept)


def test_columns_without_a_name_get_one(files):
    (files.folder / "a.csv").write_text(",key,,n\n0,a,,1\n")
    assert list(read(files.origins, ["key"], csv="a.csv")[0]) == ["column_1", "key", "column_3", "n"]


def dates(files, *values):
    (files.folder / "a.csv").write_text("key;day\n" + "".join(f"k;{value}\n" for value in values))
    with rows(RowSource(csv="a.csv"), files.origins) as found:
        return [found.date(1, row[1]) for row in found.each()]


def test_a_date_is_read_by_the_others_in_its_column_or_named_as_ambiguous(files):
    assert dates(files, "1/2/2027", "1/31/2027") == ["2027-01-02", "2027-01-31"]
    assert dates(files, "01/02/2027", "31/01/2027 6:30") == ["2027-02-01", "2027-01-31 06:30"]
    assert dates(files, "01.02.2027", "1 Feb 2027", "2027/2/1", "20270201") == ["2027-02-01"] * 4
    assert dates(files, "46471", "30.02.2027") == ["46471", "30.02.2027"]
    for others in ([], ["2027/01/31"], ["31/01/2027", "01/31/2027"]):
        with pytest.raises(BadInput, match="'01/02/2027' may mean 2027-01-02 or 2027-02-01"):
            dates(files, "01/02/2027", *others)


def numbers(files, *values, **written):
    (files.folder / "a.csv").write_text("key;n\n" + "".join(f"k;{value}\n" for value in values))
    with rows(RowSource(csv="a.csv", **written), files.origins) as found:
        return [float(found.number(1, row[1])) for row in found.each()]


def test_a_number_is_read_by_the_others_in_its_column_or_named_as_ambiguous(files):
    assert numbers(files, "1.234", "2,5", "1 234,5") == [1234, 2.5, 1234.5]
    assert numbers(files, "1.234", "1,234.5", "0.125") == [1.234, 1234.5, 0.125]
    with pytest.raises(BadInput, match=r"'1,234' may mean 1.234 or 1234. Add 'decimal"):
        numbers(files, "1,234", "7")
    assert numbers(files, "1,234", "1.234,50-", decimal="comma") == [1.234, -1234.5]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\n\n", "is empty"),
        (b"PK\x03\x04\0\0", "not text"),
        (b"key,n\na,1\nb,2\nc,3,5\n", "a.csv:4: .* 3 values for 2 columns"),
        (b'key,n\na,1\n"b,2\nc,3\n', "cannot read this row"),
        pytest.param(b"key\n" + b"a\n" * 200 + b"b\0\n", "a.csv:202: .* not text", id="late NUL"),
        pytest.param(b"key\n" + b"a," * 2**20, "a.csv:2: a line has at most", id="long line"),
        pytest.param(b"key\n" + b"a" * 2**18, "a.csv:2: .* more than 131,072", id="long value"),
    ],
)
def test_a_broken_csv_file(files, data, message):
    (files.folder / "a.csv").write_bytes(data)
    with pytest.raises(BadInput, match=message):
        read(files.origins, csv="a.csv")


@pytest.mark.parametrize("row", [{"n": 1}, namedtuple("Row", "n")(1), make_dataclass("Row", "n")(1), 1])
def test_a_program_gives_rows_with_names_or_plain_values(files, row):
    files.programs["m:rows"] = lambda: [row]
    assert read(files.origins, ["n"], program="m:rows") == [{"n": 1}]


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (lambda: None, "returned None"),
        (lambda: [(1, 2)], "have no names"),
        (lambda: [{"a": 1}, {"b": 1}], "row 2 has the fields"),
        (lambda: (1 // (3 - n) for n in count()), r"test_rows.py:\d+: ZeroDivisionError"),
    ],
)
def test_a_faulty_program(files, program, message):
    files.programs["m:rows"] = program
    with pytest.raises(BadInput, match=message):
        read(files.origins, program="m:rows")
