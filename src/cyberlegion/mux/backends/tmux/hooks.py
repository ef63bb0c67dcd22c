"""Keeping the person's `after-` hooks out of our calls.

Such a hook runs between one of our commands and the next. It can hold the call up, print into a
capture, move the focus or undo a split's size. tmux fires none for commands that are themselves run
by a hook, so ours are stored as one, which removes itself as it starts. Hooks on events, such as
`session-created`, run apart from the call, and are left alone.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from cyberlegion.mux.backends.tmux.syntax import Command, line

IS_3_2 = "#{m:3.2*,#{version}}"

# tmux 3.2 runs only hooks that it knows, so there one that nobody has a use for is borrowed.
_BORROWED = "after-show-messages"
# Older versions give a hook's value only by its index.
_ON_READING = "".join(
    f"#{{after-{command}{index}}}"
    for command in ("display-message", "capture-pane", "list-panes")
    for index in ("", *(f"[{number}]" for number in range(10)))
)
# Running a hook crashes a tmux 3.2 that has no session.
_POSSIBLE = f"#{{?{IS_3_2},#{{S:1}},1}}"


def without_hooks(commands: Sequence[Command], pane: str = "", *, only_reads: bool = False) -> Command:
    """Storing a hook redraws every client. So what `only_reads` is stored only if a hook is in its way."""
    number = int.from_bytes(os.urandom(4)) >> 1
    own = f"@cyber_mux_call_{number}"
    hook = f"#{{?{IS_3_2},{_BORROWED},{own}}}"
    entry = f"#{{?{IS_3_2},{_BORROWED}[{number}],{own}}}"
    stored = [
        ["set-hook", "-g", entry, line([["set-hook", "-gu", entry], *commands])],
        ["set-hook", "-R", hook],
    ]
    condition = f"#{{?{_POSSIBLE},{_ON_READING},0}}" if only_reads else _POSSIBLE
    return ["if-shell", "-F", *(["-t", pane] if pane else []), condition, line(stored), line(commands)]
