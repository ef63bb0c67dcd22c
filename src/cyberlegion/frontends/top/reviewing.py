"""A unit's diff, as it was when it was opened or last read again."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.top.dialogs import Dialog, key
from cyberlegion.frontends.top.drawing import block, failure, line, tally
from cyberlegion.frontends.top.jobs import Jobs
from cyberlegion.frontends.top.landing import Submitting
from cyberlegion.frontends.top.pager import Pager, Row
from cyberlegion.legion.units.record import Unit

_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": ""}


class Reviewing(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "leave"),
        Binding("l", "land"),
        Binding("r", "read"),
        Binding("space", "page(1)"),
        Binding("b", "page(-1)"),
    ]

    def __init__(self, jobs: Jobs, unit: Unit) -> None:
        super().__init__()
        self._jobs = jobs
        self._unit = unit
        self._pager = Pager()
        self._work: Payload | None = None

    def compose(self) -> ComposeResult:
        with self.box(f"Work of {self._unit.handle}"):
            yield self._pager
            yield Static(id="prompt")

    def on_mount(self) -> None:
        self.set_focus(self._pager)
        self.action_read()

    def action_page(self, pages: int) -> None:
        self._pager.page(pages)

    def action_read(self) -> None:
        self.prompt(Text("Reading…"))
        self._read()

    async def action_land(self) -> None:
        if self._work:
            await self.app.push_screen(Submitting(self._jobs, self._unit, self._work), self._landed)

    def _landed(self, outcome: str | None) -> None:
        if outcome:
            self.dismiss(outcome)

    @work(exclusive=True)
    async def _read(self) -> None:
        keys = [key("r", "read again"), key("esc", "back")]
        try:
            self._work = await self._jobs.diff(self._unit)
        except CodedError as error:
            self._work = None
            self._pager.show([])
            self.prompt(failure(error), Text("   ").join(keys))
            return
        whole = self._jobs.command(command_line("cyberlegion unit diff", self._unit.id, "--format", "text"))
        self._pager.show(_rows(self._work, whole))
        self.prompt(Text("   ").join([key("l", "land"), key("space, b", "scroll"), *keys]))


def _rows(work: Payload, whole: str) -> list[Row]:
    rows = [(tally(work), "bold")]
    for file in work["files"]:
        counts = "binary" if file["added"] is None else f"+{file['added']} -{file['removed']}"
        was = f"{line(file['renamedFrom'])} → " if file["renamedFrom"] else ""
        rows.append((f"{counts:>12}  {was}{line(file['path'])}", ""))
    rows.append(("", ""))
    rows += [(text, _STYLES.get(text[:1], "bold")) for text in block(work["patch"]).split("\n")]
    if work["truncated"]:
        rows.append((f"The rest: {line(whole)}", "bold yellow"))
    return rows
