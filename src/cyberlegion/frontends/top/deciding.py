"""Answering a request. All of it is shown, and it can't be allowed before its end has been in sight."""

from __future__ import annotations

import json
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Input, Static

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.top.dialogs import Dialog, key
from cyberlegion.frontends.top.drawing import failure, line
from cyberlegion.frontends.top.jobs import Jobs
from cyberlegion.legion.operations.approving import visible


class Deciding(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "allow"),
        Binding("d", "explain"),
        Binding("space", "page(1)"),
        Binding("b", "page(-1)"),
    ]

    def __init__(self, jobs: Jobs, request: Payload) -> None:
        super().__init__()
        self._jobs = jobs
        self._request = request
        self._is_question = request["kind"] == "question"
        self._page = VerticalScroll(Static(whole(request)), id="request")
        self._reason = Input(placeholder="Your answer" if self._is_question else "Why not (optional)")
        self._saw_end = False
        self._failure: list[Text] = []

    def compose(self) -> ComposeResult:
        request = self._request
        with self.box(f"{request['handle']} asks to use {request['tool']} (request {request['id']})"):
            yield self._page
            yield self._reason
            yield Static(id="prompt")

    def on_mount(self) -> None:
        self._reason.display = self._reason.cursor_blink = False
        self.set_focus(self._page)
        self.watch(self._page, "scroll_y", self._note_place, init=False)
        self.watch(self._page, "virtual_size", self._note_place, init=False)
        self._note_place()

    def action_page(self, pages: int) -> None:
        self._page.scroll_relative(y=pages * max(self._page.size.height - 1, 1), animate=False)

    def action_allow(self) -> None:
        if self._saw_end and not (self._is_question or self._reason.display):
            self._begin(allows=True)

    def action_explain(self) -> None:
        self._reason.display = True
        self.set_focus(self._reason)
        self._show_keys()

    def on_input_submitted(self) -> None:
        self._begin(allows=False)

    def _note_place(self) -> None:
        self.call_after_refresh(self._look_for_end)

    def _look_for_end(self) -> None:
        page = self._page
        self._saw_end |= bool(page.size.height) and page.scroll_y >= page.max_scroll_y
        self._show_keys()

    def _show_keys(self) -> None:
        deny = "answer" if self._is_question else "deny"
        keys = [key("enter" if self._reason.display else "d", deny), key("esc", "leave it waiting")]
        if not self._saw_end:
            keys.insert(0, key("space", "there is more: read on"))
        elif not (self._is_question or self._reason.display):
            keys.insert(0, key("y", "allow once"))
        if not self.busy:
            self.prompt(*self._failure, Text("   ").join(keys))

    def _begin(self, *, allows: bool) -> None:
        if not self.busy:
            self.busy = True
            self.prompt(Text("Answering…"))
            self._answer(allows)

    @work
    async def _answer(self, allows: bool) -> None:
        request = self._request
        try:
            if allows:
                await self._jobs.allow(request["id"])
            else:
                await self._jobs.deny(request["id"], self._reason.value.strip() or None)
        except CodedError as error:
            self.busy, self._failure = False, [failure(error)]
            self._show_keys()
            return
        done = "Allowed" if allows else "Answered" if self._is_question else "Denied"
        self.dismiss(f"{done} {request['tool']} for {request['handle']}")


def whole(request: Payload) -> Text:
    """Each line of a value is marked, so that none can pass for another argument."""
    given = json.loads(request["input"])
    lines = [Text(f"in {line(request['cwd'])}", "dim")] if request["cwd"] else []
    for name, value in given.items() if isinstance(given, dict) else [("input", given)]:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
        lines.append(Text(visible(name), "bold"))
        lines += [Text.assemble(("│ ", "dim"), visible(row)) for row in text.split("\n")]
    return Text("\n", overflow="fold").join(lines)
