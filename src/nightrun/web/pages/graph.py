"""Where the boxes of a graph and the arrows between them go in a drawing."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from textwrap import wrap
from typing import NamedTuple

_ACROSS, _DOWN, _MARGIN = 64, 22, 8
_LETTER, _SMALL_LETTER, _LINE, _PADDING = 7.9, 6.9, 18, 12  # names are in a font of fixed width
_LETTERS = 30  # on one line, so that a box fits a phone
_IN_COLUMN = 8  # more are folded


class Node(NamedTuple):
    key: str
    name: str
    state: str
    needs: Sequence[tuple[str, str]]  # a key, and what that one must have done
    detail: str = ""
    warning: str = ""
    address: str | None = None
    urgency: int = 0  # the highest is scrolled into view, and the lowest are folded first
    current: bool = False
    folded: bool = False


class Box(NamedTuple):
    node: Node
    lines: list[str]
    x: int
    y: int
    width: int
    height: int
    on_path: bool


class Arrow(NamedTuple):
    before: str
    after: str
    when: str
    on_path: bool
    outline: str  # as an SVG path
    x: int  # of its tip
    y: int


class Graph(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int
    in_view: str


def lay_out(nodes: Sequence[Node], path: Sequence[str], unfolded: str | None) -> Graph:
    """A node stands one column after the last that it waits for.

    With `unfolded`, the address of the whole drawing, a long column gets one box for all of a state.
    """
    columns, on_path = _columns(nodes), set(path)
    if unfolded:
        columns = _fold(columns, on_path, unfolded)
    names = {node.key: wrap(node.name, _LETTERS) for column in columns for node in column}
    has_warning = any(node.warning for node in nodes)
    height = _LINE * (max(map(len, names.values())) + 1 + has_warning) + _PADDING + 2
    boxes: dict[str, Box] = {}
    x = _MARGIN
    for column in columns:
        width, y = max(_width(node, names[node.key]) for node in column), _MARGIN
        # The path runs straight along the top. The rest stand by their predecessors, so that few arrows cross.
        wanted = {node.key: min((boxes[key].y for key, _ in node.needs), default=0) for node in column}
        for node in sorted(
            column, key=lambda node: (node.key not in on_path, node.folded, wanted[node.key], node.name)
        ):
            boxes[node.key] = Box(node, names[node.key], x, y, width, height, node.key in on_path)
            y += height + _DOWN
        x += width + _ACROSS
    steps = set(pairwise(path))
    arrows = [
        _arrow(boxes[key], box, when, (key, box.node.key) in steps)
        for box in boxes.values()
        for key, when in box.node.needs
    ]
    return Graph(
        list(boxes.values()),
        sorted(arrows, key=lambda arrow: arrow.on_path),
        x - _ACROSS + _MARGIN,
        max(box.y for box in boxes.values()) + height + _DOWN,
        max(boxes.values(), key=lambda box: box.node.urgency).node.key,
    )


def _columns(nodes: Sequence[Node]) -> list[list[Node]]:
    needs = {node.key: [key for key, _ in node.needs] for node in nodes}
    depth: dict[str, int] = {}
    for key in TopologicalSorter(needs).static_order():
        depth[key] = 1 + max((depth[other] for other in needs[key]), default=-1)
    # One that waits for nothing moves up to its first successor, which spares a long arrow.
    first_use = {
        other: depth[key]
        for key in sorted(needs, key=depth.__getitem__, reverse=True)
        for other in needs[key]
    }
    depth |= {key: column - 1 for key, column in first_use.items() if not needs[key]}
    columns: list[list[Node]] = [[] for _ in range(max(depth.values()) + 1)]
    for node in nodes:
        columns[depth[node.key]].append(node)
    return columns


def _fold(columns: list[list[Node]], on_path: set[str], address: str) -> list[list[Node]]:
    stands_for: dict[str, str] = {}

    def needs_of(nodes: Sequence[Node]) -> list[tuple[str, str]]:
        return sorted({(stands_for.get(key, key), when) for node in nodes for key, when in node.needs})

    found = []
    for number, column in enumerate(columns):
        ranked = sorted(
            column, key=lambda node: (not (node.current or node.key in on_path), -node.urgency, node.name)
        )
        count = len(ranked) if len(ranked) <= _IN_COLUMN else _IN_COLUMN - 3
        kept, by_state = ranked[:count], defaultdict(list)
        for node in ranked[count:]:
            by_state[node.state].append(node)
        for state, same in by_state.items():
            if len(same) == 1:
                kept += same
                continue
            key = f"{number}+{len(kept)}"
            stands_for |= dict.fromkeys((node.key for node in same), key)
            kept.append(Node(key, f"{len(same):,} more", state, needs_of(same), address=address, folded=True))
        found.append([node._replace(needs=needs_of([node])) for node in kept])
    return found


def _width(node: Node, lines: list[str]) -> int:
    below = max(len(node.state) + len(node.detail) + 4, len(node.warning) + 2)
    return round(max(max(map(len, lines)) * _LETTER, below * _SMALL_LETTER, 110)) + 2 * _PADDING


def _arrow(before: Box, after: Box, when: str, on_path: bool) -> Arrow:
    """One that passes a column runs between the rows, or it would seem to end at a box in its way."""
    x, y = before.x + before.width, before.y + before.height // 2
    # An arrow with a condition has a tip of its own, so that its label is not taken for another's.
    last_y = after.y + (after.height // 2 if when == "finished" else after.height - 8)
    outline = f"M{x} {y}{_bend(x, y, last_y)}"
    if after.x - x != _ACROSS:
        gap, last_x = before.y + before.height + _DOWN // 2, after.x - _ACROSS
        outline = f"M{x} {y}{_bend(x, y, gap)}H{last_x}{_bend(last_x, gap, last_y)}"
    return Arrow(before.node.key, after.node.key, when, on_path, outline, after.x, last_y)


def _bend(x: int, y: int, to_y: int) -> str:
    middle = x + _ACROSS // 2
    return f"C{middle} {y} {middle - 6} {to_y} {x + _ACROSS - 8} {to_y}h8"
