"""Submitting a unit's work, the landing queue, and taking an entry out of it."""

from __future__ import annotations

from datetime import datetime
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import now, span
from cyberlegion.frontends.top.browsing import Browser
from cyberlegion.frontends.top.dialogs import Dialog, key
from cyberlegion.frontends.top.drawing import block, failure, line, tally
from cyberlegion.frontends.top.jobs import Jobs
from cyberlegion.frontends.top.pager import Row
from cyberlegion.legion.units.record import Unit

_STYLES = {
    "checking": "cyan",
    "held": "bold yellow",
    "landed": "green",
    "conflict": "bold red",
    "failed": "bold red",
    "cancelled": "dim",
}
_FACTS = ("id", "repo", "commit", "landedAs", "setup", "check", "why")


class Submitting(Dialog):
    """What is submitted is what was on show. If any of it has changed by then, it is shown again instead."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "leave"),
        *(Binding(name, f"submit('{name}')") for name in "yw"),
    ]

    def __init__(self, jobs: Jobs, unit: Unit, reviewed: Payload | None = None) -> None:
        super().__init__()
        self._jobs = jobs
        self._unit = unit
        self._work = reviewed
        self._terms: Payload = {}
        self._offered = ""
        self._summary = Static()

    def compose(self) -> ComposeResult:
        with self.box(f"Land {self._unit.handle}?"):
            yield self._summary
            yield Static("Looking…", id="prompt")

    def on_mount(self) -> None:
        self._go(submit=False)

    def action_submit(self, name: str) -> None:
        if name == self._offered and not self.busy:
            self.busy = True
            self.prompt(Text("Submitting…"))
            self._go(submit=True)

    @work
    async def _go(self, *, submit: bool) -> None:
        try:
            terms, its_work = await self._jobs.landing_terms(self._unit), await self._jobs.diff(self._unit)
            has_changed = self._work not in (None, its_work) or (submit and terms != self._terms)
            if submit and not has_changed:
                row = await self._jobs.land(self._unit, terms, commit=its_work["dirty"])
                self.dismiss(f"Submitted {row['source']} to land on {row['onto']}; u shows the queue")
                return
            self._terms, self._work = terms, its_work
            self._offer(its_work, has_changed)
        except CodedError as error:
            self._offered = ""
            self.prompt(failure(error), *self._way_round(error), key("n", "cancel"))
        self.busy = False

    def _way_round(self, error: CodedError) -> list[Text]:
        """The dashboard has no way to name a target."""
        if error.code != "missing-argument":
            return []
        command = self._jobs.command(command_line("cyberlegion land add", self._unit.id, "--onto", "BRANCH"))
        return [Text(f"Start top on that branch, or run: {line(command)}")]

    def _offer(self, its_work: Payload, has_changed: bool) -> None:
        terms = self._terms
        lines = [f"Work:   {tally(its_work)}", f"Onto:   {line(terms['onto'])}, in {line(terms['repo'])}"]
        if terms["check"]:
            lines += [f"Set-up: {line(terms['setup'])}"] if terms["setup"] else []
            lines.append(f"Check:  {line(terms['check'])}")
            lines.append("The check runs the unit's code with your rights, outside any sandbox.")
            self._offered, deed = "y", "land if the check passes"
        else:
            lines.append("Check:  none is set (git config cyberlegion.check COMMAND)")
            self._offered, deed = "w", "land WITHOUT a check"
        if its_work["dirty"]:
            deed = f"commit the edits, and {deed}"
        self._summary.update(Text("\n".join(lines) + "\n"))
        warning = [Text("This has changed since you saw it.", "bold yellow")] if has_changed else []
        self.prompt(*warning, Text("   ").join([key(self._offered, deed), key("n", "cancel")]))


class Queue(Browser):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("x", "cancel", priority=True)]
    HEADING = "Landing queue"
    IF_EMPTY = "Nothing has been submitted. Select a unit, and press l."
    KEYS: ClassVar[dict[str, str]] = {"x": "cancel it"}

    async def fetch(self) -> list[Payload]:
        return await self.jobs.landings()

    async def whole(self, item: Payload) -> list[Row]:
        entry = await self.jobs.landing(item["id"])
        rows = [(f"{name + ':':<10}{line(entry[name])}", "") for name in _FACTS if entry[name]]
        rows += [(f"{'path:':<10}{line(path)}", "") for path in entry["paths"]]
        if entry["log"]:
            # Each line is marked, so that none can pass for ours.
            rows += [("log:", ""), *((f"│ {text}", "") for text in block(entry["log"]).rstrip().split("\n"))]
        return rows

    def row(self, item: Payload, width: int) -> Text:
        age = span(now() / 1000 - datetime.fromisoformat(item["stateAt"]).timestamp())
        note = "flaky" if item["flaky"] else line(item["why"])
        route = f" {age:>4} {line(item['source'])} → {line(item['onto'])}  "
        return Text.assemble((f"{item['state']:<9}", _STYLES.get(item["state"], "")), route, (note, "dim"))

    async def action_cancel(self) -> None:
        if entry := self.items.selected:
            if entry["state"] in ("queued", "checking", "held"):
                await self.app.push_screen(Cancelling(self.jobs, entry), self.done)
            else:
                self.done(f"That one has ended: {entry['state']}")


class Cancelling(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "leave"), Binding("y", "cancel")]

    def __init__(self, jobs: Jobs, entry: Payload) -> None:
        super().__init__()
        self._jobs = jobs
        self._entry = entry

    def compose(self) -> ComposeResult:
        entry = self._entry
        with self.box(f"Cancel the landing of {entry['source']}?"):
            yield Static(Text(f"{line(entry['onto'])} will not get it. The work itself is kept.\n"))
            yield Static(Text("   ").join([key("y", "cancel it"), key("n", "leave it")]), id="prompt")

    def action_cancel(self) -> None:
        if not self.busy:
            self.busy = True
            self._cancel()

    @work
    async def _cancel(self) -> None:
        try:
            row = await self._jobs.cancel_landing(self._entry["id"])
        except CodedError as error:
            self.busy = False
            self.prompt(failure(error), key("n", "back"))
            return
        self.dismiss(f"The landing of {row['source']} has ended: {row['state']}")
