"""A valid template. However it was written, it is a list of tabs that each hold one tree."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

DIRECTIONS = ("right", "down")
ARRANGEMENTS = ("tiled", "even-horizontal", "even-vertical")


class Leaf(NamedTuple):
    """One pane. `at` is its JSON path in the file."""

    label: str | None = None
    command: str | None = None
    dir: str | None = None
    env: Mapping[str, str] = {}
    at: str = ""


class Fork(NamedTuple):
    """A split, of which `first` gets the share `ratio`."""

    direction: str
    ratio: float
    first: Node
    second: Node


Node = Leaf | Fork


class Tab(NamedTuple):
    label: str | None
    root: Node


class Template(NamedTuple):
    name: str
    description: str | None
    tabs: Sequence[Tab]
    path: str

    @property
    def panes(self) -> list[Leaf]:
        return [pane for tab in self.tabs for pane in leaves(tab.root)]

    def as_document(self) -> dict[str, Any]:
        """The plainest JSON that means this template: trees only, and every ratio written out."""
        document = _given(name=self.name, description=self.description)
        if len(self.tabs) == 1 and self.tabs[0].label is None:
            return {**document, "root": _as_json(self.tabs[0].root)}
        return {**document, "tabs": [_given(label=tab.label, root=_as_json(tab.root)) for tab in self.tabs]}


def leaves(node: Node) -> list[Leaf]:
    return [node] if isinstance(node, Leaf) else leaves(node.first) + leaves(node.second)


def arranged(panes: Sequence[Node], arrangement: str) -> Node:
    """The tree that a flat list stands for. Tiles fill row by row, and the last row may be short."""
    if arrangement != "tiled":
        return _even(panes, "right" if arrangement == "even-horizontal" else "down")
    columns = math.ceil(math.sqrt(len(panes)))
    return _even([_even(panes[at : at + columns], "right") for at in range(0, len(panes), columns)], "down")


def _even(nodes: Sequence[Node], direction: str) -> Node:
    tree = nodes[-1]
    for count, node in enumerate(reversed(nodes[:-1]), start=2):
        tree = Fork(direction, round(1 / count, 4), node, tree)
    return tree


def _as_json(node: Node) -> dict[str, Any]:
    if isinstance(node, Leaf):
        return _given(type="pane", label=node.label, command=node.command, dir=node.dir, env=dict(node.env))
    halves = {"first": _as_json(node.first), "second": _as_json(node.second)}
    return {"type": "split", "direction": node.direction, "ratio": node.ratio, **halves}


def _given(**values: object) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
