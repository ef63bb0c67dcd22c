"""The two kinds of panel that Textual lacks. Each draws only the lines that are in sight."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

T = TypeVar("T")
# More rows than any list has.
FAR = 1_000_000


class Picker(ScrollView, Generic[T], can_focus=True, inherit_bindings=False):
    """A list whose selection is an item's id, so it stays on that item when the list is reordered."""

    class Moved(Message):
        pass

    def __init__(
        self, id: str, draw: Callable[[T, int], Text], heading: Callable[[int], Text] | None = None
    ) -> None:
        super().__init__(id=id)
        self.chosen: str | None = None
        self.items: Mapping[str, T] = {}
        self._ids: list[str] = []
        self._draw = draw
        self._heading = heading
        self._top = 1 if heading else 0
        self._instead: list[str] = []

    @property
    def selected(self) -> T | None:
        return self.items.get(self.chosen or "")

    def show(self, items: Mapping[str, T], instead: list[str], first: str | None = None) -> None:
        """`instead` is shown if there are no items. `first` is selected if nothing was."""
        place, kept = self._place(), self.chosen or first
        self.items, self._ids, self._instead = items, list(items), instead
        self.virtual_size = Size(0, self._top + len(items or instead))
        if kept not in items:
            kept = self._ids[min(place, len(items) - 1)] if items else None
        self.choose(kept, reveal=kept is not None and self._ids.index(kept) != place)

    def choose(self, id: str | None, *, reveal: bool = True) -> None:
        if id != self.chosen:
            self.chosen = id
            self.post_message(self.Moved())
        if reveal:
            self.call_after_refresh(self._reveal)
        self.refresh()

    def move(self, rows: int) -> None:
        if self._ids:
            self.choose(self._ids[max(0, min(self._place() + rows, len(self._ids) - 1))])

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        index = y - self._top + self.scroll_offset.y
        text = Text()
        if self._heading and y == 0:
            text = Text.assemble("  ", self._heading(width - 2))
        elif index < len(self._ids):
            chosen = self._ids[index] == self.chosen
            row = self._draw(self.items[self._ids[index]], width - 2)
            text = Text.assemble("› " if chosen else "  ", row)
            if chosen and self.has_focus:
                text = Text(text.plain, f"{row.style} bold reverse")
        elif not self._ids and index < len(self._instead):
            text = Text(f"  {self._instead[index]}")
        return strip(self, text, width)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y >= self._top:
            index = offset.y - self._top + self.scroll_offset.y
            if index < len(self._ids):
                self.choose(self._ids[index])

    def on_resize(self) -> None:
        self.call_after_refresh(self._reveal)

    def _place(self) -> int:
        return self._ids.index(self.chosen) if self.chosen and self.chosen in self.items else 0

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self._place(), 1, 1 + self._top), animate=False, immediate=True)


class Tail(Widget):
    """The last lines of a text, each cut at the edge: wrapping would scramble another program's screen."""

    _lines: tuple[Text, ...] = ()

    def show(self, text: Text) -> None:
        self._lines = tuple(text.split("\n"))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        lines, height = self._lines, self.size.height
        if len(lines) > height:
            # Blank rows would push a dialog's question out of a short panel.
            lines = tuple(line for line in lines if line)[-height:]
        return strip(self, lines[y].copy() if y < len(lines) else Text(), self.size.width)


def strip(widget: Widget, text: Text, width: int) -> Strip:
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    segments = Text.assemble(text).render(widget.app.console)
    return Strip(segments).apply_style(widget.rich_style)
