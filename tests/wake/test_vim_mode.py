"""The keys sent to a composer that drops a paste in vim's normal mode, in races that can't be had on cue.

tests/e2e/test_looks.py takes the real Copilot down the undisturbed paths.
"""

from types import SimpleNamespace

import pytest

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units.record import Status
from cyberlegion.legion.wake import keyboard
from cyberlegion.mux.panes import Screen
from tests.support import recordings


class Pane:
    """Copilot's composer, in normal mode. After the input `asks_after`, a dialog takes its place."""

    def __init__(self, draft="", asks_after=None, frozen=False):
        self.draft, self.asks_after, self.frozen = draft, asks_after, frozen
        self.mode = "NORMAL"
        self.got = []

    def screen(self, ref):
        if self.asks_after in self.got:
            return recordings.screen("copilot-permission")
        rows = ["────", f"❯ {self.draft}", "────", f" -- {self.mode} -- · Interactive · Manual Approval"]
        return Screen(rows, None, None, "")

    def paste(self, ref, text):
        self.got.append("paste")
        if self.mode == "INSERT":
            self.draft += text

    def send_keys(self, ref, keys):
        self.got += keys
        if keys == ["enter"]:
            self.draft = ""
        elif not self.frozen:
            self.mode = {"i": "INSERT", "escape": "NORMAL"}[keys[0]]


@pytest.fixture
def keyboard_at(tmp_path, monkeypatch):
    monkeypatch.setattr(keyboard, "_SEEN_WITHIN", 0)
    monkeypatch.setattr(keyboard, "PASTE_PAUSE", 0)
    monkeypatch.setattr(keyboard.Keyboard, "_has_the_keys", lambda self: True)

    def make(pane):
        monkeypatch.setattr(keyboard.panes, "reach", lambda unit: (pane, None))
        unit = SimpleNamespace(id="unit", harness="copilot", status=Status.IDLE)
        return keyboard.Keyboard(Hub(str(tmp_path)), unit)

    return make


@pytest.mark.parametrize(
    ("text", "settings", "keys", "why"),
    [
        ("Mail.", {}, ["i", "paste", "escape", "enter"], None),
        ("/clear", {}, ["i", "paste", "enter"], None),
        ("Mail.", {"draft": "Mail."}, ["enter"], None),
        ("Mail.", {"draft": "half a thought"}, [], "someone is typing there"),
        ("Mail.", {"asks_after": "i"}, ["i"], "a dialog is up"),
        ("Mail.", {"asks_after": "paste"}, ["i", "paste"], "a dialog is up"),
        ("Mail.", {"asks_after": "escape"}, ["i", "paste", "escape"], "a dialog is up"),
    ],
)
def test_the_mode_is_put_back_and_no_key_goes_to_a_dialog_or_a_draft(keyboard_at, text, settings, keys, why):
    pane = Pane(**settings)
    assert (keyboard_at(pane).submit(text), pane.got) == (why, keys)


def test_an_i_that_had_no_effect_is_not_repeated(keyboard_at):
    pane = Pane(frozen=True)
    typist = keyboard_at(pane)

    assert typist.submit("Mail.")
    assert typist.submit("Mail.")
    assert pane.got == ["i"]
