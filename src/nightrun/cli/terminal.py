"""Text for a terminal or a pipe: tables and fields in which users' text cannot act as escape codes."""

import datetime as dt
import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

import click
import msgspec

from nightrun.model.text import printable

_GAP = "  "
_NARROWEST = 20
_COLOURS = {"finished": "green", "active": "cyan", "ready": "yellow", "cancelled": "red", "failed": "red"}


def show(lines: Iterable[str], *, err: bool = False) -> None:
    """The lines must be safe already: made by this module, or of nightrun's own words."""
    if text := "".join(f"{line}\n" for line in lines):
        click.echo(text, nl=False, err=err, color=False if os.environ.get("NO_COLOR") else None)


def write(data: bytes, *, err: bool = False) -> None:
    """Unchanged and complete. Under $PYTHONUNBUFFERED one write may take only a part, which click.echo ignores."""
    if stream := sys.stderr if err else sys.stdout:
        rest = memoryview(data)
        while rest:
            rest = rest[stream.buffer.write(rest) :]
        stream.buffer.flush()


def note(text: str) -> None:
    """For the person at the keyboard, not for the next program in the pipe."""
    show(lines(text), err=True)


def width() -> int | None:
    """None for a pipe or file, where nothing is cut or wrapped."""
    return shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else None


def lines(text: str, indent: str = "") -> list[str]:
    parts = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    return [indent + printable(part.expandtabs()) for part in parts]


def spell(value: object) -> str:
    """Any value as people read it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None).isoformat(" ", "seconds")
    if isinstance(value, list | tuple):
        return ", ".join(map(spell, value))
    return msgspec.json.encode(value).decode() if isinstance(value, dict) else str(value)


def fields(values: Mapping[str, object]) -> Iterator[str]:
    """A label and a value on each line. Empty values are left out."""
    shown = {label: text for label, value in values.items() if (text := spell(value))}
    margin = max(map(len, shown), default=0) + len(_GAP)
    for label, text in shown.items():
        parts = [part for line in lines(text) for part in wrap(line, margin)]
        for index, part in enumerate(parts):
            yield ("" if index else label).ljust(margin) + part


def wrap(line: str, margin: int = 0) -> list[str]:
    """Between words, to what a terminal has left beside a margin."""
    if not (columns := width()):
        return [line]
    room = max(columns - margin, _NARROWEST)
    return textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False) or [""]


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, cut: bool = False) -> Iterator[str]:
    """Empty columns are left out. Only the last column gives way to a narrow terminal: wrapped, or else cut."""
    rows = list(rows)
    cells = [[printable(spell(value)) for value in row] for row in rows]
    *fixed, last = range(len(headers))
    widths = {
        index: max(map(_columns, [headers[index], *(row[index] for row in cells)]))
        for index in fixed
        if any(row[index] for row in cells)
    }
    numbers = {index for index in widths if all(type(row[index]) in (int, type(None)) for row in rows)}
    margin, columns = sum(widths.values()) + len(_GAP) * len(widths), width()
    heading = [*headers[:last], headers[last] if any(row[last] for row in cells) else ""]
    for row in [heading, *cells]:
        line = ""
        for index, size in widths.items():
            padding = " " * (size - _columns(row[index]))
            cell = _coloured(row[index]) if columns and headers[index] == "STATUS" else row[index]
            line += (padding + cell if index in numbers else cell + padding) + _GAP
        if not columns or margin + _columns(row[last]) <= columns:
            yield (line + row[last]).rstrip()
        elif cut:
            yield (line + _cut(row[last], columns - margin)).rstrip()
        elif columns - margin >= max([_NARROWEST, *map(_columns, row[last].split())]):
            yield line + f"\n{' ' * margin}".join(wrap(row[last], margin))
        else:
            yield "\n    ".join([line.rstrip(), *(wrap(row[last], 4) if row[last] else [])])


def _cut(text: str, room: int) -> str:
    text = text[:room]
    while text and _columns(text) > room - 3:
        text = text[:-1]
    return f"{text}..." if len(text) > 3 else ""


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each)
    )


def _coloured(status: str) -> str:
    colour = _COLOURS.get(status.partition("/")[0].partition(",")[0])
    return click.style(status, fg=colour) if colour else status
