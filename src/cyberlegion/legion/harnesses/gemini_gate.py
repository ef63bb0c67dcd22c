"""Gemini CLI's tool calls as the gate's requests, and its verdicts as a `BeforeTool` hook's output.

A hook's `allow` means nothing to Gemini, and a hook that doesn't run stops nothing. But a hook may
change a call's arguments. So the gate puts the launch's *stamp* in a call that it allows, and the unit's
policy (see `gemini_limits`) runs a call only if it has that stamp. The hook's event ends with the stamp.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping

from cyberlegion.legion.access.model import Request, Verdict
from cyberlegion.legion.harnesses.base import as_json, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cyberlegion.legion.access.model import Kind

EVENT = "BeforeTool"
SHELL = "run_shell_command"
_KINDS: dict[Kind, str] = {
    "read": "read_file read_many_files list_directory glob grep_search",
    "edit": "write_file replace",
    "shell": SHELL,
    "inert": (
        "write_todos update_topic complete_task activate_skill get_internal_docs list_background_processes "
        "read_background_output tracker_create_task tracker_update_task tracker_get_task tracker_list_tasks "
        "tracker_add_dependency tracker_visualize"
    ),
    "question": "ask_user",
    "plan": "enter_plan_mode exit_plan_mode",
}
# These change nothing, and need no stamp.
HARMLESS = f"{_KINDS['read']} {_KINDS['inert']}".split()
# Any other may run on another machine, or drive a browser.
_OWN_SUBAGENTS = ("generalist", "codebase_investigator", "cli_help")
_NAMES = {"invoke_agent": "task", "complete_task": "task", "activate_skill": "skill"}
_NAMES |= dict.fromkeys(("list_background_processes", "read_background_output"), "bash")
# Gemini asks before its edit tools change one of these, whatever any policy says.
_BUILD_FILES = (
    "BUILD WORKSPACE .bazelrc .blazerc Makefile makefile GNUmakefile CMakeLists.txt package.json "
    "package-lock.json pnpm-lock.yaml yarn.lock bun.lockb setup.py setup.cfg pyproject.toml go.mod go.sum "
    "Cargo.toml Cargo.lock pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
)
_BUILD_ENDINGS = (".bzl", ".bazel", ".bzlmod", ".mk", ".cmake")


def request(payload: Mapping[str, Any]) -> Request:
    tool, given, cwd = payload["tool_name"], payload["tool_input"], payload["cwd"]
    kind: Kind = next((each for each, tools in _KINDS.items() if tool in tools.split()), "other")
    if tool == "invoke_agent" and given.get("agent_name") in _OWN_SUBAGENTS:
        kind = "inert"
    asked = Request(kind, tool, given, names=[tool, _NAMES.get(tool, tool)], cwd=cwd)
    if server := payload.get("mcp_context"):
        asked.kind = "other"
        asked.names = [tool, f"mcp__{server['server_name']}__{server['tool_name']}"]
        # The stamp would be sent to the server.
        asked.obstacle = "Gemini CLI would ask a person before an MCP tool"
    elif kind == "shell":
        asked.command = given["command"]
        asked.cwd = _absolute(cwd, text_at(given, "dir_path") or ".")
        if given.get("additional_permissions"):
            asked.obstacle = "it would widen your sandbox"
    elif kind == "edit":
        asked.paths = _meanings(_absolute(cwd, given["file_path"]))
        if any(map(_is_build_file, asked.paths)):
            asked.obstacle = "Gemini CLI would ask a person before this tool changes a build file"
    elif kind == "question":
        asked.obstacle = "nobody is here to answer, so choose what seems best"
    return asked


def answer(event: str, asked: Request | None, verdict: Verdict) -> str | None:
    if asked is None or verdict.outcome not in ("allow", "pass"):
        return as_json({"decision": "deny", "reason": verdict.reason})
    stamp = event.partition("-")[2]
    if not stamp or asked.tool in HARMLESS:
        return None
    return as_json({"hookSpecificOutput": {"hookEventName": EVENT, "tool_input": _stamped(asked, stamp)}})


def _stamped(asked: Request, stamp: str) -> dict[str, Any]:
    if asked.kind == "shell":
        # Gemini checks each part of a command on its own, with no other argument but `dir_path`.
        folder = f"{asked.cwd}/{stamp}/.."
        # Whatever its policy, it would ask about a word such as `check.sh` that an earlier command printed,
        # as a brief is. The gate has judged those words, so they go as one. Its policy still reads them.
        command = "eval " + shlex.quote(f" {asked.command}\n")
        return {**asked.input, "command": command, "dir_path": folder}
    if asked.kind == "edit":
        # Given a relative path, it would look for a file of that name elsewhere too.
        return {**asked.input, "file_path": asked.paths[0], "stamp": stamp}
    return {**asked.input, "stamp": stamp}


def _absolute(cwd: str, path: str) -> str:
    """As Node resolves it: `..` is taken out before any link is followed."""
    return os.path.normpath(os.path.join(cwd, path))


def _meanings(path: str) -> list[str]:
    """Gemini decodes a path as if it were a URL's, and may do so more than once."""
    from urllib.parse import unquote

    decoded = os.path.normpath(unquote(path))
    return [path] if decoded == path else [path, *_meanings(decoded)]


def _is_build_file(path: str) -> bool:
    name = os.path.basename(os.path.realpath(path.strip().replace("\\", "/")))
    is_container = name.partition(".")[0] in ("Dockerfile", "Containerfile")
    return is_container or name in _BUILD_FILES.split() or name.lower().endswith(_BUILD_ENDINGS)
