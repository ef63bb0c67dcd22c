"""The panels that follow the selection: a unit's screen, and its threads or one message.

Only what is selected is read. Nothing read for one selection is ever shown under another's name.
"""

from __future__ import annotations

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static
from textual.worker import Worker

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.frontends.top import drawing
from cyberlegion.frontends.top.jobs import Jobs
from cyberlegion.frontends.top.widgets import Tail
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.operations import team
from cyberlegion.legion.units.record import Unit


class Details(Vertical):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__(id="details")
        self._jobs = jobs
        self._tail = Tail(id="screen")
        self._trouble = Static(id="trouble")
        self._text = Static()
        self.reader = VerticalScroll(self._text, id="reader", can_focus=False)
        self._watched: str | None = None
        self._opened: str | None = None
        self._written = Text()
        self._watching: Worker[None] | None = None
        self._reading: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield self._trouble
        yield self._tail
        yield self.reader

    def show_trouble(self, text: Text) -> None:
        self._trouble.display = bool(text)
        if text != self._trouble.content:
            self._trouble.update(text)

    def watch_unit(self, unit: Unit | None) -> None:
        if (unit and unit.id) != self._watched:
            self._watched = unit.id if unit else None
            self._tail.show(Text())
            _cancel(self._watching)
            self._watching = None
        self._tail.border_title = Text(_screen_title(unit) if unit else "Screen")
        if unit and _is_free(self._watching):
            self._watching = self._read_screen(unit)

    def open_threads(self, unit: Unit | None) -> None:
        self._open(unit.id if unit else None, f"Threads of {unit.handle}" if unit else "Threads")
        if unit and _is_free(self._reading):
            self._reading = self._read_threads(unit)

    def open_message(self, me: Unit, message: Message) -> None:
        self._open(message.id, f"From {message.shown_sender}, on thread {message.thread}")
        # A message never changes, and may be huge, so it is read once.
        if self._reading is None:
            self._reading = self._read_message(me, message)

    def _open(self, id: str | None, title: str) -> None:
        keys = " (space, b: scroll)" if self.reader.max_scroll_y else ""
        self.reader.border_title = Text(drawing.line(title) + keys)
        if id != self._opened:
            self._opened = id
            self._write(Text())
            self.reader.scroll_home(animate=False)
            _cancel(self._reading)
            self._reading = None

    def _write(self, text: Text) -> None:
        if text != self._written:
            self._written = text
            self._text.update(text)

    @work
    async def _read_screen(self, unit: Unit) -> None:
        try:
            shown = Text("It has no pane", "dim")
            if unit.pane:
                shown = Text(drawing.block((await self._jobs.screen(unit)).rstrip()))
        except CodedError as error:
            shown = Text("\n").join(drawing.failure(error).wrap(self.app.console, self.size.width or 80))
        self._tail.show(shown)

    @work
    async def _read_threads(self, unit: Unit) -> None:
        try:
            self._write(drawing.threads(await self._jobs.threads(unit)))
        except CodedError as error:
            self._write(drawing.failure(error))

    @work
    async def _read_message(self, me: Unit, message: Message) -> None:
        owner = [f"--owner={me.handle}"] if me.status == "standing" else []
        whole = self._jobs.command(command_line("cyberlegion mail read", message.id, "--full", *owner))
        try:
            self._write(drawing.letter(await self._jobs.read(me, message), whole))
        except CodedError as error:
            self._write(drawing.failure(error))
            self._reading = None


def _screen_title(unit: Unit) -> str:
    return " · ".join([f"Screen of {drawing.line(unit.handle)}", *drawing.usage(team.usage(unit))])


def _is_free(worker: Worker[None] | None) -> bool:
    return worker is None or worker.is_finished


def _cancel(worker: Worker[None] | None) -> None:
    if worker:
        worker.cancel()
