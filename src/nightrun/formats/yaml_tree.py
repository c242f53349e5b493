"""YAML text as a tree of untyped nodes that know their lines, with aliases and merge keys resolved.

libyaml supplies the events. PyYAML's composer bounds neither nesting nor what aliases expand to.
"""

import re
from typing import Any, NamedTuple

from msgspec import Struct, structs
from yaml import CBaseLoader, MarkedYAMLError, events

from nightrun.formats.yaml_masks import Masked
from nightrun.model import limits
from nightrun.model.errors import KeyPath
from nightrun.model.text_file import pasting_fault

_NODE_WEIGHT = 16  # in characters, so that aliases of many tiny nodes count too
# Unquoted text with such an edge would be a key or value other than the one its author sees.
_PASTED_EDGE = re.compile(
    r"^[\xa0\u202f\u200b\u2060\ufeff]|[\xa0\u202f\u200b\u2060\ufeff]$|^[\u2018-\u201e].*[\u2018-\u201e]$"
).search
_CONTROL = re.compile("[^\t\n\r -~\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]").search
_BLANK_BLOCK_START = re.compile(r"[|>][-+]? *\n(?: *\n)+ +\S.*\Z").search
_TOO_DEEP = f"values are nested more than {limits.NESTING} deep."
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
    if control := _CONTROL(text):
        line = text.count("\n", 0, control.start()) + 1
        return Node(None, 1), [Fault(line, (), f"remove the control character U+{ord(control[0]):04X}.")]
    tree = _Tree(Masked(text))
    try:
        return tree.document(), tree.faults
    except _Stop as stop:
        fault = Fault(*stop.args)
    except MarkedYAMLError as error:
        fault = _syntax_fault(error, text)
    return Node(None, 1), [*(earlier for earlier in tree.faults if earlier.line != fault.line), fault]


def _syntax_fault(error: Any, text: str) -> Fault:
    mark, lines = error.problem_mark, re.split(r"\r\n?|\n", text)
    # libyaml adds the line break that the last line lacks.
    number = min(mark.line + 1, len(lines))
    line, context = lines[number - 1], error.context or ""
    # What was left open shows only further down, but is mended where it began.
    start = min(error.context_mark.line + 1, number) if "flow" in context or "scanning" in context else number
    if "tab character" in error.problem or line[mark.column :].startswith("\t"):
        return Fault(number, (), "YAML does not allow a tab here. Use spaces.")
    above = "\n".join(lines[:number])
    if pasted := re.search(r"(^ *|:|^ *-)\xa0", above, re.MULTILINE):
        return Fault(above.count("\n", 0, pasted.start()) + 1, (), pasting_fault(pasted[0]) or "")
    if "block" in context and _BLANK_BLOCK_START(above):
        return Fault(number, (), "the block that this line is in begins with a line of spaces. Remove that.")
    if cause := pasting_fault(line):
        return Fault(number, (), cause)
    if "nesting" in error.problem:
        return Fault(number, (), _TOO_DEEP)
    if "anchor" in context:
        return Fault(
            number, (), "YAML reads & as the start of an anchor. Name it with letters, or use quotes."
        )
    if "alias" in context:
        return Fault(
            number, (), "YAML reads * as the start of an alias. If it is meant as text, put it in quotes."
        )
    if "tag" in context:
        return Fault(number, (), "YAML reads ! as a tag. Put the value in quotes.")
    if "{{" in line:
        advice = _QUOTE_TEMPLATE
    elif "escape" in error.problem or "hexdecimal" in error.problem:
        advice = "Text with backslashes goes in single quotes."
    else:
        advice = (
            "Check indentation, brackets and quotes. "
            "Text needs quotes if it holds ': ' or begins with one of > | ! * & % @ [ {"
        )
    where = "" if start == number else f" in line {number}"
    return Fault(start, (), f"not valid YAML: {error.problem}{where}. {advice}")


class _Tree:
    def __init__(self, masked: Masked) -> None:
        self.masked = masked
        self.next_event: Any = CBaseLoader(masked.text).get_event
        self.faults: list[Fault] = []
        self.anchors: dict[str, Node] = {}
        self.expanded = 0

    def document(self) -> Node:
        self.next_event()
        if isinstance(self.next_event(), events.StreamEndEvent):
            raise _Stop(1, (), "the file is empty.")
        root = self.node(self.next_event(), (), 0)
        self.next_event()
        if not isinstance(after := self.next_event(), events.StreamEndEvent):
            cause = "a second YAML document starts here. Remove the '---', or use two files."
            raise _Stop(after.start_mark.line + 1, (), cause)
        return root

    def refuse(self, line: int, path: KeyPath, cause: str) -> Node:
        self.faults.append(Fault(line, path, cause))
        return Node(None, line)

    def node(self, event: Any, path: KeyPath, depth: int) -> Node:
        line, kind = event.start_mark.line + 1, type(event)
        if kind is events.ScalarEvent:
            node = self.scalar(event, line, path)
        elif kind is events.AliasEvent:
            node = self.alias(event.anchor, line, path)
        elif depth >= limits.NESTING:
            node = Node(None, line, height=1)
        elif kind is events.SequenceStartEvent:
            items: list[Node] = []
            while not isinstance(item := self.next_event(), events.SequenceEndEvent):
                items.append(self.node(item, (*path, len(items)), depth + 1))
            node = _collection(items, line)
        else:
            node = self.mapping(line, path, depth)
        if depth + node.height > limits.NESTING:
            raise _Stop(line, (), _TOO_DEEP)
        if kind is events.AliasEvent:
            return node
        if event.tag is not None:
            tag = self.masked.restored(event.tag)
            node = self.refuse(line, path, f"YAML reads {tag} as a tag. Put the value in quotes.")
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def alias(self, name: str, line: int, path: KeyPath) -> Node:
        if name not in self.anchors:
            name = self.masked.restored(name)
            cause = f"there is no anchor &{name} above. If *{name} is meant as text, put it in quotes."
            return self.refuse(line, path, cause)
        self.expanded += self.anchors[name].weight
        if self.expanded > limits.FILE_BYTES:
            raise _Stop(line, (), f"aliases expand to more than {limits.FILE_BYTES // limits.MIB} MiB.")
        return structs.replace(self.anchors[name], line=line)

    def scalar(self, event: Any, line: int, path: KeyPath) -> Node:
        text = event.value
        if self.masked.word in text:
            text = self.masked.restored(text, event.style)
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
        while not isinstance(event := self.next_event(), events.MappingEndEvent):
            key = self.node(event, path, depth + 1)
            name = key.value if isinstance(key.value, str) else ""
            value = self.node(self.next_event(), (*path, name), depth + 1)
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
    weight, height = _NODE_WEIGHT + (sum(map(len, value)) if isinstance(value, dict) else 0), 0
    for child in value.values() if isinstance(value, dict) else value:
        weight += child.weight
        if child.height > height:
            height = child.height
    return Node(value, line, False, weight, height + 1)
