"""The dashboard's main screen: its panels, its keys, and the loop that keeps it current.

Every key has priority, which makes Textual finish with one before it takes the next. An action reads
the selection then, before anything can reorder the lists, and from there on goes by id.
"""

from __future__ import annotations

import asyncio
from typing import Any, ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widgets import Footer, Static

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.top import drawing
from cyberlegion.frontends.top.deciding import Deciding
from cyberlegion.frontends.top.details import Details
from cyberlegion.frontends.top.dialogs import Closing, Quitting, Writing
from cyberlegion.frontends.top.jobs import Jobs
from cyberlegion.frontends.top.jumping import jump
from cyberlegion.frontends.top.landing import Queue, Submitting
from cyberlegion.frontends.top.reviewing import Reviewing
from cyberlegion.frontends.top.tasks import Tasks
from cyberlegion.frontends.top.tree import Node, arrange
from cyberlegion.frontends.top.widgets import FAR, Picker
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.operations.supervising import Overview
from cyberlegion.legion.units.record import Unit

_REGISTER = "cyberlegion unit register --standing --handle owner"


def _key(keys: str, action: str, label: str = "") -> Binding:
    return Binding(keys, action, label, show=bool(label), priority=True)


class Board(Screen[None], inherit_bindings=False):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]  # noqa: RUF012
    AUTO_FOCUS = "#units"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("tab", "switch", "switch"),
        _key("enter", "jump", "jump"),
        _key("p", "decide"),
        _key("m", "mail", "mail"),
        _key("r", "reply", "reply"),
        _key("a", "ack", "ack"),
        _key("d", "diff", "diff"),
        _key("l", "land"),
        _key("u", "queue", "queue"),
        _key("s", "tasks", "tasks"),
        _key("x", "close", "close"),
        _key("t", "threads", "threads"),
        _key("z", "zoom", "zoom"),
        _key("q", "quit", "quit"),
        _key("ctrl+c", "quit"),
        _key("shift+tab", "switch"),
        _key("up,k", "move(-1)"),
        _key("down,j", "move(1)"),
        _key("pageup", "move(-10)"),
        _key("pagedown", "move(10)"),
        _key("home", f"move(-{FAR})"),
        _key("end", f"move({FAR})"),
        _key("space", "page(1)"),
        _key("b", "page(-1)"),
    ]

    def __init__(self, jobs: Jobs, interval: float) -> None:
        super().__init__()
        self.units: Picker[Node] = Picker("units", drawing.unit_row, drawing.unit_heading)
        self.inbox: Picker[Message] = Picker("inbox", drawing.inbox_row)
        self.requests: Picker[Payload] = Picker("requests", drawing.request_row)
        self._jobs = jobs
        self._interval = interval
        self._details = Details(jobs)
        self._summary = Static(id="summary")
        self._fault = Static(id="fault")
        self._said = Static(id="said")
        self._look = Overview()
        self._due = asyncio.Event()
        self._drafts: dict[str, str] = {}

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self._fault
        yield self.requests
        yield Container(Vertical(self.units, self.inbox, id="lists"), self._details, id="panels")
        yield self._said
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._keep_current()
        self.set_interval(self._interval, self._due.set)

    def on_picker_moved(self) -> None:
        self._follow()

    def on_descendant_focus(self) -> None:
        self._follow()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Nothing acts on a selection in another list, and the footer has room only for keys that act."""
        if action == "decide":
            return bool(self.requests.items)
        if action in ("reply", "ack"):
            return self._in_inbox
        if action in ("mail", "diff", "land", "close", "threads"):
            return self._list is self.units
        return True

    def action_switch(self) -> None:
        lists = [each for each in (self.requests, self.units, self.inbox) if each.display]
        self.set_focus(lists[(lists.index(self._list) + 1) % len(lists)])

    def action_move(self, rows: int) -> None:
        self._said.display = False
        self._list.move(rows)

    def action_page(self, pages: int) -> None:
        reader = self._details.reader
        reader.scroll_relative(y=pages * max(reader.size.height - 1, 1), animate=False)

    def action_threads(self) -> None:
        self.toggle_class("-threads")

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")

    async def action_decide(self) -> None:
        if request := self.requests.selected:
            await self.app.push_screen(Deciding(self._jobs, request), self._done)

    async def action_jump(self) -> None:
        if self._list is self.requests:
            await self.action_decide()
        elif not self._in_inbox:
            if node := self.units.selected:
                self._jump(node.member.unit)
        elif message := self.inbox.selected:
            if unit := self._concerned(message):
                self._jump(unit)
            else:
                self._say("That message is not from a unit that is listed")

    async def action_mail(self) -> None:
        if node := self.units.selected:
            await self._write(node.member.unit)

    async def action_reply(self) -> None:
        if message := self.inbox.selected:
            if message.sender:
                await self._write(message)
            else:
                self._say(f"{message.shown_sender} has no mailbox, so it can't be answered")

    def action_ack(self) -> None:
        if self._look.me and (message := self.inbox.selected):
            self._ack(self._look.me, message)

    async def action_close(self) -> None:
        if node := self.units.selected:
            await self.app.push_screen(Closing(self._jobs, node.member), self._done)

    async def action_diff(self) -> None:
        if node := self.units.selected:
            await self.app.push_screen(Reviewing(self._jobs, node.member.unit), self._done)

    async def action_land(self) -> None:
        if node := self.units.selected:
            await self.app.push_screen(Submitting(self._jobs, node.member.unit), self._done)

    async def action_queue(self) -> None:
        await self.app.push_screen(Queue(self._jobs, self._interval))

    async def action_tasks(self) -> None:
        await self.app.push_screen(Tasks(self._jobs, self._interval))

    async def action_quit(self) -> None:
        if any(text.strip() for text in self._drafts.values()):
            await self.app.push_screen(Quitting())
        else:
            self.app.exit()

    @property
    def _list(self) -> Picker[Any]:
        return self.focused if isinstance(self.focused, Picker) and self.focused.display else self.units

    @property
    def _in_inbox(self) -> bool:
        return self.focused is self.inbox

    @work
    async def _keep_current(self) -> None:
        while True:
            self._due.clear()
            try:
                self._show(await self._jobs.look())
                self._fault.display = False
            except CodedError as error:
                self._fault.update(Text.assemble(("NOT UPDATING ", "bold red"), drawing.failure(error)))
                self._fault.display = True
            await self._due.wait()

    def _show(self, look: Overview) -> None:
        self._look = look
        self._summary.update(drawing.summary(look), layout=False)
        nodes = {node.member.unit.id: node for node in arrange(look.members)}
        blocked = next((id for id, node in nodes.items() if node.member.status == "blocked"), None)
        self.units.show(nodes, ["No units yet. Start one with `cyberlegion spawn`."], blocked)
        mail = {message.id: message for message in look.inbox}
        self.inbox.show(mail, ["No mail"] if look.me else self._no_inbox())
        title = f"Inbox of {drawing.line(look.me.handle)}: {look.unread} unread" if look.me else "Inbox"
        self.inbox.border_title = Text(title)
        self._show_requests(look.requests)
        self._follow()

    def _show_requests(self, requests: list[Payload]) -> None:
        self.requests.show({request["id"]: request for request in requests}, [])
        self.requests.border_title = Text(f"Waiting for your answer: {len(requests)} (p: open)")
        if bool(requests) != self.requests.display:
            if self.focused is self.requests:
                self.set_focus(self.units)
            self.requests.display = bool(requests)
            self.refresh_bindings()

    def _no_inbox(self) -> list[str]:
        if self._look.standing:
            return ["Say which standing unit you are:", "cyberlegion top --owner HANDLE"]
        return ["You have no inbox. To get one, run:", drawing.line(self._jobs.command(_REGISTER))]

    def _follow(self) -> None:
        node, message, me = self.units.selected, self.inbox.selected, self._look.me
        unit = node.member.unit if node else None
        self._details.show_trouble(drawing.trouble(node.member) if node else Text())
        self._details.watch_unit(unit)
        self.set_class(self._in_inbox and message is not None, "-reading")
        if self._in_inbox and message and me:
            self._details.open_message(me, message)
        else:
            self._details.open_threads(unit)

    def _concerned(self, message: Message) -> Unit | None:
        """Its sender; for a notice, the unit that asks, or whose brief opened its thread."""
        units = (member.unit for member in self._look.members)
        if message.kind == "notice" and (request := self.requests.items.get(message.thread)):
            return next((unit for unit in units if unit.id == request["unit"]), None)
        if message.kind == "notice":
            return next((unit for unit in units if unit.thread == message.thread), None)
        return next((unit for unit in units if unit.id == message.sender), None)

    async def _write(self, target: Unit | Message) -> None:
        if self._look.me:
            await self.app.push_screen(Writing(self._jobs, self._look.me, target, self._drafts), self._done)
        else:
            self._say(" ".join(self._no_inbox()))

    @work
    async def _jump(self, unit: Unit) -> None:
        try:
            self._say(await jump(self.app, self._jobs, unit.id, unit.handle))
        except CodedError as error:
            self._say(drawing.failure(error))

    @work
    async def _ack(self, me: Unit, message: Message) -> None:
        try:
            await self._jobs.ack(me, message)
        except CodedError as error:
            self._say(drawing.failure(error))
            return
        # The message is about to sink below the unread ones, and would take the selection with it.
        unread = [it for it in self._look.inbox if it.acked_at is None and it.id != message.id]
        if unread and self.inbox.chosen == message.id:
            self.inbox.choose(next((it for it in unread if it.seq > message.seq), unread[-1]).id)
        self._done(f"Acked the message from {message.shown_sender}")

    def _done(self, outcome: str | None) -> None:
        if self._jobs.last_acts:
            self.app.exit()
        elif outcome:
            self._say(outcome)
            self._due.set()

    def _say(self, words: str | Text) -> None:
        self._said.update(Text(drawing.line(words)) if isinstance(words, str) else words)
        self._said.display = True
