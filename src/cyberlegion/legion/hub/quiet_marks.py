"""Quiet marks: the file `quiet/<pid>` tells the hook of that harness process that it has nothing to do.

The shell tests for it, so a tool call with no news starts no Python. A mark is made, and taken away,
only under the hub's write lock and before the commit. So none can outlast the news that it denies,
even if a process is killed in between.
"""

from __future__ import annotations

import os

from cyberlegion.legion.hub.database import Hub


def make(hub: Hub, key: int) -> None:
    os.close(os.open(os.path.join(hub.folder("quiet"), str(key)), os.O_CREAT | os.O_WRONLY, 0o600))


def lift(hub: Hub, key: int | str | None) -> None:
    try:
        os.unlink(os.path.join(hub.root, "quiet", str(key)))
    except FileNotFoundError:
        pass


def lift_for(hub: Hub, unit_id: object) -> None:
    """There is news for this unit. A standing unit's is shown by whichever session is attached."""
    for status, key in hub.rows("SELECT status, hook_key FROM units WHERE id = ?", unit_id):
        folder = os.path.join(hub.root, "quiet")
        for each in (
            os.listdir(folder) if status == "standing" and os.path.isdir(folder) else filter(None, [key])
        ):
            lift(hub, each)
