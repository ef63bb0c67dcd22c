"""The files in a hub that a killed process left and nothing uses. `check` names them; `prune` sweeps them."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import Turns
from cyberlegion.legion.lifecycle import launch_files
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit

# What `bells.file_name` makes of an id of ours, or of an imported one that is no plain word.
_FOLDER = r"[a-z][a-z0-9]{11}|_([0-9a-f]{2})+"


def find(hub: Hub) -> list[str]:
    return list(_stale(hub))


def sweep(hub: Hub) -> None:
    _remove(hub, _stale(hub))


def sweep_closed(hub: Hub) -> None:
    """For when nobody asked: only folders that the hub's records show to be a closed unit's."""
    folders = {path: partial(_is_closed, hub, os.path.basename(path)) for path in _folders(hub)}
    _remove(hub, {path: is_stale for path, is_stale in folders.items() if is_stale()})


def _remove(hub: Hub, stale: dict[str, Callable[[], bool]]) -> None:
    """What can't be removed stays, for `check` to name."""

    def remove(path: str) -> None:
        # Asked again under the write lock, so that no unit comes back between the look and the removal.
        if not stale[path]():
            return
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, ignore_errors=True)
            return
        with suppress(OSError):
            os.unlink(path)

    if stale:
        Turns(hub, durable=False).run(stale, remove)


def _stale(hub: Hub) -> dict[str, Callable[[], bool]]:
    """Each path, with a quick test of whether it still is stale."""
    # Listed before the units are read: a record always comes before its files.
    folders = _folders(hub)
    marks = _inside(hub, "quiet", "[0-9]+")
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


def _is_closed(hub: Hub, unit_id: str) -> bool:
    unit = queries.get(hub, unit_id)
    return unit is not None and unit.is_closed


def _is_nobodys(hub: Hub, name: str) -> bool:
    if bells.file_name(name) == name and not name.startswith("_"):
        unit = queries.get(hub, name)
        return unit is None or unit.is_closed
    return all(bells.file_name(unit.id) != name for unit in queries.not_closed(hub))


def _folders(hub: Hub) -> list[str]:
    return [path for name in ("units", "bells") for path in _inside(hub, name, _FOLDER)]


def _inside(hub: Hub, name: str, pattern: str) -> list[str]:
    """Only what has a name of ours, since the hub's folder may be one that a person also uses."""
    folder = os.path.join(hub.root, name)
    ours = [name for name in glob.glob("*", root_dir=folder) if re.fullmatch(pattern, name)]
    return [os.path.join(folder, name) for name in sorted(ours)]
