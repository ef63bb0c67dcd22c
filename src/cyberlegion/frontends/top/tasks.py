"""The tasks of open plans: each one's brief and history, a jump to its unit, retrying and cancelling."""

from __future__ import annotations

from datetime import datetime
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.top.browsing import Browser
from cyberlegion.frontends.top.dialogs import Dialog, key
from cyberlegion.frontends.top.drawing import block, failure, line
from cyberlegion.frontends.top.jobs import Jobs
from cyberlegion.frontends.top.jumping import jump
from cyberlegion.frontends.top.pager import Row

_STYLES = {"parked": "bold red", "running": "cyan", "landing": "cyan", "done": "green", "cancelled": "dim"}
_FACTS = ("title", "repo", "why", "summary", "commit", "branch")
# What each deed does, and the states in which it can be done.
_DEEDS = {
    "retry": ("It gets all its attempts again, once the plan runs.", ("parked", "cancelled")),
    "cancel": (
        "Its worker is ended, and its work is kept. What comes after it can't start.",
        ("waiting", "ready", "running", "landing", "parked"),
    ),
}


class Tasks(Browser):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "jump", priority=True),
        Binding("r", "ask('retry')", priority=True),
        Binding("x", "ask('cancel')", priority=True),
    ]
    HEADING = "Tasks"
    IF_EMPTY = "There is no plan. Start one with `cyberlegion run plan.yaml`."
    KEYS: ClassVar[dict[str, str]] = {"enter": "jump", "r": "retry", "x": "cancel it"}

    async def fetch(self) -> list[Payload]:
        return await self.jobs.tasks()

    async def whole(self, item: Payload) -> list[Row]:
        task = await self.jobs.task(item["id"])
        if task is None:
            return []
        rows = [(f"{name + ':':<9}{line(task[name])}", "") for name in _FACTS if task[name]]
        if task["after"]:
            rows.append((f"after:   {line(', '.join(task['after']))}", ""))
        rows.append(("history:", ""))
        for event in task["history"]:
            at = datetime.fromisoformat(event["at"]).astimezone()
            rows.append((f"  {at:%a %H:%M:%S}  {event['event']:<10}{line(event['why'])}", ""))
        # Each line is marked, so that none can pass for ours.
        return [*rows, ("brief:", ""), *((f"│ {it}", "") for it in block(task["brief"]).rstrip().split("\n"))]

    def row(self, item: Payload, width: int) -> Text:
        return Text.assemble(
            (f"{item['state']:<10}", _STYLES.get(item["state"], "")),
            f"{item['attempts']:<5} {line(item['plan'])}/{line(item['key'])}  ",
            f"{line(item['handle'])}  " if item["handle"] else "",
            (line(item["why"] or item["title"]), "dim"),
        )

    def action_jump(self) -> None:
        if task := self.items.selected:
            if task["unit"]:
                self._jump(task)
            else:
                self.done(f"{task['key']} has no unit now")

    async def action_ask(self, deed: str) -> None:
        if task := self.items.selected:
            if task["state"] in _DEEDS[deed][1]:
                await self.app.push_screen(Confirming(self.jobs, task, deed), self.done)
            else:
                self.done(f"Can't {deed} {task['key']}: it is {task['state']}")

    @work
    async def _jump(self, task: Payload) -> None:
        try:
            self.done(await jump(self.app, self.jobs, task["unit"], task["handle"]))
        except CodedError as error:
            self.done(error.message)


class Confirming(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "leave"), Binding("y", "agree")]

    def __init__(self, jobs: Jobs, task: Payload, deed: str) -> None:
        super().__init__()
        self._jobs = jobs
        self._subject = task
        self._deed = deed

    def compose(self) -> ComposeResult:
        with self.box(f"{self._deed.capitalize()} {self._subject['key']} of {self._subject['plan']}?"):
            yield Static(Text(f"{_DEEDS[self._deed][0]}\n"))
            yield Static(Text("   ").join([key("y", f"{self._deed} it"), key("n", "leave it")]), id="prompt")

    def action_agree(self) -> None:
        if not self.busy:
            self.busy = True
            self._act()

    @work
    async def _act(self) -> None:
        act = self._jobs.retry_task if self._deed == "retry" else self._jobs.cancel_task
        try:
            row = await act(self._subject)
        except CodedError as error:
            self.busy = False
            self.prompt(failure(error), key("n", "back"))
            return
        self.dismiss(f"{row['key']} is {row['state']}")
