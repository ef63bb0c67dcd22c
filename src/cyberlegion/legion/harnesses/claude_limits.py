"""The settings and flags that put Claude Code behind the gate, and keep it safe if the gate fails.

The user's own settings still load, so that their model, login and deny rules hold.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from glob import escape, glob
from typing import Any

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access import tool_rules
from cyberlegion.legion.access.model import EDIT, Access
from cyberlegion.legion.harnesses.claude_gate import BEFORE_TOOL, DIALOG, KINDS
from cyberlegion.legion.harnesses.variables import texts_of
from cyberlegion.legion.harnesses.wiring import gate_command

# Each of these, as a variable or as its flag, turns every hook off.
HOOKS_ON = {"CLAUDE_CODE_SIMPLE": "0", "CLAUDE_CODE_SAFE_MODE": "0"}
# These run it without our hooks, or somewhere else. The first `--settings` has been merged with ours.
_ESCAPING = (
    *("--bare", "--safe-mode", "--settings", "--managed-settings"),
    *("--bg", "--background", "--cloud", "--environment", "--desktop"),
)
_NO_HOOKS = re.compile(r'"(disableAllHooks|allowManagedHooksOnly)"\s*:\s*true')
_WIDENING = (
    *("--dangerously-skip-permissions", "--allow-dangerously-skip-permissions", "--permission-mode"),
    *("--allowedTools", "--allowed-tools", "--tools", "--worktree", "-w"),
)
_NO_WORKTREE = "echo 'Denied: work in your own folder, with no other worktree.' >&2; exit 2"
# The seconds that the gate has for a call, beyond any wait for the owner.
_PATIENCE = 600
# Its timers hold 31 bits of milliseconds.
_LONGEST_TIMEOUT = 2**31 // 1000


def check_arguments(access: Access, args: Sequence[str]) -> None:
    refused = (*_ESCAPING, *_WIDENING) if access.is_unattended else _ESCAPING
    for word in args:
        flag = word.partition("=")[0] if word.startswith("--") else word[:2]
        if flag in refused:
            fix = "leave it out, and use --access and --allow to say what the unit may do"
            raise CodedError(
                "usage-error", f"claude's {flag} would lift the unit's limits; {fix}", retries=[{"args": []}]
            )


def check_policy(folders: Sequence[str]) -> None:
    """An administrator's settings outrank ours."""
    for folder in map(escape, folders):
        files = [*glob(f"{folder}/managed-settings.json"), *glob(f"{folder}/managed-settings.d/*.json")]
        for file in files:
            if found := _NO_HOOKS.search("".join(texts_of([file]))):
                cause = f"{found[1]} in {file} keeps claude from running the hook that holds a unit's limits"
                raise CodedError("access-unsupported", f"{cause}; choose another harness, or set no limits")


def settings(access: Access) -> dict[str, Any]:
    """These outrank the user's and the project's."""
    waits = int(access.ask_timeout) if access.relays else 0
    timeout = min(waits + _PATIENCE, _LONGEST_TIMEOUT)
    # Without `onFailure`, a call whose hook timed out would be left to the user's allow rules.
    hooks = {BEFORE_TOOL: _gate(BEFORE_TOOL, timeout=timeout, onFailure="block")}
    if access.relays and not access.is_unattended:
        hooks[DIALOG] = _gate(DIALOG, timeout=timeout)
    chosen: dict[str, Any] = {"hooks": hooks, "disableAllHooks": False, "env": HOOKS_ON}
    if access.is_unattended or access.narrows_tools:
        # The commands in a skill's text would run with no tool call.
        chosen["disableSkillShellExecution"] = True
    if access.is_unattended:
        chosen["permissions"] = {"disableBypassPermissionsMode": "disable"}
        # A subagent's own definition can ask for a worktree, which no tool call shows.
        hooks["WorktreeCreate"] = [{"hooks": [{"type": "command", "command": _NO_WORKTREE}]}]
    return chosen


def flags(access: Access) -> list[str]:
    """`dontAsk` denies what would raise a dialog. A `.mcp.json` that was never approved would raise one."""
    if not access.is_unattended:
        return []
    chosen = ["--permission-mode", "dontAsk", "--strict-mcp-config"]
    if access.relays:
        # The owner may grant any other tool. This one would move the unit out of its folder for good.
        return [*chosen, "--disallowedTools=EnterWorktree"]
    return [*chosen, f"--tools={','.join(tool for tool in KINDS if _is_offered(tool, access))}"]


def _is_offered(tool: str, access: Access) -> bool:
    """The shell always is, for mail. So is a question, whose denial tells the model what to do instead."""
    kind = KINDS[tool]
    if kind == "shell":
        return True
    if kind == "plan" or (kind == "edit" and access.level != EDIT):
        return False
    is_given = access.tools is None or tool_rules.covers(access.tools, [tool], None, in_doubt=True)
    return is_given and not tool_rules.covers(access.denied_tools, [tool], None, in_doubt=False)


def _gate(event: str, **options: object) -> list[dict[str, Any]]:
    return [{"hooks": [{"type": "command", "command": gate_command("claude", event), **options}]}]
