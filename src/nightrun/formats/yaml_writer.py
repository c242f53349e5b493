"""Writes plain data as YAML that is pleasant to read and that reads back the same.

An apply writes each job that it changes, and ruamel.yaml's emitter took longer for that than all the checks.
"""

import re
from collections.abc import Iterator

from nightrun.formats.typed_yaml import BOOLEANS

# Nothing that any YAML reader could take for a number, a time or markup.
_PLAIN = re.compile(r"(?!.*(: | #))([^\W\d]|\.{0,2}/|--?[a-z]|\d+[a-z]{1,2}\Z).*(?<![ :])")
_MARKUP_IN_BRACKETS = re.compile(r"[,\[\]{}]")
_WORDS = {*BOOLEANS, "null"}
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", '"': '\\"', "\\": "\\\\"}
_INLINE_LENGTH = 80
_KEY_LENGTH = 1000  # a reader looks no further than 1,024 characters for a key's colon


def write_yaml(data: object) -> str:
    return "".join(f"{line}\n" for line in _lines(data))


def _lines(data: object) -> Iterator[str]:
    """Without the indentation of what is around it."""
    if _is_nested(data) and isinstance(data, dict):
        for key, value in data.items():
            name = _inline(key)
            if len(name) > _KEY_LENGTH:
                yield f"? {name}"
                name = ""
            if _is_nested(value):
                yield f"{name}:"
                yield from _indented(_lines(value))
            else:
                yield from _after(f"{name}: ", value)
    elif _is_nested(data) and isinstance(data, (list, tuple)):
        for item in data:
            yield from _after("- ", item)
    elif isinstance(data, str) and _is_block(data):
        yield "|" if data.endswith("\n") else "|-"
        yield from data.removesuffix("\n").split("\n")
    else:
        yield _inline(data)


def _after(opening: str, data: object) -> Iterator[str]:
    lines = _lines(data)
    yield opening + next(lines)
    yield from _indented(lines)


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (line and f"  {line}" for line in lines)


def _is_nested(data: object) -> bool:
    """Whether it has a line for each of its entries."""
    if isinstance(data, (list, tuple)):
        is_flat = not any(isinstance(item, (dict, list, tuple)) or "\n" in str(item) for item in data)
        return not is_flat or sum(len(str(item)) + 2 for item in data) > _INLINE_LENGTH
    return isinstance(data, dict) and bool(data)


def _is_block(text: str) -> bool:
    # A block cannot show blank space at its edges plainly.
    is_tidy = "\n" in text and text.removesuffix("\n") == text.strip() != ""
    return is_tidy and text.replace("\n", "").replace("\t", "").isprintable()


def _inline(data: object, in_brackets: bool = False) -> str:
    if isinstance(data, str):
        return _text(data, in_brackets)
    if isinstance(data, (list, tuple)):
        return f"[{', '.join(_inline(item, in_brackets=True) for item in data)}]"
    return "null" if data is None else str(data).lower()


def _text(text: str, in_brackets: bool) -> str:
    if not text.isprintable():
        return f'"{"".join(map(_escaped, text))}"'
    is_plain = _PLAIN.fullmatch(text) and text.lower() not in _WORDS
    if is_plain and not (in_brackets and _MARKUP_IN_BRACKETS.search(text)):
        return text
    if is_plain or '"' in text or "\\" in text:
        return "'" + text.replace("'", "''") + "'"
    return f'"{text}"'


def _escaped(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    code = ord(character)
    return f"\\x{code:02X}" if code < 0x100 else f"\\u{code:04X}" if code < 0x10000 else f"\\U{code:08X}"
