"""What Claude Code asks the gate, and how it is answered.

PreToolUse comes before every call, a subagent's too, and outranks the user's allow rules and mode.
PermissionRequest comes only with a dialog, which stays usable while the hook waits.
"""

from __future__ import annotations

from cyberlegion.legion.access.model import Request
from cyberlegion.legion.harnesses.allowance import FOR_UNITS
from cyberlegion.legion.harnesses.base import as_json, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from cyberlegion.legion.access.model import Kind, Verdict

BEFORE_TOOL, DIALOG = "PreToolUse", "PermissionRequest"
KINDS: Mapping[str, Kind] = {
    "Bash": "shell",
    **dict.fromkeys(("Read", "Grep", "Glob", "LSP"), "read"),
    **dict.fromkeys(("Edit", "Write", "NotebookEdit"), "edit"),
    **dict.fromkeys(("Agent", "Task", "Skill", "ToolSearch", "TodoWrite"), "inert"),
    **dict.fromkeys(("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop"), "inert"),
    "AskUserQuestion": "question",
    **dict.fromkeys(("EnterPlanMode", "ExitPlanMode"), "plan"),
}


def request(event: str, payload: Mapping[str, Any]) -> Request:
    tool, given = payload["tool_name"], payload["tool_input"]
    kind, names = KINDS.get(tool, "other"), [tool]
    command = given["command"] if kind == "shell" else ""
    if kind == "shell" and given.get("dangerouslyDisableSandbox") and not FOR_UNITS.covers(command):
        kind, tool = "other", "Bash outside its sandbox"
    elif kind == "inert" and given.get("isolation"):
        # That makes a worktree and a branch, or a session elsewhere.
        kind, tool = "other", f"{tool} with isolation"
    paths = [given["notebook_path" if tool == "NotebookEdit" else "file_path"]] if kind == "edit" else []
    call = Request(kind, tool, given, names=names, command=command, paths=paths, cwd=text_at(payload, "cwd"))
    call.is_dialog = event == DIALOG
    return call


def answer(event: str, call: Request | None, verdict: Verdict) -> str | None:
    if verdict.outcome == "pass":
        return None
    allows, reason = verdict.outcome == "allow", verdict.reason
    # An allow with no input of its own leaves a plan's dialog up. A question is answered by a denial.
    more = {"updatedInput": call.input} if call and call.kind == "plan" else {}
    if event == DIALOG:
        decision = {"behavior": "allow", **more} if allows else {"behavior": "deny", "message": reason}
        output: dict[str, Any] = {"decision": decision}
    elif allows:
        output = {"permissionDecision": "allow", **more}
    else:
        output = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return as_json({"hookSpecificOutput": {"hookEventName": event, **output}})
