"""Opening a template's panes: all of them, or else none that the error does not name."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.mux import shells
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.panes import Pane
from cyberlegion.mux.templates.faults import Fault, inside, invalid
from cyberlegion.mux.templates.model import Leaf, Node, Template, leaves


def missing_folders(template: Template, cwd: str) -> list[Fault]:
    return [
        Fault(inside(pane.at, "dir"), f"{cwd} has no folder {quoted(pane.dir)}", "make it, or change `dir`")
        for pane in template.panes
        if pane.dir and not (os.path.isdir(folder := _folder(pane, cwd)) and os.access(folder, os.X_OK))
    ]


def check_folders(template: Template, cwd: str) -> None:
    if faults := missing_folders(template, cwd):
        error = invalid(template.path, faults)
        error.help = [command_line("cyber-mux template edit --file", template.path)]
        raise error


def apply(
    backend: Backend, template: Template, open_first: Callable[..., Pane], cwd: str, env: Mapping[str, str]
) -> list[Pane]:
    """The new panes, in the template's order. `env` goes to each, and outranks a pane's own.

    `open_first(cwd=, label=, title=, env=, argv=)` places the first. The rest are split from it, or
    are in tabs beside it.
    """
    check_folders(template, cwd)
    opened: list[Pane] = []

    def start(opener: Callable[..., Pane], node: Node, *at: str, **placing: Any) -> Pane:
        """Open the pane at the top left of `node`, which the others are then cut out of."""
        leaf = leaves(node)[0]
        argv = shells.running(leaf.command)
        try:
            pane = opener(
                *at, cwd=_folder(leaf, cwd), label=leaf.label, env={**leaf.env, **env}, argv=argv, **placing
            )
        except CodedError as error:
            error.details["at"] = leaf.at
            raise
        opened.append(pane)
        return pane

    def divide(pane: Pane, node: Node) -> list[Pane]:
        if isinstance(node, Leaf):
            return [pane]
        new = start(backend.open, node.second, f"pane:{node.direction}", beside=pane.ref.id, ratio=node.ratio)
        return divide(pane, node.first) + divide(new, node.second)

    try:
        first, *others = template.tabs
        panes = divide(start(open_first, first.root, title=first.label), first.root)
        for tab in others:
            corner = start(backend.open, tab.root, "tab", beside=panes[0].ref.id, title=tab.label)
            panes += divide(corner, tab.root)
    except BaseException as error:
        left_open = [pane.ref.id for pane in reversed(opened) if not _closed(backend, pane)]
        if left_open and isinstance(error, CodedError):
            error.details["leftOpen"] = left_open
        raise
    return panes


def _folder(pane: Leaf, cwd: str) -> str:
    return os.path.join(cwd, os.path.normpath(pane.dir)) if pane.dir else cwd


def _closed(backend: Backend, pane: Pane) -> bool:
    try:
        backend.close(pane.ref)
    except CodedError as error:
        return error.code in ("pane-not-found", "no-mux")
    return True
