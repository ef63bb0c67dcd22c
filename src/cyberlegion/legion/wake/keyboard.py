"""Typing into an agent's composer: the last way to wake it, and the only way to clear it.

Text goes only into an empty composer of the right process, with no dialog up, and goes as a paste,
which dialogs ignore. Enter follows only while the composer is seen to hold that text and no other.
The only other keys are `i` and Esc, around the paste, where vim's normal mode would drop it.
What remains is the few milliseconds between a look and its keystroke.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from cyberlegion.contract.times import now
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.screens import BLOCKED, UNKNOWN, Sight, dialog_text, rows_of
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.locks import Lock
from cyberlegion.legion.units import liveness, panes
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.mux import processes
from cyberlegion.mux.driving import PASTE_PAUSE
from cyberlegion.mux.panes import Screen

_SEEN_WITHIN = 2.0
_ENTERS = 3


def obstacle(sight: Sight, text: str) -> str | None:
    """Why `text` may not be submitted now. Our own text, left from an earlier try, is no obstacle."""
    if sight.state == "blocked":
        return "a dialog is up"
    if sight.state == "unknown" or sight.composer is None:
        return "its screen is not recognised"
    if sight.state == "working":
        return "it is in the middle of a turn"
    if sight.veto:
        return f"its multiplexer says that it is {sight.veto}"
    return "someone is typing there" if sight.composer and not sight.holds(text) else None


def _is_at_rest(sight: Sight) -> bool:
    return "working" not in (sight.state, sight.veto)


class Keyboard:
    """One agent's pane. Raises the multiplexer's coded errors."""

    def __init__(self, hub: Hub, unit: Unit) -> None:
        assert unit.harness
        self._hub = hub
        self._unit = unit
        self._harness = harnesses.load(unit.harness)
        self._backend, self._ref = panes.reach(unit)
        # Whether our text may be sitting in the composer, unsent.
        self.left_text = False
        self.entered_at = 0
        self.rows: list[str] = []
        self._ignored_on: list[str] | None = None

    def screen(self) -> Screen:
        return self._backend.screen(self._ref)

    def look(self) -> Sight:
        screen = self.screen()
        self.rows = screen.rows
        if self.rows != self._ignored_on:
            self._ignored_on = None
        # An agent that has exited or been suspended can leave its last screen behind.
        if not self._has_the_keys():
            return UNKNOWN
        sight, word = self._harness.look(screen), screen.agent_status
        if "blocked" in (sight.state, word):
            sight = replace(sight, question=dialog_text(rows_of(screen)))
        if word not in ("working", "blocked"):
            return sight
        # The multiplexer goes by the screen too, and calls an idle agent with background work working.
        if self._unit.hooked:
            return replace(sight, veto=word)
        if word == "blocked":
            return replace(BLOCKED, question=sight.question)
        return replace(sight, state=word) if sight.state == "idle" else sight

    def await_rest(self) -> None:
        """Give the screen a moment: a stop hook runs before the harness shows that its turn is over."""
        self._until(_is_at_rest)

    def submit(self, text: str) -> str | None:
        """None if the text was seen to be taken, else why not."""
        with Lock(self._hub, self._unit.id, "keyboard") as lock:
            lock.hold(wait=True)
            # A stop hook runs before the screen shows the turn's end.
            sight = self._until(lambda seen: _is_at_rest(seen) or self._unit.status is not Status.IDLE)
            if why := obstacle(sight, text):
                return why
            # An agent that is frozen still has the last paste coming to it.
            if self._ignored_on:
                return "the text did not appear"
            if sight.vim_normal and self._harness.vim_drops_paste and not sight.holds(text):
                return self._submit_in_insert_mode(text)
            return self._send(self._paste(sight, text), text)

    def _paste(self, sight: Sight, text: str) -> Sight:
        self.left_text = True
        if not sight.holds(text):
            self._backend.paste(self._ref, text)
            time.sleep(PASTE_PAUSE)
            sight = self._until(lambda seen: seen.composer != "" and seen.state != "unknown")
            self._ignored_on = self.rows if sight.composer == "" else None
        return sight

    def _submit_in_insert_mode(self, text: str) -> str | None:
        self._backend.send_keys(self._ref, ["i"])
        sight = self._until(lambda seen: seen.state != "unknown" and not seen.vim_normal)
        if sight.vim_normal:
            # A second `i` would be typed, if the first is only late.
            self._ignored_on = self.rows
            return "it stayed in vim's normal mode"
        if why := obstacle(sight, text):
            return why
        sight = self._paste(sight, text)
        # Esc comes before the turn, whose dialog it could answer. A fresh session starts in insert mode.
        if sight.holds(text) and not obstacle(sight, text) and text != self._harness.clear_command:
            self._backend.send_keys(self._ref, ["escape"])
            sight = self._until(lambda seen: seen.vim_normal)
        return self._send(sight, text)

    def _send(self, sight: Sight, text: str) -> str | None:
        for _ in range(_ENTERS):
            if why := obstacle(sight, text) or (None if sight.holds(text) else "the text did not appear"):
                return why
            self.entered_at = now()
            self._backend.send_keys(self._ref, ["enter"])
            sight = self._until(lambda seen: seen.state != "unknown" and not seen.holds(text))
            if sight.composer == "" or (sight.state == "working" and not sight.holds(text)):
                self.left_text = False
                return None
        return "it did not take the Enter"

    def _until(self, done: Callable[[Sight], bool]) -> Sight:
        deadline = time.monotonic() + _SEEN_WITHIN
        while not done(sight := self.look()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return sight

    def _has_the_keys(self) -> bool:
        """Whether the agent's process is the foreground job of the pane's terminal."""
        unit = self._unit
        shell = liveness.probe(unit.shell)[1]
        group = shell and processes.foreground_group(shell.pid)
        if not group:
            return False
        if unit.spawned or unit.harness_process:
            agent = liveness.probe(unit.process)[1]
            return agent is not None and processes.group_of(agent.pid) == group
        leader = processes.inspect(group)
        return leader is not None and self._harness.runs_as(leader)
