"""A copy of a hub controls nothing.

A backup names the same processes, panes and worktrees as its original. So each unit records its
home, the hub in which it was started. While another hub there still has the unit, this one is only a
copy. One that was restored to that path, or is the only one left, is the unit's hub.
"""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units.record import Unit


def home(hub: Hub) -> str:
    return os.path.realpath(hub.root)


def original_of(hub: Hub, unit: Unit) -> str | None:
    """The folder of the hub that controls the unit, if that is not this one."""
    if unit.host or unit.is_standing:
        return None
    homes = [unit.home] if unit.home else _likely_homes(hub, unit)
    return next((root for root in homes if is_another_hub(hub, root) and has(root, "units", unit.id)), None)


def is_elsewhere(hub: Hub, unit: Unit) -> bool:
    """Whether another hub is the unit's, be it a standing unit."""
    return bool(unit.home and is_another_hub(hub, unit.home) and has(unit.home, "units", unit.id))


def require_control(hub: Hub, unit: Unit) -> Unit:
    if original := original_of(hub, unit):
        raise CodedError(
            "hub-is-copy",
            f"{hub.root} is a copy, and {quoted(unit.handle)} belongs to the hub at {original}; use that one",
            [command_line("cyberlegion unit who", "--space", original)],
            details={"original": original},
        )
    return unit


def is_another_hub(hub: Hub, root: str) -> bool:
    try:
        return not os.path.samefile(Hub(root).path, hub.path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True


def _likely_homes(hub: Hub, unit: Unit) -> list[str]:
    """Version 0.1.0 recorded none. The unit's process knows it, or else it may be the caller's usual hub."""
    if bells.listeners(hub, unit.id, bells.WATCHER):
        return []
    process = liveness.probe(unit.process)[1]
    environments = [process.environ() if process else None, os.environ]
    return [hub_root(None, env, os.sep) for env in environments if env]


def has(root: str, table: str, record_id: str) -> bool:
    other = Hub(root, patience=2)
    try:
        return bool(other.value(f"SELECT 1 FROM {table} WHERE id = ?", record_id))
    except CodedError:
        return True  # Only a hub that can be read gives up its claim.
    finally:
        other.close()
