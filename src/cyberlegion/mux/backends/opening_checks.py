"""What is checked before any pane opens. Multiplexers report success for a missing folder or program."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.programs import which

# Linux starts no program with a longer argument or variable, and the pane would just vanish.
_LONGEST_WORD = 128 * 1024 - 1
# The columns or rows that a split must leave each pane, unless its ratio was asked for.
_LEAST_CELLS = {"right": 20, "down": 5}


def check_opening(cwd: str, label: str | None, env: Mapping[str, str], argv: Sequence[str]) -> None:
    """Raise unless a pane can start with exactly these."""
    words = [*argv, *(f"{name}={value}" for name, value in env.items())]
    if any("\0" in word for word in [cwd, label or "", *words]):
        raise CodedError("usage-error", "a pane's folder, label, variables and command can't hold NUL")
    for name in env:
        if not name or "=" in name:
            raise CodedError("usage-error", f"{quoted(name)} can't be the name of a variable")
    if any(len(word.encode("utf-8", "surrogateescape")) > _LONGEST_WORD for word in words):
        raise CodedError("too-large", "an argument or variable is over the system's limit of 128 KiB")
    if not (os.path.isdir(cwd) and os.access(cwd, os.X_OK)):
        raise CodedError("path-not-found", f"{quoted(cwd)} is not a folder that can be entered")
    if argv and which(argv[0], env.get("PATH"), cwd) is None:
        raise CodedError(
            "harness-not-found", f"the program {quoted(argv[0])} is not installed, or not on PATH"
        )


def check_room(pane: str, direction: str, cells: int) -> None:
    """Raise unless `cells` columns (`right`) or rows (`down`) are enough for a pane to be of use."""
    if cells < _LEAST_CELLS[direction]:
        raise no_room(pane)


def no_room(pane: str) -> CodedError:
    error = CodedError("mux-failed", f"pane {pane} is too small to split; open a tab instead")
    error.ways_out = ["at"]
    return error


def only_a_workspace() -> CodedError:
    message = "this is not running in a pane, so only a workspace can open; use --at workspace"
    error = CodedError("no-mux", message, ["cyber-mux open --at workspace"])
    error.ways_out = ["workspace"]
    return error
