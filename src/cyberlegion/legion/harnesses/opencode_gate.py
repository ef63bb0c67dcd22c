"""How OpenCode is held to an access: the launch, and what `opencode_gate.js` and the gate say to each other.

OpenCode starts even if a plugin fails to load. So the launch denies every tool, and the plugin lifts that.
"""

from __future__ import annotations

import os
import re

from cyberlegion.contract import installation
from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.access.model import Request
from cyberlegion.legion.harnesses import GATE
from cyberlegion.legion.harnesses.base import as_json, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from cyberlegion.legion.access.model import Access, Kind, Verdict

# The last rule that matches wins, and a key that the user's settings have keeps its place among them.
# This one matches every tool, as `*` does, but is new, and so comes last.
_LOCK = "**"
_LIFTS_THE_GATE = ("pure", "auto", "yolo", "dangerouslyskippermissions")
_PATIENCE = 60.0
# A longer timer fires at once.
_LONGEST_TIMER_MS = 2**31 - 1

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("read", "grep", "glob", "list", "lsp", "skill"), "read"),
    **dict.fromkeys(("todowrite", "todoread", "task"), "inert"),
    **dict.fromkeys(("plan_enter", "plan_exit"), "plan"),
    "question": "question",
}
_PATCH_HEADER = r"(?m)^\*\*\* (Add File|Update File|Delete File|Move to):(.*)"
# What JavaScript's `trim` takes off a path in a patch. It is not quite what `strip` does.
_SPACES = "\t\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_NO_ANSWER = "The owner gave no answer in words. Choose what seems best, and name the choice in your reply."


def refuse_lifting(args: Sequence[str], access: Access) -> None:
    """`attach` would run the tools in a server that has no gate."""
    flags = (*_LIFTS_THE_GATE, "agent") if access.is_unattended else _LIFTS_THE_GATE
    for word in args:
        name = word.partition("=")[0].replace("-", "").lower()
        if word == "attach" or (word.startswith("--") and name in flags):
            message = f"with {quoted(word)}, opencode would not keep to the unit's access; leave it out"
            raise CodedError("usage-error", message)


def settings(access: Access) -> dict[str, object]:
    """The plugin's. It runs the gate with no shell between, so that ending it withdraws the request."""
    seconds = _PATIENCE + (access.ask_timeout if access.relays else 0)
    hook = ["mail", "hook", "--harness", "opencode", "--event", f"{GATE}tool"]
    return {
        "gate": [*installation.executable(), *hook],
        "patienceMs": int(min(seconds * 1000, _LONGEST_TIMER_MS)),
        "lock": _LOCK,
        "unattended": access.is_unattended,
        "relays": access.relays,
    }


def locked(config: Mapping[str, Any], access: Access) -> dict[str, Any]:
    """These settings, with every tool denied. An agent's own rules outrank the general ones."""
    agents = {**config.get("agent", {})}
    for name in ("build", "plan"):
        agents[name] = _with_lock(agents.get(name, {}))
    if not access.is_unattended:
        return {**_with_lock(config), "agent": agents}
    # The user's default may be `plan`, which waits for a person.
    agents["build"] |= {"disable": False, "hidden": False, "mode": "primary"}
    return {**_with_lock(config), "agent": agents, "default_agent": "build"}


def _with_lock(holder: Mapping[str, Any]) -> dict[str, Any]:
    rules = holder.get("permission", {})
    if isinstance(rules, str):
        rules = {"*": rules}
    return {**holder, "permission": {**rules, _LOCK: "deny"}}


def request(payload: Mapping[str, Any]) -> Request:
    found = _request(payload["tool"], payload["args"], payload["cwd"], payload["servers"])
    found.is_dialog = payload["dialog"]
    return found


def _request(tool: str, args: Mapping[str, Any], cwd: str, servers: Sequence[str]) -> Request:
    if tool == "bash" and (command := text_at(args, "command")):
        folder = os.path.normpath(os.path.join(cwd, text_at(args, "workdir") or "."))
        return Request("shell", tool, args, command=command, cwd=folder)
    if tool in ("edit", "write"):
        path = text_at(args, "filePath")
        return Request("edit", tool, args, paths=_readings([path] if path else []), cwd=cwd)
    if tool == "apply_patch":
        headers = re.findall(_PATCH_HEADER, text_at(args, "patchText") or "")
        names = sorted({"write" if action == "Add File" else "edit" for action, _ in headers})
        paths = _readings([path.strip(_SPACES) for _, path in headers])
        return Request("edit", tool, args, names=names, paths=paths, cwd=cwd)
    if tool in _KINDS:
        names = ["AskUserQuestion"] if tool == "question" else []
        return Request(_KINDS[tool], tool, args, names=[tool, *names], cwd=cwd)
    return Request("other", tool, args, names=[tool, *_mcp_names(tool, servers)], cwd=cwd)


def _readings(paths: Sequence[str]) -> list[str]:
    """OpenCode takes `link/..` out of some paths before the system follows the link, so both must pass."""
    return list(dict.fromkeys(each for path in paths for each in (path, os.path.normpath(path))))


def _mcp_names(tool: str, servers: Sequence[str]) -> list[str]:
    """OpenCode's `SERVER_TOOL` is a definition's `mcp__SERVER__TOOL`."""
    starts = [re.sub(r"[^a-zA-Z0-9_-]", "_", server) for server in servers]
    server = max((start for start in starts if tool.startswith(f"{start}_")), key=len, default=None)
    return [f"mcp__{server}__{tool[len(server) + 1 :]}"] if server else []


def answer(request: Request | None, verdict: Verdict) -> str:
    # To allow a question would only put it on a screen that nobody reads.
    if request and request.kind == "question" and verdict.outcome == "allow":
        return as_json({"outcome": "deny", "reason": _NO_ANSWER})
    return as_json({"outcome": verdict.outcome, "reason": verdict.reason})
