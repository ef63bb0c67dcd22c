"""The default tmux server, on which panes open for a caller that is in no pane of tmux or herdr.

A server outlives the call that starts it, and hands its variables and its sandbox to every later pane,
a person's own included. So it gets nothing that says who or where that caller was, and it notes which
variables it did get, for a later caller that wants its own in their place.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from cyberlegion.mux import processes
from cyberlegion.mux.repository import REDIRECTING

# On a server that we started: the names of the variables that it has from that one caller.
GIVEN_VARIABLE = "CYBER_MUX_GIVEN"

_CALLERS_OWN = (
    # Where it sits.
    r"TMUX|TMUX_PANE|STY|WINDOW|TERMCAP|COLUMNS|LINES|PWD|OLDPWD|SSH_TTY"
    r"|(CYBER_MUX|HERDR|ZELLIJ|WEZTERM|CMUX|ORCA)(_.*)?"
    # Who it is.
    r"|CYBERLEGION_(AGENT_ID|ATTEMPT|BRIEF|CODEX_NOTES|MAIN|PORT|ROOT|SUMMARY|TASK)"
    # An agent's session, settings and keys.
    r"|AI_AGENT|CLAUDECODE|(CLAUDE|CODEX|COPILOT|CURSOR|GEMINI|OPENCODE)(_.*)?"
    r"|(ANTHROPIC|OPENAI|OPENROUTER|GOOGLE)_.*|GH_HOST|GH_TOKEN|GITHUB_TOKEN|CLOUDSDK_CONFIG"
)
# What a pane's terminal decides.
_PANES_OWN = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM")
# The same for all of a user's callers, though one such as cron may lack them.
_USERS_OWN = ("HOME", "USER", "LOGNAME", "SHELL", "LANG")
# What agents set for their commands, so that none waits for a person.
_UNATTENDED = {"GIT_EDITOR": "true", "GIT_PAGER": "cat", "GH_PAGER": "cat", "PAGER": "cat", "NO_COLOR": "1"}
# Set inside the sandboxes of Codex on macOS and of Claude Code.
_SANDBOX_VARIABLES = ("CODEX_SANDBOX", "SANDBOX_RUNTIME")


def server_environment(env: Mapping[str, str]) -> dict[str, str]:
    given = [name for name in for_a_pane(env) if name not in _USERS_OWN]
    return _impersonal(env) | {GIVEN_VARIABLE: " ".join(given)}


def for_a_pane(env: Mapping[str, str]) -> dict[str, str]:
    """Those of a caller's variables that hold for a program in another pane too."""
    return {name: value for name, value in _impersonal(env).items() if name not in _PANES_OWN}


def _impersonal(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if not (re.fullmatch(_CALLERS_OWN, name) or name in REDIRECTING or _UNATTENDED.get(name) == value)
    }


def is_sandboxed(env: Mapping[str, str]) -> bool:
    """Whether a server started from here would be held in an agent's sandbox, or end with its command."""
    if any(env.get(name) for name in _SANDBOX_VARIABLES) or env.get("SANDBOX") == "sandbox-exec":
        return True
    # On Linux no variable tells, but Codex's sandbox has processes of its own, of which it is the first.
    first = processes.inspect(1) if env.get("CODEX_THREAD_ID") else None
    return bool(first and first.name.startswith(("bwrap", "codex")))
