"""Where the hub is. There is never a fallback to a second one."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

ROOT_VARIABLE = "CYBERLEGION_ROOT"


def hub_root(space: str | None, env: Mapping[str, str], cwd: str) -> str:
    # XDG_STATE_HOME is not consulted: it is unset under cron, which would then get a hub of its own.
    path = space or env.get(ROOT_VARIABLE) or "~/.local/state/cyberlegion"
    if path == "~" or path.startswith("~/"):
        path = home(env) + path[1:]
    return os.path.normpath(os.path.join(cwd, path))


def home(env: Mapping[str, str]) -> str:
    return env.get("HOME") or os.path.expanduser("~")
