"""An operation's arguments as a command line, and as the fields of a form."""

from collections.abc import Mapping
from html.parser import HTMLParser
from typing import Any

import click

from nightrun.cli.main import nightrun
from nightrun.operations.routes import wire_name

Fields = list[tuple[str, str]]


def as_words(name: str, arguments: Mapping[str, Any]) -> list[str]:
    command: Any = nightrun
    for word in name.split():
        command = command.get_command(click.Context(command), word)
    known = {param.name: param for param in command.params}
    options = [
        f"{known[key].opts[-1]}={text}" if value is not True else known[key].opts[-1]
        for key, value in arguments.items()
        if isinstance(known[key], click.Option)
        for text in _texts(value)
    ]
    in_order = [key for key, param in known.items() if isinstance(param, click.Argument) and key in arguments]
    return [*name.split(), *options, "--", *(text for key in in_order for text in _texts(arguments[key]))]


def as_fields(arguments: Mapping[str, Any]) -> Fields:
    return [(wire_name(key), text) for key, value in arguments.items() for text in _texts(value)]


def _texts(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={text}" for name, each in value.items() for text in _texts(each)]
    return [str(each) for each in value] if isinstance(value, list) else [str(value)]


def filled_in(page: str) -> dict[str, list[str]]:
    """What a browser would post of a page's fields, if nothing were changed."""
    reader = _FieldReader()
    reader.feed(page)
    return reader.fields


class _FieldReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, list[str]] = {}
        self._open: list[str] = []  # the values of the text area or list that is being read

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {key: value or "" for key, value in attrs}
        is_unticked = given.get("type") in ("checkbox", "radio") and "checked" not in given
        if tag in ("input", "textarea", "select") and "name" in given and not is_unticked:
            self._open = self.fields.setdefault(given["name"], [])
            self._open.append(given.get("value", ""))
        elif tag == "option" and "selected" in given:
            self._open[-1] = given.get("value", "")

    def handle_data(self, data: str) -> None:
        if self.lasttag == "textarea" and self._open:
            self._open[-1] += data.removeprefix("\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == "textarea":
            self._open = []
