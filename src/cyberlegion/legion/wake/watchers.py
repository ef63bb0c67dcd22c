"""For running processes of 0.1.0, which import this late, and so from the version that replaced theirs.

It meets their `Hub` and their unit records, and may use only what both versions have.
"""

from __future__ import annotations

import subprocess
import sys
from typing import Any

from cyberlegion.legion.hub import bells


def command(verb: str, hub: Any, unit_id: str) -> list[str]:
    return [sys.executable, "-P", "-m", "cyberlegion.frontends.watcher", verb, hub.root, unit_id]


def ensure(hub: Any, unit: Any) -> bool:
    """Whether the unit has a watcher now. A fresh process, all of this version, starts one if it should."""
    if bells.listeners(hub, unit.id, "watcher"):
        return True
    nothing = subprocess.DEVNULL
    argv = command("ensure", hub, unit.id)
    return subprocess.run(argv, stdin=nothing, stdout=nothing, stderr=nothing).returncode == 0
