"""Codex's side of the gate: its tool calls as requests, and verdicts as its hooks' output.

PreToolUse comes before every call. PermissionRequest follows if Codex wants leave for it, most often to
run it outside the sandbox, and only the owner gives that. The two share no id, so a call that the owner
allowed at the first leaves a note, which the second uses up. No hook can lift the sandbox from a command
unless the model asked for that, so the note also covers one repeat of the command that does ask.
"""

from __future__ import annotations

import json
import os
import re

from cyberlegion.legion.access import programs, shell
from cyberlegion.legion.access.model import Request, Verdict
from cyberlegion.legion.harnesses.base import as_json, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

BEFORE, DIALOG = "PreToolUse", "PermissionRequest"
# The folder for those notes. It is empty for a unit that is not both sandboxed by us and relayed.
NOTES_VARIABLE = "CYBERLEGION_CODEX_NOTES"

# For a command that a user's `allow` rule matches, Codex never asks to lift our sandbox. None matches this.
_MATCHES_NO_RULE = ":; "
_ESCALATED = "require_escalated"
_MAY_ESCALATE = (
    "Your owner allowed this command. If the sandbox stops it, run exactly the same command again with "
    f"sandbox_permissions set to {_ESCALATED}, which needs no new approval."
)
_TRANSCRIPT_TAIL = 256 * 1024
_PATCHED_FILE = r"(?m)^\s*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$"
# Codex runs no shell for this form, and asks about the patch again as a call of `apply_patch`.
_PATCH_IN_SHELL = r"apply_patch <<'(\w+)'\n(?P<patch>(?:(?!\1\n).*\n)*)\1\n?"
# A tool's name is joined to its namespace.
_SUBAGENTS = ("spawn_agent", "list_agent_models", "multi_agent_v1", "collaboration")
_INERT = ("update_plan", "clockcurr_time", "clocksleep", "get_goal", "update_goal")
_OTHER_SESSIONS = "mcp__codex_tui__"


class Call(Request):
    reads_by_shell = True
    # The file that says that the owner has allowed it in this turn.
    note: str | None = None
    # The note covers it, so the owner is not asked.
    is_noted = False


def request(event: str, payload: Mapping[str, Any]) -> Call:
    tool, given = payload["tool_name"], payload["tool_input"]
    # For a command, `cwd` is its `workdir`.
    call = _call(tool, given, text_at(payload, "cwd"))
    if notes := os.environ.get(NOTES_VARIABLE):
        from hashlib import sha256

        # At the second hook, a command comes with the model's reason.
        subject = [call.command, call.cwd] if call.kind == "shell" else given
        key = json.dumps([payload["turn_id"], tool, subject], sort_keys=True)
        call.note = os.path.join(notes, sha256(key.encode()).hexdigest())
        if event == DIALOG:
            call.is_noted = any(
                _move(note, f"{call.note}.used") for note in (f"{call.note}.repeated", call.note)
            )
        elif call.kind == "shell" and os.path.exists(call.note) and _escalates(payload):
            call.is_noted = _move(call.note, f"{call.note}.repeated")
    call.is_dialog = call.leaves_sandbox = event == DIALOG
    call.can_wait = call.can_wait and not call.is_noted
    return call


def _move(note: str, to: str) -> bool:
    """Of two hooks at once, only one succeeds."""
    try:
        os.rename(note, to)
    except FileNotFoundError:
        return False
    return True


def _escalates(payload: Mapping[str, Any]) -> bool:
    """Only the transcript says whether the model's last call asks to leave the sandbox."""
    try:
        with open(text_at(payload, "transcript_path") or "", "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TRANSCRIPT_TAIL))
            rows = file.read().decode(errors="replace").split("\n")
    except OSError:
        return False
    calls = [row for row in rows if re.search('"type":"(function_call|custom_tool_call)"', row)]
    return bool(calls) and _ESCALATED in calls[-1]


def _call(tool: str, given: Any, cwd: str | None) -> Call:
    if tool == "apply_patch":
        return _patch(tool, given, given["command"], cwd)
    if tool == "Bash":
        command = given["command"].removeprefix(_MATCHES_NO_RULE)
        if found := re.fullmatch(_PATCH_IN_SHELL, command):
            call = _patch(tool, given, found["patch"], cwd)
            call.can_wait = False
            return call
        call = Call("shell", tool, given | {"command": command}, command=command, cwd=cwd)
        if _replays_commits(command):
            call.obstacle = "git can't finish a rebase or a cherry-pick in your sandbox, so merge instead"
        return call
    if tool == "write_stdin":
        # With no text, it only waits for more output.
        return Call("other" if given.get("chars") else "inert", tool, given, names=["bash"])
    if tool == "view_image":
        return Call("read", tool, given, names=[tool, "read"])
    if tool.startswith(_SUBAGENTS):
        return Call("inert", tool, given, names=[tool, "task"])
    if tool.startswith("request_user_input"):
        return Call("question", tool, given, names=[tool, "AskUserQuestion"])
    call = Call("inert" if tool in _INERT else "other", tool, given)
    if tool.startswith(_OTHER_SESSIONS):
        call.obstacle = "you work only in this session and its folder"
    return call


def _replays_commits(command: str) -> bool:
    """To end one, git must make `packed-refs.lock` beside the repository's config. Where it can't, it
    reports success and leaves the worktree in the middle of a cherry-pick."""
    try:
        calls = [
            programs.git_call(programs.unwrapped(each.words)) for each in shell.read(command) if each.words
        ]
    except shell.Unreadable:
        return False
    return any(call and call[1] in ("rebase", "cherry-pick") for call in calls)


def _patch(tool: str, given: Any, patch: str, cwd: str | None) -> Call:
    """A line of context that looks like a heading counts too, since Codex trims some before it reads them."""
    files = re.findall(_PATCHED_FILE, patch)
    names = ["edit", "write"] if any(action == "Add File" for action, _ in files) else ["edit"]
    forms = (form for _, path in files for form in (path.strip(), path.removeprefix(" ")))
    paths = list(dict.fromkeys(forms))
    return Call("edit", tool, given, names=names, paths=paths, cwd=cwd)


def answer(event: str, call: Request | None, verdict: Verdict) -> str | None:
    if verdict.outcome == "pass":
        return None
    if verdict.outcome == "deny" or not isinstance(call, Call):
        return _denial(event, verdict.reason)
    if verdict.outcome == "ask" and not call.is_noted:
        is_asked_again = event == BEFORE and call.tool == "Bash" and call.kind == "edit"
        return None if is_asked_again else _denial(event, verdict.reason)
    if event == DIALOG:
        return _output(event, decision={"behavior": "allow"})
    if call.note and verdict.by_owner:
        open(call.note, "w").close()
    if not call.note or call.kind != "shell":
        return None
    hint = {"additionalContext": _MAY_ESCALATE} if verdict.by_owner else {}
    changed = {"command": _MATCHES_NO_RULE + call.command}
    return _output(event, permissionDecision="allow", updatedInput=changed, **hint)


def _denial(event: str, reason: str) -> str:
    # Codex takes a denial with no reason for a broken hook, and runs the call.
    reason = reason.strip() or "Denied."
    if event == DIALOG:
        return _output(event, decision={"behavior": "deny", "message": reason})
    return _output(event, permissionDecision="deny", permissionDecisionReason=reason)


def _output(event: str, **fields: object) -> str:
    return as_json({"hookSpecificOutput": {"hookEventName": event, **fields}})
