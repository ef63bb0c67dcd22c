"""A long text to scroll through. Only the lines in sight are drawn, and none is cut at the edge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from rich.cells import cell_len, chop_cells
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from cyberlegion.frontends.top.widgets import strip

# A line's text, which has been made inert, and its style.
Row = tuple[str, str]


class Pager(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("k", "scroll_up"), Binding("j", "scroll_down")]

    def __init__(self) -> None:
        super().__init__()
        self._given: Sequence[Row] = ()
        self._rows: list[Row] = []

    def show(self, rows: Sequence[Row]) -> None:
        if rows != self._given:
            self._given = rows
            self._fold()

    def page(self, pages: int) -> None:
        self.scroll_relative(y=pages * max(self.size.height - 1, 1), animate=False)

    def on_resize(self) -> None:
        self._fold()

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        text = Text(*self._rows[index]) if index < len(self._rows) else Text()
        return strip(self, text, self.scrollable_content_region.width)

    def _fold(self) -> None:
        # One column is the scrollbar's.
        width = max(self.size.width - 1, 20)
        self._rows = []
        for text, style in self._given:
            parts = chop_cells(text, width) if cell_len(text) > width else [text]
            self._rows += [(part, style) for part in parts]
        self.virtual_size = Size(0, len(self._rows))
        self.refresh()
