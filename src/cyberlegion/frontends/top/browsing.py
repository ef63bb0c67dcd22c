"""A view that fills the screen: a list that is kept current, above the whole of its selected item.

A subclass says how to fetch and draw one kind of item, and adds its keys.
"""

from __future__ import annotations

import asyncio
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.top.dialogs import Dialog, key
from cyberlegion.frontends.top.drawing import failure, line
from cyberlegion.frontends.top.jobs import Jobs
from cyberlegion.frontends.top.pager import Pager, Row
from cyberlegion.frontends.top.widgets import FAR, Picker


class Browser(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "leave"),
        Binding("up,k", "move(-1)", priority=True),
        Binding("down,j", "move(1)", priority=True),
        Binding("home", f"move(-{FAR})", priority=True),
        Binding("end", f"move({FAR})", priority=True),
        Binding("space,pagedown", "page(1)", priority=True),
        Binding("b,pageup", "page(-1)", priority=True),
    ]
    HEADING: ClassVar[str]
    IF_EMPTY: ClassVar[str]
    # The subclass's keys, and what each does.
    KEYS: ClassVar[dict[str, str]] = {}

    def __init__(self, jobs: Jobs, interval: float) -> None:
        super().__init__()
        self.jobs = jobs
        self.items: Picker[Payload] = Picker("items", self.row)
        self._interval = interval
        self._pager = Pager()
        self._due = asyncio.Event()
        self._said: list[Text] = []

    async def fetch(self) -> list[Payload]:
        """Each has an `id`."""
        raise NotImplementedError

    async def whole(self, item: Payload) -> list[Row]:
        raise NotImplementedError

    def row(self, item: Payload, width: int) -> Text:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.box(self.HEADING):
            yield self.items
            yield self._pager
            yield Static(id="prompt")

    def on_mount(self) -> None:
        self.set_focus(self.items)
        self._keep_current()
        self.set_interval(self._interval, self._due.set)

    def on_picker_moved(self) -> None:
        self._pager.show([])
        self._pager.scroll_home(animate=False)
        self._due.set()

    def action_move(self, rows: int) -> None:
        self._said = []
        self.items.move(rows)

    def action_page(self, pages: int) -> None:
        self._pager.page(pages)

    def done(self, outcome: str | None) -> None:
        self._said = [Text(line(outcome), "bold")] if outcome else []
        self._due.set()

    @work
    async def _keep_current(self) -> None:
        meanings = {**self.KEYS, "space, b": "scroll", "esc": "back"}
        keys = Text("   ").join(key(name, meaning) for name, meaning in meanings.items())
        while True:
            self._due.clear()
            try:
                await self._update()
                self.prompt(*self._said, keys)
            except CodedError as error:
                self.prompt(Text.assemble(("NOT UPDATING ", "bold red"), failure(error)), keys)
            await self._due.wait()

    async def _update(self) -> None:
        self.items.show({item["id"]: item for item in await self.fetch()}, [self.IF_EMPTY])
        if item := self.items.selected:
            rows = await self.whole(item)
            # What was read for one item is never shown under another.
            if self.items.chosen == item["id"]:
                self._pager.show(rows)
