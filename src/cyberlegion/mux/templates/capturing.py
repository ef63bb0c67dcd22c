"""Live panes as a template: geometry, labels and folders.

Commands are never captured. A multiplexer knows only the program now in the foreground, and running
that again could do harm. Whatever else can't be kept is named in a warning.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux import repository
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.panes import Layout, Pane
from cyberlegion.mux.templates.model import Fork, Leaf, Node, Tab


class Capture:
    """The tab of `anchor`, or its whole workspace. Folders are relative to `base`."""

    def __init__(self, backend: Backend, anchor: Pane, cwd: str, *, workspace: bool) -> None:
        self.base = _base(anchor, cwd)
        self.warnings: list[str] = []
        self._labels: set[str] = set()
        self._captured: set[str] = set()
        self._panes = {pane.ref.id: pane for pane in backend.panes()}
        one_per_tab = {pane.tab: pane for pane in self._panes.values() if pane.workspace == anchor.workspace}
        chosen: Sequence[Pane] = list(one_per_tab.values()) if workspace and one_per_tab else [anchor]
        self.tabs = [
            Tab(pane.tab_label if workspace else None, self._node(backend.layout(pane.ref)))
            for pane in chosen
        ]
        tabs = {pane.tab for pane in chosen}
        for pane in self._panes.values():
            if pane.tab in tabs and pane.ref.id not in self._captured:
                self.warnings.append(f"pane {pane.ref.id} floats above the others, so it was left out")
        self.tabs_left_out = len(one_per_tab.keys() - tabs)

    def _node(self, layout: Layout) -> Node:
        if not isinstance(layout, str):
            ratio = min(max(round(layout.ratio, 3), 0.001), 0.999)
            return Fork(layout.direction, ratio, self._node(layout.first), self._node(layout.second))
        if layout not in self._panes:
            raise CodedError("mux-failed", "a pane opened while the layout was being read; run this again")
        self._captured.add(layout)
        return Leaf(label=self._label(self._panes[layout]), dir=self._dir(self._panes[layout]))

    def _label(self, pane: Pane) -> str | None:
        label = (pane.label or "").strip()
        if label in self._labels:
            self.warnings.append(f"pane {pane.ref.id} repeats the label {quoted(label)}, so it got none")
            return None
        if label:
            self._labels.add(label)
        return label or None

    def _dir(self, pane: Pane) -> str | None:
        folder = os.path.relpath(os.path.realpath(pane.cwd), self.base) if pane.cwd else ".."
        if folder.split("/")[0] == ".." or not os.path.isdir(os.path.join(self.base, folder)):
            self.warnings.append(f"pane {pane.ref.id} is not in a folder of {self.base}, so it got no dir")
            return None
        if folder.startswith("~"):
            return f"./{folder}"
        return None if folder == "." else folder


def _base(anchor: Pane, cwd: str) -> str:
    """The root of the caller's repository, in whichever of its checkouts the pane is."""
    ours = repository.locate(cwd)
    theirs = repository.locate(anchor.cwd) if anchor.cwd else None
    if theirs and (ours is None or ours.main == theirs.main):
        return theirs.root
    return ours.root if ours else os.path.realpath(cwd)
