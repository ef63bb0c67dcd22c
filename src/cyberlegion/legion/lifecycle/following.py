"""Bringing the records up to date with a repository that was moved after a spawn."""

from __future__ import annotations

import json

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import changes
from cyberlegion.legion.units.record import Unit


def follow_repository(hub: Hub, unit: Unit, cwd: str) -> Unit:
    """The same unit, with its worktree where that is now. `cwd` is one place to look."""
    if not unit.worktree or unit.is_closed:
        return unit
    from cyberlegion.mux import worktrees

    recorded = worktrees.Worktree.from_dict(json.loads(unit.worktree))
    found = worktrees.follow(recorded, cwd)
    if found != recorded:
        with hub.transaction():
            changes.set_folder(hub, unit, found.path, found.main, unit.branch)
            changes.set_worktree(hub, unit, json.dumps(found.to_dict()))
    return unit
