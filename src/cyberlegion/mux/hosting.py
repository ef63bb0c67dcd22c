"""The default tmux server, on which panes open for a caller that is in no pane of tmux or herdr.

A server outlives the call that starts it, and hands its variables and its sandbox to every later pane,
a person's own included. So it gets nothing that says who or where that caller was.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from cyberlegion.mux import processes

_CALLERS_OWN = (
    # Where it sits.
    r"TMUX|TMUX_PANE|STY|WINDOW|TERMCAP|COLUMNS|LINES|PWD|OLDPWD|SSH_TTY"
    r"|(CYBER_MUX|HERDR|ZELLIJ|WEZTERM|CMUX|ORCA)(_.*)?|GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX)"
    # Who it is.
    r"|CYBERLEGION_(AGENT_ID|BRIEF|MAIN|PORT|ROOT)"
    # An agent's session, settings and keys.
    r"|AI_AGENT|CLAUDECODE|(CLAUDE|CODEX|COPILOT|CURSOR|GEMINI|OPENCODE)(_.*)?"
    r"|(ANTHROPIC|OPENAI|OPENROUTER|GOOGLE)_.*|GH_HOST|GH_TOKEN|GITHUB_TOKEN|CLOUDSDK_CONFIG"
)
# What agents set for their commands, so that none waits for a person.
_UNATTENDED = {"GIT_EDITOR": "true", "GIT_PAGER": "cat", "GH_PAGER": "cat", "PAGER": "cat", "NO_COLOR": "1"}
# Set inside the sandboxes of Codex on macOS and of Claude Code.
_SANDBOX_VARIABLES = ("CODEX_SANDBOX", "SANDBOX_RUNTIME")


def server_environment(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if not re.fullmatch(_CALLERS_OWN, name) and _UNATTENDED.get(name) != value
    }


def is_sandboxed(env: Mapping[str, str]) -> bool:
    """Whether a server started from here would be held in an agent's sandbox, or end with its command."""
    if any(env.get(name) for name in _SANDBOX_VARIABLES) or env.get("SANDBOX") == "sandbox-exec":
        return True
    # On Linux no variable tells, but Codex's sandbox has processes of its own, of which it is the first.
    first = processes.inspect(1) if env.get("CODEX_THREAD_ID") else None
    return bool(first and first.name.startswith(("bwrap", "codex")))
