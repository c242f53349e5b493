"""Reading CSV as people save it. Every value is text, so 007 keeps its zeros."""

import csv
import math
import re
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from nightrun.model.errors import BadInput
from nightrun.model.limits import CSV_COLUMNS, CSV_LINE_LENGTH
from nightrun.model.parallel import RowSource
from nightrun.sources.csv_values import date_reader, number_reader
from nightrun.sources.fields import SUM_LABELS, Row, Rows, folded, in_batches

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 100
_UNDECODED = re.compile("[\udc80-\udcff]").search
_ENCODINGS = (
    "Save it as 'CSV UTF-8', or name its encoding beside 'csv': "
    "'encoding: cp1252' for Excel's plain CSV in the West, 'encoding: utf-16' for its Unicode text."
)


class _Header(NamedTuple):
    fitness: tuple[int, bool, int, int]
    delimiter: str
    line: int
    fields: list[str]


def csv_rows(path: Path, written: RowSource, expected: Collection[str]) -> Rows:
    encoding = written.encoding or "UTF-8"
    with closing(_lines(path, encoding)) as all_lines:
        lines, size = [], 0
        for line in islice(all_lines, _SAMPLE_LINES):
            lines.append(line)
            if (size := size + len(line)) > CSV_LINE_LENGTH:
                break
    names = set(map(folded, expected))
    headers = [header for delimiter in _DELIMITERS if (header := _header(lines, delimiter, names))]
    if not headers:
        if any(len(line) > csv.field_size_limit() for line in lines):
            raise BadInput(f"{path}: {_long_value()}")
        raise BadInput(f"{path} is empty. It needs at least a line with the names of its columns.")
    header = max(headers, key=lambda each: each.fitness)
    if len(header.fields) > CSV_COLUMNS:
        raise BadInput(
            f"{path} has {len(header.fields):,} columns, and the limit is {CSV_COLUMNS:,}. Export fewer."
        )

    def column(field: int) -> Iterator[str]:
        return filter(None, (row[field] for row in _rows(path, encoding, header)))

    number = number_reader(str(path), written.decimal, header.delimiter, column)
    notes: list[str] = []

    def without_sum(rows: Iterator[Row]) -> Iterator[Row]:
        if not (last := next(rows, None)):
            return
        for row in rows:
            yield last
            last = row
        if _is_sum(last, column, number):
            notes.append(f"The last row of {path} is the sum of the others, so it is left out.")
        else:
            yield last

    return Rows(
        str(path),
        [name or f"column_{place}" for place, name in enumerate(header.fields, 1)],
        in_batches(without_sum(_rows(path, encoding, header))),
        number,
        date_reader(str(path), column),
        notes,
    )


def _is_sum(row: Row, column: Callable[[int], Iterator[str]], number: Callable[[int, str], str]) -> bool:
    """Its label is not enough, since a customer may be called Total."""
    if next(filter(None, row)).removesuffix(":") not in SUM_LABELS:
        return False
    for field, text in enumerate(row):
        with suppress(ValueError, OverflowError):
            total = float(number(field, text or "none"))
            with_itself = math.fsum(float(number(field, each)) for each in column(field))
            if total and math.isclose(with_itself, 2 * total):
                return True
    return False


def _lines(path: Path, encoding: str) -> Generator[str, None, None]:
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file. Name the CSV file itself.")
        # What cannot be decoded comes as surrogates, so that the message can name its line.
        with open(path, encoding=encoding, errors="surrogateescape", newline="") as file:
            for number, line in enumerate(iter(partial(file.readline, CSV_LINE_LENGTH + 1), ""), 1):
                if "\0" in line or (not line.isascii() and _UNDECODED(line)):
                    raise BadInput(f"{path}:{number}: this line is not text in {encoding}. {_ENCODINGS}")
                if len(line) > CSV_LINE_LENGTH:
                    raise BadInput(f"{path}:{number}: a line has at most {CSV_LINE_LENGTH:,} characters.")
                yield line.lstrip("\ufeff")  # files that were joined have one in the middle
    except OSError as error:
        raise BadInput(f"{path}: cannot read it: {error.strerror}.") from None
    except UnicodeError:
        raise BadInput(f"{path} is not text in {encoding}. {_ENCODINGS}") from None


def _long_value() -> str:
    return f"a value has more than {csv.field_size_limit():,} characters, or its closing quote is missing."


def _header(lines: list[str], delimiter: str, expected: set[str]) -> _Header | None:
    """The row with the most expected names, or else the first that is as full as most rows are."""
    reader, rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), []
    with suppress(csv.Error):
        for cells in reader:
            names = [cell.strip() for cell in cells]
            if any(names) and not names[0].lower().startswith("sep="):
                rows.append((reader.line_num, names, sum(map(bool, names))))
    if not rows:
        return None
    usual = max(mode(width for _, _, width in reversed(rows)), 2)
    splits = mode(len(names) for _, names, _ in reversed(rows)) > 1

    def fitness(line: int, names: list[str], width: int) -> tuple[int, bool, int, int]:
        return len(expected.intersection(map(folded, names))), splits and width >= usual, -line, width

    line, names, width = max(rows, key=lambda row: fitness(*row))
    while not names[-1]:
        names.pop()
    return _Header(fitness(line, names, width), delimiter, line, names)


def _rows(path: Path, encoding: str, header: _Header) -> Iterator[Row]:
    width = len(header.fields)
    # Joined files and printed pages repeat the header. In a single column it may be a value.
    repeated = [name or None for name in header.fields] if width > 1 else None
    lines = islice(_lines(path, encoding), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            row = [cell.strip() or None for cell in cells]
            if len(row) != width:
                if any(row[width:]):
                    raise csv.Error(f"it has {len(row)} values for {width} columns")
                row = (row + [None] * width)[:width]
            if any(row) and row != repeated:
                yield row
    except csv.Error as error:
        advice = f'Put "quotes" around a value that holds {header.delimiter!r}, and double each quote in it.'
        cause = _long_value() if "field limit" in str(error) else f"{error}. {advice}"
        raise BadInput(f"{path}:{header.line + reader.line_num}: cannot read this row: {cause}") from None
