"""Writing tmux commands so that any text in them stays text.

tmux reads a command twice: its parser splits and unquotes the words, and then some commands expand a
word as a format, in which `#(...)` runs a shell. `line` guards against the first, `literal` the second.
"""

from __future__ import annotations

from collections.abc import Sequence

Command = Sequence[str]

# An octal escape means one byte to the parser, whatever the byte, the locale and the version.
_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 0x20 <= byte < 0x7F or chr(byte) in '"\\$~#%'}


def line(commands: Sequence[Command]) -> str:
    """The commands as tmux source. They share one line, so the first to fail stops the rest."""
    return " ; ".join(" ".join(map(_quote, [unaliased(name), *words])) for name, *words in commands)


def unaliased(name: str) -> str:
    """A command's name less its last letter, which tmux accepts and a `command-alias` does not match."""
    return name[:-1]


def when(pane: str, condition: str, then: Sequence[Command], otherwise: Sequence[Command] = ()) -> Command:
    """A command that tests a format on a pane and acts, with nothing able to happen in between."""
    return ["if-shell", "-F", "-t", pane, condition, line(then), *([line(otherwise)] if otherwise else [])]


def literal(text: str) -> str:
    """A format that expands to `text`. Each `#` is doubled, but tmux leaves a run before `[` as it is."""
    *before_brackets, last = text.split("[")
    parts = []
    for part in before_brackets:
        head = part.rstrip("#")
        parts.append(head.replace("#", "##") + part[len(head) :])
    return "[".join([*parts, last.replace("#", "##")])


def printable(text: str) -> str:
    """`text` fit for a status line: one line, with nothing that tmux would take for a style."""
    return "".join(char if char.isprintable() else " " for char in text).replace("#[", "# [")


def _quote(word: str) -> str:
    return '"' + word.encode("utf-8", "surrogateescape").decode("latin-1").translate(_ESCAPES) + '"'
