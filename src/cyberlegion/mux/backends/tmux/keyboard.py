"""Typing into a pane, and into no other.

The check that it takes input runs in the same call: a paste into a dead pane crashes tmux 3.3a, with every
session.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from cyberlegion.mux.backends.tmux.client import DEAF, DONE, Client
from cyberlegion.mux.backends.tmux.syntax import Command, when
from cyberlegion.mux.keys import Key, parse
from cyberlegion.mux.panes import PaneRef

# tmux knows every other portable name as it is.
_KEY_NAMES = {"backspace": "BSpace", "shift+tab": "BTab", "delete": "DC", "insert": "IC"}
_TAKES_NO_INPUT = "#{||:#{pane_dead},#{pane_input_off}}"
_PASTE_END = "\x1b[201~"
# tmux 3.7 brought floating panes, and a paste that spells out control bytes unless given -S.
_ESCAPES_PASTES = "#{!=:#{pane_floating_flag},}"


def send_text(client: Client, ref: PaneRef, text: str) -> None:
    # -r keeps LF, which tmux would turn into CR.
    _deliver(client, ref, text, "-r")


def paste(client: Client, ref: PaneRef, text: str) -> None:
    # Whatever followed this sequence would count as typed. Taking one out can form another.
    while _PASTE_END in text:
        text = text.replace(_PASTE_END, "")
    _deliver(client, ref, text.replace("\r\n", "\n"), "-p")


def send_keys(client: Client, ref: PaneRef, keys: Sequence[str]) -> None:
    names = [_key_name(key) for key in parse(keys)]
    if not names:
        _deliver(client, ref, "", "-r")
        return
    press = [["send-keys", "-t", ref.id, "--", *names], DONE]
    option = ["set-option", "-p", "-t", ref.id]
    off, on = [*option, "synchronize-panes", "off"], [*option, "synchronize-panes", "on"]
    unset = [*option, "-u", "synchronize-panes"]
    press_alone = [
        # With -o this changes nothing if the setting is the pane's own, which tells what to put back.
        [*option, "-qo", "synchronize-panes", "off"],
        when(ref.id, "#{pane_synchronized}", [off, *press, on], [*press, unset]),
    ]
    client.on(ref, [_typing(ref, [when(ref.id, "#{pane_synchronized}", press_alone, press)])])


def _deliver(client: Client, ref: PaneRef, text: str, flag: str) -> None:
    """Send text through a buffer, which has no size limit and is not copied to synchronised panes."""
    if not text:
        client.on(ref, [when(ref.id, _TAKES_NO_INPUT, [DEAF], [DONE])], only_reads=True)
        return
    name = f"cyber-mux-{os.urandom(8).hex()}"
    paste = ["paste-buffer", flag, "-b", name, "-t", ref.id]
    exactly = when(ref.id, _ESCAPES_PASTES, [[*paste, "-S"], DONE], [paste, DONE])
    client.on(ref, [_typing(ref, [exactly])], buffer=(name, text.encode("utf-8", "surrogateescape")))


def _typing(ref: PaneRef, commands: Sequence[Command]) -> Command:
    """The commands, if the pane takes input. Copy mode would swallow keys and a paste's brackets."""
    return when(ref.id, _TAKES_NO_INPUT, [DEAF], [["copy-mode", "-q", "-t", ref.id], *commands])


def _key_name(key: Key) -> str:
    name = _KEY_NAMES.get(key.name, key.name)
    if key.alt:
        name = f"M-{name}"
    if key.ctrl:
        name = f"C-{name}"
    return name
