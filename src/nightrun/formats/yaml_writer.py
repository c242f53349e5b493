"""Writes plain data as YAML that is pleasant to read and that reads back the same."""

import io
import re
import sys
from collections.abc import Iterator

from ruamel.yaml import YAML, events
from ruamel.yaml.tag import Tag

from nightrun.formats.typed_yaml import BOOLEANS

# Nothing that any YAML reader could take for a number, a time or markup.
_PLAIN = re.compile(r"(?!.*(: | #))([^\W\d]|\.{0,2}/|--?[a-z]|\d+[a-z]{1,2}\Z).*(?<![ :])")
_INLINE_LENGTH = 80
_TEXT = Tag(suffix="tag:yaml.org,2002:str")  # never written, but the emitter fails on "" without a tag


def write_yaml(data: object) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.width = sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    start = [events.StreamStartEvent(), events.DocumentStartEvent()]
    end = [events.DocumentEndEvent(), events.StreamEndEvent()]
    text = io.StringIO()
    yaml.emit([*start, *_events(data), *end], text)
    return text.getvalue()


def _events(data: object, inline: bool = False) -> Iterator[events.Event]:
    if isinstance(data, dict):
        yield events.MappingStartEvent(None, None, True, flow_style=False)
        for key, value in data.items():
            yield from _events(key, inline=True)
            yield from _events(value)
        yield events.MappingEndEvent()
    elif isinstance(data, (list, tuple)):
        short = not any(isinstance(item, (dict, list, tuple)) or "\n" in str(item) for item in data)
        short = short and sum(len(str(item)) + 2 for item in data) <= _INLINE_LENGTH
        yield events.SequenceStartEvent(None, None, True, flow_style=short)
        for item in data:
            yield from _events(item, inline=short)
        yield events.SequenceEndEvent()
    elif isinstance(data, str):
        yield events.ScalarEvent(None, _TEXT, (True, True, True), data, style=_style(data, inline))
    else:
        yield events.ScalarEvent(
            None, None, (True, True, True), "null" if data is None else str(data).lower()
        )


def _style(text: str, inline: bool) -> str | None:
    if text.isprintable():
        if _PLAIN.fullmatch(text) and text.lower() not in (*BOOLEANS, "null"):
            return None
        return "'" if '"' in text or "\\" in text else '"'
    # A block cannot show blank space at its edges plainly.
    tidy = text.removesuffix("\n") == text.strip() and text.replace("\n", "").replace("\t", "").isprintable()
    return "|" if tidy and text.strip() and "\n" in text and not inline else '"'
