"""YAML text as a tree of untyped nodes that know their lines, with aliases and merge keys resolved.

ruamel.yaml's pure parser supplies the events. Its C parser is faster, but refuses `{time: 22:00}`
and `[billing:invoices]`; its composer bounds neither nesting nor what aliases expand to.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct, structs
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from nightrun.model import limits
from nightrun.model.errors import KeyPath
from nightrun.model.text_file import pasting_fault

_NODE_WEIGHT = 16  # in characters, so that aliases of many tiny nodes count too
# Unquoted text with such an edge would be a key or value other than the one its author sees.
_PASTED_EDGE = re.compile(
    r"^[\xa0\u202f\u200b\u2060\ufeff]|[\xa0\u202f\u200b\u2060\ufeff]$|^[\u2018-\u201e].*[\u2018-\u201e]$"
).search
_QUOTE_TEMPLATE = 'Put a value that holds {{ }} in quotes, such as "{{ date }}".'


class Node(Struct, gc=False):
    value: "str | list[Node] | dict[str, Node] | None"  # None: its fault is already reported
    line: int  # in a mapping, the line of the key
    plain: bool = False  # text without quotes
    weight: int = _NODE_WEIGHT
    height: int = 0


class Fault(NamedTuple):
    line: int
    path: KeyPath
    cause: str


class _Stop(Exception):
    """A fault after which the rest of the text cannot be read."""


def read_tree(text: str) -> tuple[Node, list[Fault]]:
    yaml = YAML(typ="safe", pure=True)
    tree = _Tree(yaml.parse(text))
    try:
        return tree.document(), tree.faults
    except _Stop as stop:
        fault = Fault(*stop.args)
    except MarkedYAMLError as error:
        fault = _syntax_fault(error, text)
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        fault = Fault(line, (), f"remove the control character U+{error.character:04X}.")
    except (ValueError, OverflowError, AssertionError):  # how ruamel meets "\UFFFFFFFF" and %YAML 1.3
        fault = Fault(tree.line, (), "not valid YAML: a wrong \\ escape or %YAML version follows.")
    return Node(None, 1), [*(earlier for earlier in tree.faults if earlier.line != fault.line), fault]


def _syntax_fault(error: MarkedYAMLError, text: str) -> Fault:
    mark = error.problem_mark or error.context_mark
    if not error.problem:  # ruamel gives none for this one fault
        return Fault(
            mark.line + 1, (), "the block that this line is in begins with a line of spaces. Remove that."
        )
    # What was left open shows only further down, but is mended where it began.
    if error.context_mark and ("flow" in error.context or "scanning" in error.context):
        start = error.context_mark
    else:
        start = mark
    line = text[mark.index - mark.column :].partition("\n")[0]
    if "'\\t'" in error.problem:
        return Fault(mark.line + 1, (), "YAML does not allow a tab here. Use spaces.")
    if pasted := re.search(r"(^ *|:|^ *-)\xa0", text[: mark.index - mark.column] + line, re.MULTILINE):
        number = text.count("\n", 0, pasted.start()) + 1
        return Fault(number, (), pasting_fault(pasted[0]) or "")
    if cause := pasting_fault(line):
        return Fault(mark.line + 1, (), cause)
    if "{{" in line:
        advice = _QUOTE_TEMPLATE
    elif "escape" in error.problem:
        advice = "Text with backslashes goes in single quotes."
    else:
        advice = (
            "Check indentation, brackets and quotes. "
            "Text needs quotes if it holds ': ' or begins with one of > | ! * & % @ [ {"
        )
    where = "" if start.line == mark.line else f" in line {mark.line + 1}"
    return Fault(start.line + 1, (), f"not valid YAML: {error.problem}{where}. {advice}")


class _Tree:
    def __init__(self, source: Iterator[Any]) -> None:
        self.events = source
        self.faults: list[Fault] = []
        self.anchors: dict[str, Node] = {}
        self.expanded = 0
        self.line = 1

    def document(self) -> Node:
        next(self.events)
        if isinstance(next(self.events), events.StreamEndEvent):
            raise _Stop(1, (), "the file is empty.")
        root = self.node(next(self.events), (), 0)
        next(self.events)
        if not isinstance(after := next(self.events), events.StreamEndEvent):
            cause = "a second YAML document starts here. Remove the '---', or use two files."
            raise _Stop(after.start_mark.line + 1, (), cause)
        return root

    def refuse(self, line: int, path: KeyPath, cause: str) -> Node:
        self.faults.append(Fault(line, path, cause))
        return Node(None, line)

    def node(self, event: Any, path: KeyPath, depth: int) -> Node:
        line = self.line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            node = self.alias(event.anchor, line, path)
        elif isinstance(event, events.ScalarEvent):
            node = self.scalar(event, line, path)
        elif depth >= limits.NESTING:
            node = Node(None, line, height=1)
        elif isinstance(event, events.SequenceStartEvent):
            items: list[Node] = []
            while not isinstance(item := next(self.events), events.SequenceEndEvent):
                items.append(self.node(item, (*path, len(items)), depth + 1))
            node = _collection(items, line)
        else:
            node = self.mapping(line, path, depth)
        if depth + node.height > limits.NESTING:
            raise _Stop(line, (), f"values are nested more than {limits.NESTING} deep.")
        if isinstance(event, events.AliasEvent):
            return node
        if event.ctag is not None:
            node = self.refuse(line, path, f"YAML reads {event.tag} as a tag. Put the value in quotes.")
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def alias(self, name: str, line: int, path: KeyPath) -> Node:
        if name not in self.anchors:
            cause = f"there is no anchor &{name} above. If *{name} is meant as text, put it in quotes."
            return self.refuse(line, path, cause)
        self.expanded += self.anchors[name].weight
        if self.expanded > limits.FILE_BYTES:
            raise _Stop(line, (), f"aliases expand to more than {limits.FILE_BYTES // limits.MIB} MiB.")
        return structs.replace(self.anchors[name], line=line)

    def scalar(self, event: Any, line: int, path: KeyPath) -> Node:
        text = event.value
        if event.style in (">", "|") and not text.strip():
            cause = f'YAML reads {event.style} as the start of a block. Use quotes, such as "{event.style}5".'
            return self.refuse(line, path, cause)
        if not (event.style or text.isascii()) and (edge := _PASTED_EDGE(text)):
            cause = f"{pasting_fault(edge[0])} If it is meant, put the value in straight quotes."
            return self.refuse(line, path, cause)
        if event.style == '"' and not text.isascii():
            try:  # JSON writes one emoji as two \u escapes
                text = text.encode("utf-16", "surrogatepass").decode("utf-16")
            except UnicodeDecodeError:
                return self.refuse(line, path, "a \\u escape here is only half of a character.")
        return Node(text, line, not event.style, _NODE_WEIGHT + len(text))

    def mapping(self, line: int, path: KeyPath, depth: int) -> Node:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] | None = None
        readable = True
        while not isinstance(event := next(self.events), events.MappingEndEvent):
            key = self.node(event, path, depth + 1)
            name = key.value if isinstance(key.value, str) else ""
            value = self.node(next(self.events), (*path, name), depth + 1)
            value.line = key.line
            if not name:
                readable = False
                if isinstance(key.value, dict):
                    self.refuse(key.line, path, f"YAML reads {{{{ as a mapping. {_QUOTE_TEMPLATE}")
                elif key.value is not None:
                    self.refuse(key.line, path, "a key must be text, and not empty.")
            elif name == "<<" and key.plain:
                if merged is not None:
                    self.refuse(key.line, path, "'<<' is repeated. Write <<: [*first, *second].")
                merged = self.merge(value, path)
            elif name in entries:
                cause = (
                    f"{name!r} is repeated; it is also in line {entries[name].line}. Rename or remove one."
                )
                self.refuse(key.line, path, cause)
            else:
                entries[name] = value
        return _collection({**(merged or {}), **entries}, line) if readable else Node(None, line)

    def merge(self, node: Node, path: KeyPath) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        for source in reversed(node.value) if isinstance(node.value, list) else [node]:
            if isinstance(source.value, dict):
                merged.update(source.value)
            elif source.value is not None:
                self.refuse(node.line, path, "'<<' takes a mapping, such as <<: *defaults.")
        return merged


def _collection(value: list[Node] | dict[str, Node], line: int) -> Node:
    children = value.values() if isinstance(value, dict) else value
    weight = _NODE_WEIGHT + sum(child.weight for child in children)
    weight += sum(map(len, value)) if isinstance(value, dict) else 0
    return Node(value, line, False, weight, 1 + max((child.height for child in children), default=0))
