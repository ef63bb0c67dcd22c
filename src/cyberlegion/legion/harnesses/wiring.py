"""The hook command that we install, and the values in which a harness says where it goes.

The command is the same string for every unit, since Codex asks its user to review each new one.
After a tool call it starts Python only if the harness's quiet mark is missing (see `hub.quiet_marks`).
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from cyberlegion.contract import installation
from cyberlegion.contract.errors import command_line
from cyberlegion.legion.harnesses import GATE
from cyberlegion.legion.harnesses.allowance import CONFINED, MAIL, Allowance
from cyberlegion.legion.hub.location import home

# What tells our entries and files from the user's: a hook's command, and an allowance's rule.
SIGNATURES = (" mail hook --harness ", f"{CONFINED} ")

# The payload is drained so that the harness never writes to a closed pipe.
_IF_QUIET = '[ -e "{root}/quiet/$PPID" ] && exec cat >/dev/null; '
_DEFAULT_ROOT = "${CYBERLEGION_ROOT:-$HOME/.local/state/cyberlegion}"
# An installation that has been removed must not break the harness.
_RUN = '[ -x "$1" ] && exec "$@"; exit 0'
_RUN_OR_DENY = (
    '"$@" || { echo "Denied, since cyberlegion could not be run to judge this call." >&2; exit 2; }'
)


def gate_command(harness: str, event: str) -> str:
    """If our program is gone or breaks, this exits 2, which a harness must take for a denial."""
    hook = [*installation.executable(), "mail", "hook", "--harness", harness, "--event", GATE + event]
    return command_line("exec /bin/sh -c", _RUN_OR_DENY, "sh", *hook)


def hook_command(harness: str, event: str, *, after_tool: bool = False, space: str | None = None) -> str:
    """`exec /bin/sh` makes it work in any user's shell, and keeps the harness as the parent."""
    script = _RUN
    if after_tool:
        script = _IF_QUIET.format(root="$0" if space else _DEFAULT_ROOT) + script
    hook = [*installation.executable(), "mail", "hook", "--harness", harness, "--event", event]
    if space:
        hook += ["--space", space]
    return command_line("exec /bin/sh -c", script, space or "sh", *hook)


def file_stem(granted: Allowance) -> str:
    """For a file that holds only that allowance's rules. Mail's keeps the name that 0.1.0 gave it."""
    return "cyberlegion" if granted is MAIL else f"cyberlegion-{granted.name}"


def heading(granted: Allowance) -> str:
    """The comment that starts such a file, and signs it."""
    return f"# Lets these run unprompted: cyberlegion {CONFINED} {', '.join(granted.verbs)}."


@dataclass(frozen=True)
class Site:
    """Whose settings are meant: those of the `project` folder, or with None the user's own.

    `space` is a hub to fix in the commands, in place of the one that the harness's environment names.
    """

    project: str | None
    env: Mapping[str, str]
    space: str | None = None

    def folder(self, name: str, variable: str | None = None) -> str:
        """A harness's settings folder. `variable` is the one with which a user moves their own."""
        if self.project:
            return os.path.join(self.project, name)
        return (self.env.get(variable) if variable else None) or os.path.join(home(self.env), name)


@dataclass(frozen=True)
class Entry:
    """An item of ours in a list of the user's JSON file. `path` is the keys that lead to the list.

    `defaults` are keys that the file must have.
    """

    event: str
    file: str
    path: tuple[str, ...]
    value: object
    defaults: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class OwnFile:
    """A whole file of ours, serving `events`. Its text holds one of the `SIGNATURES`.

    A `shared` one serves all of the user's projects, and takes comments that start with `#`.
    """

    events: tuple[str, ...]
    file: str
    text: str
    shared: bool = False
