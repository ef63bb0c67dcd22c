"""The hook command that we install, and the values in which a harness says where it goes.

The command is the same string for every unit, since Codex asks its user to review each new one.
After a tool call it starts Python only if the harness's quiet mark is missing (see `hub.quiet`).
"""

from __future__ import annotations

import os

from cyberlegion.contract import installation
from cyberlegion.contract.errors import command_line
from cyberlegion.legion.hub.location import home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# What tells our entries in a settings file from the user's.
SIGNATURES = (" mail hook --harness ", "--confined mail")

# The payload is drained so that the harness never writes to a closed pipe.
_IF_QUIET = '[ -e "{root}/quiet/$PPID" ] && exec cat >/dev/null; '
_DEFAULT_ROOT = "${CYBERLEGION_ROOT:-$HOME/.local/state/cyberlegion}"
# An installation that has been removed must not break the harness.
_RUN = '[ -x "$1" ] && exec "$@"; exit 0'


def hook_command(harness: str, event: str, *, after_tool: bool = False, space: str | None = None) -> str:
    """`exec /bin/sh` makes it work in any user's shell, and keeps the harness as the parent."""
    script = _IF_QUIET.format(root="$0" if space else _DEFAULT_ROOT) * after_tool + _RUN
    hook = [*installation.executable(), "mail", "hook", "--harness", harness, "--event", event]
    return command_line(
        "exec /bin/sh -c", script, space or "sh", *hook, *(["--space", space] if space else [])
    )


class Site:
    """Whose settings are meant: those of the `project` folder, or with None the user's own.

    `space` is a hub to fix in the commands, in place of the one that the harness's environment names.
    """

    def __init__(self, project: str | None, env: Mapping[str, str], space: str | None = None) -> None:
        self.project = project
        self.env = env
        self.space = space

    def folder(self, name: str, variable: str | None = None) -> str:
        """A harness's settings folder. `variable` is the one with which a user moves their own."""
        if self.project:
            return os.path.join(self.project, name)
        return (self.env.get(variable) if variable else None) or os.path.join(home(self.env), name)


class Entry:
    """An item of ours in a list of the user's JSON file. `path` is the keys that lead to the list.

    `defaults` are keys that the file must have.
    """

    def __init__(
        self,
        event: str,
        file: str,
        path: tuple[str, ...],
        value: object,
        defaults: Mapping[str, object] | None = None,
    ) -> None:
        self.event = event
        self.file = file
        self.path = path
        self.value = value
        self.defaults = dict(defaults or {})


class OwnFile:
    """A whole file of ours, serving `events`. Its text holds one of the `SIGNATURES`."""

    def __init__(self, events: tuple[str, ...], file: str, text: str) -> None:
        self.events = events
        self.file = file
        self.text = text
