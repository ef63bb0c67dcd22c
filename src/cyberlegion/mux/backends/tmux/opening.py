"""The commands that open a pane."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from cyberlegion.mux.backends.tmux.client import DONE
from cyberlegion.mux.backends.tmux.syntax import Command, literal, printable, when

# A program can overwrite a pane's title, but not an option.
LABEL_OPTION = "@cyber_mux_label"

# tmux sets these after it has applied `-e`.
_OVERRIDDEN = ("PATH", "SHELL")
# Of these, tmux rewrites some in a session's name, and the rest would make it hard to type as a target.
_UNFIT_IN_NAME = str.maketrans(dict.fromkeys(".:\\$#", "_"))


def launch(cwd: str, env: Mapping[str, str], argv: Sequence[str]) -> list[str]:
    """The last words of any opening command: where the pane starts, and what it runs."""
    words = ["-c", literal(cwd)]
    for name, value in env.items():
        words += ["-e", f"{name}={value}"]
    late = [f"{name}={env[name]}" for name in _OVERRIDDEN if name in env]
    if argv:
        # tmux hands a lone word to a shell, so `env` always comes first. It takes `a=b` for a variable.
        shield = ["/bin/sh", "-c", 'exec "$0" "$@"'] if "=" in argv[0] else []
        return [*words, "--", "/usr/bin/env", "--", *late, *shield, *argv]
    if late:
        # Not a login shell, whose profile would set PATH again.
        return [*words, "--", "/bin/sh", "-c", 'exec /usr/bin/env "$@" "$SHELL"', "sh", *late]
    return words


def split(at: str, beside: str, cells: int | None, words: Sequence[str]) -> list[Command]:
    """`cells` is the size of the new pane."""
    direction = "-h" if at == "pane:right" else "-v"
    command = ["split-window", "-d", direction, "-t", beside, *(["-l", str(cells)] if cells else [])]
    # -Z keeps a zoom, but it also zooms a window that had none, which would hide the new pane.
    return [
        when(beside, "#{window_zoomed_flag}", [[*command, "-Z", *words], DONE], [[*command, *words], DONE])
    ]


def tab(beside: str, label: str | None, words: Sequence[str]) -> list[Command]:
    """To be run from inside `beside`, as `new-window` takes no pane for its target.

    If that pane were gone, tmux would pick the session that the person last used.
    """
    return [["has-session", "-t", beside], ["new-window", "-d", *_window_name(label), *words], DONE]


def workspace(label: str | None, env: Mapping[str, str], words: Sequence[str]) -> list[Command]:
    """A session under a unique name, which it gives up for the label unless another session has that."""
    name = printable(label or "").translate(_UNFIT_IN_NAME).strip()[:100]
    unique = f"{name or 'cyber-mux'}-{os.urandom(3).hex()}"
    target = f"={unique}:"
    return [
        ["new-session", "-d", "-s", unique, "-x", "200", "-y", "50", *_window_name(label), *words],
        # Here `-e` sets a variable for the whole session, and later windows would inherit it.
        *(["set-environment", "-u", "-t", target, "--", variable] for variable in env),
        DONE,
        *([["rename-session", "-t", target, "--", name]] if name else []),
    ]


def _window_name(label: str | None) -> list[str]:
    return ["-n", literal(printable(label))] if label else []
