"""What the launch of a Copilot CLI unit with limits adds, and what it refuses.

The gate is a `preToolUse` hook, whose denial outranks every rule and mode. Copilot asks about an edit
even after that hook has allowed it, so a `permissionRequest` hook says yes to what got past the gate.
The two are in one file: neither runs without the other, and no rule of ours allows anything.
"""

from __future__ import annotations

import os

from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses import refusals
from cyberlegion.legion.harnesses.launching import Order
from cyberlegion.legion.harnesses.wiring import gate_command
from cyberlegion.mux.repository import locate

# These take it to a folder whose settings we have not read, or to a session without our plugin.
_ESCAPING = ("-C", "-w", "--worktree", "--config-dir", "--connect", "--acp")
_WIDENING = (
    *("--allow-all", "--yolo", "--allow-all-tools", "--allow-tool", "--assisted-approval"),
    *("--mode", "--plan", "--autopilot"),
)
# Only a repository's `disableAllHooks` reaches a plugin's hooks. The user's own does not.
_REPOSITORY_SETTINGS = [
    f"{folder}/settings{kind}.json" for folder in (".github/copilot", ".claude") for kind in ("", ".local")
]
# Whatever the user's default, since the other modes end in a dialog.
UNATTENDED_FLAGS = ("--no-ask-user", "--mode", "interactive")
UNATTENDED_VARIABLES = {"COPILOT_ALLOW_ALL": "false", "COPILOT_ASSISTED_APPROVAL": "false"}


def check(order: Order, access: Access) -> None:
    refusals.check_relaying("copilot", access)
    flags = [word.partition("=")[0] if word.startswith("--") else word[:2] for word in order.args]
    refusals.check_flags("copilot", flags, (*_ESCAPING, *_WIDENING) if access.is_unattended else _ESCAPING)
    check_hooks(order.cwd)


def check_hooks(cwd: str) -> None:
    checkout = locate(cwd)
    for folder in (cwd, checkout.root, checkout.main) if checkout else (cwd,):
        for name in _REPOSITORY_SETTINGS:
            file = os.path.join(folder, name)
            if refusals.setting(file, "disableAllHooks"):
                raise refusals.hooks_are_off("copilot", "disableAllHooks", file)


def gate_hooks() -> dict[str, list[dict[str, object]]]:
    command = gate_command("copilot", "preToolUse")
    return {"preToolUse": [{"type": "command", "bash": command, "timeoutSec": refusals.HOOK_SECONDS}]}
