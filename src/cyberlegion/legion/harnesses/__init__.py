"""The agent programs that can be units. Each is one module with a `HARNESS`, imported only when needed."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from cyberlegion.legion.harnesses.base import Harness
    from cyberlegion.mux.processes import Process

# name: the variables that show a shell command to be running under it. Codex is first because its
# sandbox hides every process: a caller that sees none is in Codex, whatever else it inherited.
_MARKERS: dict[str, tuple[str, ...]] = {
    "codex": ("CODEX_THREAD_ID",),
    "claude": ("CLAUDE_CODE_SESSION_ID", "CLAUDECODE"),
    "gemini": ("GEMINI_CLI",),
    "copilot": ("COPILOT_AGENT_SESSION_ID", "COPILOT_CLI"),
    "opencode": ("OPENCODE",),
    "cursor": ("CURSOR_AGENT",),
    "command": (),
}

NAMES = tuple(sorted(_MARKERS))
# The one harness that is no agent: any program, which is never typed into.
SCRIPT = "command"
AGENTS = tuple(name for name in NAMES if name != SCRIPT)
# What the name of a hook's event starts with, if it goes to the gate.
GATE = "gate-"


def load(name: str) -> Harness:
    if name not in _MARKERS:
        message = f"there is no harness {quoted(name)}; use one of {', '.join(NAMES)}"
        raise CodedError("harness-not-found", message)
    harness: Harness = __import__(f"{__name__}.{name}", fromlist=["HARNESS"]).HARNESS
    return harness


def marked_in(env: Mapping[str, str]) -> list[Harness]:
    return [load(name) for name, markers in _MARKERS.items() if any(env.get(marker) for marker in markers)]


def running_as(process: Process) -> Harness | None:
    # Only a harness that the process mentions is worth importing.
    words = " ".join([process.name, *process.argv()[:8]])
    return next((load(name) for name in _MARKERS if name in words and load(name).runs_as(process)), None)


def session_variables() -> list[str]:
    """Every variable that belongs to one session of a harness, and must not reach another."""
    return [name for key, markers in _MARKERS.items() for name in (*markers, *load(key).private_variables)]


def may_be_sandboxed(env: Mapping[str, str]) -> bool:
    return bool(env.get("CODEX_THREAD_ID") or env.get("CODEX_SANDBOX"))
