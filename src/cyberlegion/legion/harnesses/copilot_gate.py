"""Copilot CLI's tool calls as the gate's requests, and its verdicts as a `preToolUse` hook's output."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from cyberlegion.legion.access.model import Request, Verdict
from cyberlegion.legion.harnesses.base import as_json, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cyberlegion.legion.access.model import Kind

_KINDS: dict[Kind, str] = {
    "read": "view grep rg glob",
    "edit": "create edit apply_patch str_replace_editor",
    "shell": "bash",
    # `sql` is on the session's own database, which holds its to-do list.
    "inert": (
        "task read_agent write_agent list_agents read_bash stop_bash list_bash skill sql update_todo "
        "report_intent task_complete fetch_copilot_cli_documentation"
    ),
    "question": "ask_user",
    "plan": "exit_plan_mode",
}
# A definition that gives a tool also gives those that serve it.
_SERVES = {"read_bash": "bash", "stop_bash": "bash", "list_bash": "bash", "sql": "todowrite"}
_SERVES |= dict.fromkeys(("read_agent", "write_agent", "list_agents"), "task")
_PATCHED = r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$"


def request(payload: Mapping[str, Any]) -> Request:
    tool, given = payload["toolName"], payload["toolArgs"]
    # A patch is text. Other arguments may be JSON in a string.
    is_json = isinstance(given, str) and given.lstrip().startswith("{")
    given = json.loads(given) if is_json else given
    arguments = given if isinstance(given, dict) else {"input": given}
    name = tool
    if tool == "str_replace_editor" and arguments.get("command") in ("view", "create"):
        name = arguments["command"]
    kind: Kind = next((each for each, tools in _KINDS.items() if name in tools.split()), "other")
    asked = Request(kind, tool, given, names=[name, _SERVES.get(name, name)], cwd=text_at(payload, "cwd"))
    if kind == "shell":
        asked.command = arguments["command"]
    elif tool == "apply_patch":
        texts = [value for value in arguments.values() if isinstance(value, str)]
        asked.paths = [path.strip() for text in texts for path in re.findall(_PATCHED, text)]
    elif kind == "edit":
        asked.paths = [arguments["path"]]
    if kind == "question":
        asked.obstacle = "nobody is here to answer, so choose what seems best"
    elif arguments.get("requestSandboxBypass"):
        asked.obstacle = "it would run outside your sandbox"
    return asked


def answer(verdict: Verdict) -> str | None:
    if verdict.outcome == "pass":
        return None
    if verdict.outcome == "allow":
        return as_json({"permissionDecision": "allow"})
    return as_json({"permissionDecision": "deny", "permissionDecisionReason": verdict.reason})
