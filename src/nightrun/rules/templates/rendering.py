"""Fills in `{{ }}`. `{%` and `{#` are plain text.

A BadInput from here quotes the template; the caller adds the place. What a template fills in must never be
expanded again, so render each value only once.
"""

import datetime as dt
import re
from typing import Any

import msgspec

from nightrun.model.errors import BadInput
from nightrun.model.filled import HIDDEN, Filled, marked
from nightrun.model.limits import ARGUMENT_BYTES, RENDERED_BYTES
from nightrun.model.values import to_json
from nightrun.rules.templates.filters import as_text
from nightrun.rules.templates.inspecting import is_templated
from nightrun.rules.templates.names import Context, evaluate
from nightrun.rules.templates.syntax import Expression, Filtered, Term, fault, parse


def render_text(text: str, context: Context) -> str:
    """The text, filled in. Lists and dicts read as JSON; None is an error."""
    return str(_joined(text, context, _Room())) if "{{" in text else text


def render_marked(path: str, context: Context) -> Filled:
    """A file's pattern, filled in, with the mask that tells written wildcards from data."""
    filled = _joined(path, context, _Room())
    if filled.has_gap:
        raise fault(path, "a value is empty, so it would name other files.")
    return filled


def render_folder(path: str, context: Context) -> str:
    """A `cwd`. What is filled in cannot lead out of the folder that is written before it."""
    if "{{" not in path:
        return path
    filled = _joined(path, context, _Room())
    if filled.has_gap:
        raise fault(path, "a value is empty, so it would name another folder.")
    for found in re.finditer(r"(?<![^/])\.\.(?![^/])", filled):
        if HIDDEN in filled.mask[max(found.start() - 1, 0) : found.end() + 1]:
            raise fault(path, "a value holds '..'. Write that part in 'cwd' itself, or give a full path.")
    return str(filled)


def render_argument(word: str, context: Context) -> str:
    """Exactly one argument of a command. It begins with '-' only if `word` does."""
    if "{{" not in word:
        return word
    argument = render_text(word, context)
    if argument.startswith("-") and not word.startswith("-"):
        raise fault(word, "its value begins with '-', so the command would take it for an option.")
    if "\0" in argument:
        raise fault(word, "its value holds a NUL character, which no argument can.")
    if len(argument.encode(errors="replace")) > ARGUMENT_BYTES:
        raise fault(word, f"an argument has at most {ARGUMENT_BYTES:,} bytes. Pass a file's path instead.")
    return argument


def render_value(value: Any, context: Context) -> Any:
    """A JSON value, filled in at any depth. Text that is exactly one `{{ }}` takes its value's type.

    Hand the result to a program's `arguments` as it is, not by way of JSON: its text is `Filled`, which
    tells a Selection what to take literally. `to_json` accepts it; `model.filled.unmarked` makes it plain.
    """
    return _rendered(value, context, _Room())


class _Room:
    """Stops many small templates from multiplying a large value."""

    left = RENDERED_BYTES

    def take(self, text: str) -> str:
        self.left -= len(text)
        if self.left < 0:
            raise BadInput(f"templates fill in at most {RENDERED_BYTES:,} characters. Pass a file's path.")
        return text


def _rendered(value: Any, context: Context, room: _Room) -> Any:
    if isinstance(value, dict):
        return {key: _rendered(item, context, room) for key, item in value.items()}
    if not is_templated(value):
        return value
    if not isinstance(value, str):
        return [_rendered(item, context, room) for item in value]
    match parse(value):
        case [Expression(source, term)]:
            try:
                found = evaluate(term, context)
                found = as_text(found) if isinstance(found, dt.date) else found
                plain = msgspec.json.decode(room.take(to_json(found, "its value", RENDERED_BYTES)))
            except BadInput as error:
                raise fault(source, error) from None
            return marked(plain, literal=not _is_selection(term))
    return _joined(value, context, room)


def _is_selection(term: Term) -> bool:
    return isinstance(term, Filtered) and term.filter == "selection"


def _joined(text: str, context: Context, room: _Room) -> Filled:
    parts, masks = [], []
    for piece in parse(text):
        if isinstance(piece, str):
            part = mask = piece
        else:
            try:
                part = room.take(as_text(evaluate(piece.term, context)))
            except BadInput as error:
                raise fault(piece.source, error) from None
            mask = part if _is_selection(piece.term) else HIDDEN * len(part)
        parts.append(part)
        masks.append(mask)
    return Filled("".join(parts), "".join(masks), has_gap="" in parts)
