"""The files in a hub that a killed process left and nothing uses. `check` names them; `prune` sweeps them."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from functools import partial

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import Turns
from cyberlegion.legion.lifecycle import launch_files
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit


def find(hub: Hub) -> list[str]:
    return list(_stale(hub))


def sweep(hub: Hub) -> None:
    def remove(path: str) -> None:
        # Asked again under the write lock, so that no unit comes back between the look and the removal.
        if not stale[path]():
            return
        if os.path.isdir(path):
            shutil.rmtree(path, ignore_errors=True)
        elif os.path.lexists(path):
            os.unlink(path)

    if stale := _stale(hub):
        Turns(hub, durable=False).run(stale, remove)


def _stale(hub: Hub) -> dict[str, Callable[[], bool]]:
    """Each path, with a quick test of whether it still is stale."""
    # Listed before the units are read: a record always comes before its files.
    folders = [path for name in ("units", "bells") for path in _inside(hub, name)]
    marks = _inside(hub, "quiet")
    units = queries.not_closed(hub)
    names = {bells.file_name(unit.id) for unit in units}
    ended = {unit.id for unit in units if _has_ended(unit)}
    keys = {str(unit.hook_key) for unit in units if unit.id not in ended}
    stale: dict[str, Callable[[], bool]] = {}
    for path in folders:
        if (name := os.path.basename(path)) not in names:
            stale[path] = partial(_is_nobodys, hub, name)
    for path in marks:
        if os.path.basename(path) not in keys:
            # Without its mark, a hook only does its work once more.
            stale[path] = lambda: True
    for unit_id in sorted(ended):
        # A launch that no watcher took may hold keys.
        if os.path.exists(path := launch_files.path_of(hub, unit_id)):
            stale[path] = partial(_is_still_ended, hub, unit_id)
    return stale


def _has_ended(unit: Unit) -> bool:
    return not unit.pending and liveness.has_ended(unit)


def _is_still_ended(hub: Hub, unit_id: str) -> bool:
    unit = queries.get(hub, unit_id)
    return unit is None or _has_ended(unit)


def _is_nobodys(hub: Hub, name: str) -> bool:
    if bells.file_name(name) == name and not name.startswith("_"):
        unit = queries.get(hub, name)
        return unit is None or unit.is_closed
    return all(bells.file_name(unit.id) != name for unit in queries.not_closed(hub))


def _inside(hub: Hub, name: str) -> list[str]:
    """Only what has a name of ours, since the hub's folder may be one that a person also uses."""
    folder = os.path.join(hub.root, name)
    names = os.listdir(folder) if os.path.isdir(folder) else []
    ours = [
        name for name in names if name.isdigit() or name[0] == "_" or (len(name) == 12 and name.isalnum())
    ]
    return [os.path.join(folder, name) for name in sorted(ours)]
