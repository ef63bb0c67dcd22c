"""One set of key names for every multiplexer.

Names are case-insensitive, except that a single character stands for itself. Only keys that every
terminal can encode are accepted: a multiplexer types a name that it doesn't know as text.
"""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, quoted

_MOVES = ("up", "down", "left", "right", "home", "end", "pageup", "pagedown", "delete", "insert")
_FUNCTIONS = tuple(f"f{number}" for number in range(1, 13))
NAMES = ("enter", "escape", "tab", "shift+tab", "backspace", "space", *_MOVES, *_FUNCTIONS)

_ALIASES = {"esc": "escape", "s-tab": "shift+tab", " ": "space"}
_PREFIXES = {"ctrl+": "ctrl", "c-": "ctrl", "alt+": "alt", "m-": "alt"}
_TAKES_CTRL = frozenset([*"abcdefghijklmnopqrstuvwxyz@[\\]^_", "space", *_MOVES, *_FUNCTIONS])


class Key:
    """A key press. `name` is one of `NAMES`, or a single character."""

    # Not a dataclass: that import would add over 5% to `cyber-mux list`.
    __slots__ = ("name", "ctrl", "alt")

    def __init__(self, name: str, *, ctrl: bool = False, alt: bool = False) -> None:
        self.name = name
        self.ctrl = ctrl
        self.alt = alt


def parse(names: Sequence[str]) -> list[Key]:
    """All the keys, or `usage-error` for the first name that is not one."""
    return [_parse(name) for name in names]


def _parse(written: str) -> Key:
    name = written
    held = set()
    while prefix := next((prefix for prefix in _PREFIXES if name.lower().startswith(prefix)), None):
        held.add(_PREFIXES[prefix])
        name = name[len(prefix) :]
    if len(name) > 1 or (held and name.isascii()):
        name = name.lower()
    name = _ALIASES.get(name, name)

    known = name in NAMES or (len(name) == 1 and name.isprintable())
    if not known or ("ctrl" in held and name not in _TAKES_CTRL) or (held and name == "shift+tab"):
        raise CodedError(
            "usage-error",
            f"{quoted(written)} is not a key; use {', '.join(NAMES[: -len(_FUNCTIONS)])}, f1 to f12, "
            "a single character, ctrl+LETTER or alt+KEY",
        )
    return Key(name, ctrl="ctrl" in held, alt="alt" in held)
