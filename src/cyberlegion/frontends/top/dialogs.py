"""Writing, closing and quitting. A dialog is given its subject when it opens, and never looks for another.

It stays up until its action has succeeded, so a failure is shown beside what caused it. It ends with
the words that say what was done, or with None.
"""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.top.drawing import failure, line
from cyberlegion.frontends.top.jobs import Jobs
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.operations.supervising import Member
from cyberlegion.legion.units.record import Unit

# Each way out that a refused close can name: its key, and what it does.
_WAYS_OUT = {
    "commit": ("c", "commit the edits to its branch, and close"),
    "force": ("f", "save the edits under a git ref, remove the worktree, and close"),
    "keep_worktree": ("k", "keep the worktree as it is, and close"),
}


class Dialog(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "leave")]

    busy = False

    def action_leave(self) -> None:
        if not self.busy and self.is_active:
            self.dismiss(None)

    def box(self, title: str) -> Vertical:
        box = Vertical(classes="dialog")
        box.border_title = Text(line(title))
        return box

    def prompt(self, *lines: Text) -> None:
        self.query_one("#prompt", Static).update(Text("\n").join(lines))


class Writing(Dialog):
    """Mail to a unit, or the answer to a message. `drafts` keeps unsent text, by that one's id."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "send")]

    def __init__(self, jobs: Jobs, me: Unit, target: Unit | Message, drafts: dict[str, str]) -> None:
        super().__init__()
        self._jobs = jobs
        self._me = me
        self._target = target
        self._drafts = drafts
        self._editor = TextArea(drafts.get(target.id, ""), highlight_cursor_line=False)
        self._keys = Text("   ").join([key("ctrl+s", "send"), key("esc", "put aside")])

    def compose(self) -> ComposeResult:
        target = self._target
        title = f"Mail to {target.handle}" if isinstance(target, Unit) else f"Reply to {target.shown_sender}"
        with self.box(f"{title}, from {self._me.handle}"):
            if isinstance(target, Message):
                quote = ": ".join(filter(None, [target.subject, target.body.strip()]))
                yield Static(Text(f"> {line(quote)}", "dim"), id="quote")
            yield self._editor
            yield Static(self._keys, id="prompt")

    def on_mount(self) -> None:
        self._editor.cursor_blink = False
        self._editor.move_cursor(self._editor.document.end)
        self.set_focus(self._editor)

    def action_leave(self) -> None:
        self._drafts[self._target.id] = self._editor.text
        super().action_leave()

    def action_send(self) -> None:
        if not self.busy:
            self.busy = self._editor.read_only = True
            self.prompt(Text("Sending…"))
            self._send(self._editor.text)

    @work
    async def _send(self, body: str) -> None:
        target = self._target
        try:
            sent = await self._jobs.send(self._me, target, body)
        except CodedError as error:
            self.busy = self._editor.read_only = False
            self.prompt(failure(error), self._keys)
            return
        self._drafts.pop(target.id, None)
        why = f" ({sent['why']})" if sent["why"] else ""
        self.dismiss(f"Sent to {sent['toHandle']}; wake: {sent['wake']}{why}")


class Closing(Dialog):
    """Only the keys on show do anything, so a way out can't be taken before its error has been seen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "leave"),
        Binding("y", "close('')"),
        *(Binding(name, f"close('{way}')") for way, (name, _) in _WAYS_OUT.items()),
    ]

    def __init__(self, jobs: Jobs, member: Member) -> None:
        super().__init__()
        self._jobs = jobs
        self._member = member
        self._offered = [""]

    def compose(self) -> ComposeResult:
        unit, status = self._member.unit, self._member.status
        effect = "It will take no more mail."
        if status not in ("standing", "exited"):
            effect = "Its processes will be ended, and it will take no more mail."
        if unit.worktree:
            effect += " Its worktree is removed if it is clean; unmerged commits are kept."
        with self.box(f"Close {unit.handle}?"):
            yield Static(Text(f"{line(unit.handle)} ({unit.id}) is {status}. {effect}\n"))
            yield Static(Text("   ").join([key("y", "close"), key("n", "cancel")]), id="prompt")

    def action_close(self, way: str) -> None:
        if way in self._offered and not self.busy:
            self.busy = True
            self.prompt(Text("Closing…"))
            self._close(way)

    @work
    async def _close(self, way: str) -> None:
        try:
            row = await self._jobs.close(self._member.unit.id, way or None)
        except CodedError as error:
            self._offered = error.ways_out
            ways = [key(*_WAYS_OUT[way]) for way in self._offered]
            advice = [Text(line(self._jobs.command(it))) for it in error.help]
            self.prompt(failure(error), Text(), *(ways or advice), key("n", "cancel"))
            self.busy = False
            return
        left = {"kept": row["kept"], "still running": row["survivors"]}
        notes = [f"{word}: {', '.join(names)}" for word, names in left.items() if names]
        self.dismiss("; ".join([f"Closed {row['handle']}", *notes]))


class Quitting(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "leave"), Binding("y", "app.quit")]

    def compose(self) -> ComposeResult:
        with self.box("Quit?"):
            yield Static("Mail that you put aside has not been sent, and will be lost.\n")
            yield Static(Text("   ").join([key("y", "quit"), key("n", "cancel")]))


def key(name: str, meaning: str) -> Text:
    return Text.assemble((name, "bold magenta"), f" {meaning}")
