"""How each multiplexer that we don't drive is asked to run a program in front of the person.

An entry gives the argv that asks. Nothing that it prints, nor its exit status 0, proves that it did so.
WezTerm's, cmux's and Orca's are written from their documentation.
"""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Callable

# On Linux, plain `orca` is GNOME's screen reader.
_ORCA = "orca" if sys.platform == "darwin" else "orca-ide"
_WHOLE_TAB = ("--floating", "--x=0", "--y=0", "--width=100%", "--height=100%")


def _for_screen(word: str) -> str:
    """screen reads `$` as a variable and `^` as a control key, even in a command's argument."""
    return re.sub(r"[\\$^]", r"\\\g<0>", word)


def _typed(argv: list[str]) -> str:
    """For a multiplexer that types a command into a new shell."""
    return f"exec {shlex.join(argv)}"


# Each finds the caller's session and pane in the variables that it set itself.
HOSTS: dict[str, Callable[[str, list[str]], list[str]]] = {
    # Without `-X` the window would open, but stay behind.
    "screen": lambda title, argv: ["screen", "-X", "screen", "-t", *map(_for_screen, [title, *argv])],
    "zellij": lambda title, argv: [
        *("zellij", "action", "new-pane", *_WHOLE_TAB, "--close-on-exit", f"--name={title}", "--"),
        *argv,
    ],
    "wezterm": lambda title, argv: ["wezterm", "cli", "spawn", "--", *argv],
    "cmux": lambda title, argv: [
        *("cmux", "new-surface", "--type", "terminal", "--focus", "true"),
        *("--command", _typed(argv)),
    ],
    "orca": lambda title, argv: [
        *(_ORCA, "terminal", "create", "--worktree", "active", "--title", title, "--focus"),
        *("--command", _typed(argv)),
    ],
}
