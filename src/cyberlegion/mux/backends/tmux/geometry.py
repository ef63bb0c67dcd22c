"""tmux's `window_layout`, which holds a window's real geometry even while a pane is zoomed.

A divider is one cell thick and belongs to neither side, so a ratio is a share of the cells beside it.
From tmux 3.7 a pane can float. It is then listed between `<` and `>` at the end, and is no part of a split.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.panes import Layout, Split

_DIRECTIONS = {"{": "right", "[": "down"}
_CELL = re.compile(r"(\d+)x(\d+),-?\d+,-?\d+(?:,(\d+)|([{\[]))([}\]]*)")


class _Box:
    """A pane, or a row or column of boxes. `size` is its extent in each direction."""

    def __init__(self, width: int, height: int) -> None:
        self.size = {"right": width, "down": height}
        self.pane = ""
        self.direction = ""
        self.parts: list[_Box] = []

    def is_tiled(self, floating: Collection[str]) -> bool:
        return self.pane not in floating if self.pane else bool(self.parts)


def tree(printed: str) -> Layout:
    return _as_splits(_boxes(printed)[0])


def new_pane_cells(printed: str, pane: str, direction: str, ratio: float) -> int:
    """The size of a new pane that leaves `pane` that share, and each of them at least one cell."""
    room = next((box.size[direction] - 1 for box in _boxes(printed) if box.pane == pane), 0)
    return max(room - max(round(room * ratio), 1), 1)


def sharing(printed: str, pane: str, direction: str, willing: Collection[str]) -> dict[str, int]:
    """The sizes of `pane` and of the unbroken run of `willing` panes after it. Empty if it is not tiled."""
    if not _CELL.search(printed):
        return {}
    boxes = _boxes(printed)
    sizes = {box.pane: box.size[direction] for box in boxes if box.pane == pane}
    for row in boxes:
        panes = [part.pane for part in row.parts]
        if row.direction == direction and pane in panes:
            for part in row.parts[panes.index(pane) + 1 :]:
                if part.pane not in willing:
                    break
                sizes[part.pane] = part.size[direction]
    return sizes


def _boxes(printed: str) -> list[_Box]:
    """Every box that does not float, the whole window first."""
    tiled, _, rest = printed.partition("<")
    floating = {f"%{pane}" for _, _, pane, _, _ in _CELL.findall(rest)}
    boxes: list[_Box] = []
    inside: list[_Box] = []
    for width, height, pane, opens, closes in _CELL.findall(tiled):
        box = _Box(int(width), int(height))
        boxes.append(box)
        if inside:
            inside[-1].parts.append(box)
        if opens:
            box.direction = _DIRECTIONS[opens]
            inside.append(box)
        else:
            box.pane = f"%{pane}"
            del inside[len(inside) - len(closes) :]
    for box in reversed(boxes):
        box.parts = [part for part in box.parts if part.is_tiled(floating)]
    boxes = [box for box in boxes if box.is_tiled(floating)]
    if not boxes or inside:
        raise CodedError("mux-failed", "this tmux describes its layout in a form that is not known")
    return boxes


def _as_splits(box: _Box) -> Layout:
    if box.pane:
        return box.pane
    *others, last = box.parts
    rest, cells = _as_splits(last), last.size[box.direction]
    for part in reversed(others):
        own = part.size[box.direction]
        rest = Split(box.direction, own / (own + cells), _as_splits(part), rest)
        cells += own + 1
    return rest
