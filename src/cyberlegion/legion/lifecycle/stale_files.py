"""The files in a hub that a killed process left and nothing uses. `check` names them; `prune` sweeps them."""

from __future__ import annotations

import os
import shutil

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import launch_files
from cyberlegion.legion.units import liveness, queries


def find(hub: Hub) -> list[str]:
    # Listed before the units are read: a record always comes before its files.
    folders = [path for name in ("units", "bells") for path in _inside(hub, name)]
    marks = _inside(hub, "quiet")
    units = queries.not_closed(hub)
    names = {bells.file_name(unit.id) for unit in units}
    running = [unit for unit in units if unit.pending or not liveness.has_ended(unit)]
    keys = {str(unit.hook_key) for unit in running}
    # A launch that no watcher took may hold keys.
    launches = [launch_files.path_of(hub, unit.id) for unit in units if unit not in running]
    return [
        *(path for path in folders if os.path.basename(path) not in names),
        *(path for path in marks if os.path.basename(path) not in keys),
        *filter(os.path.exists, launches),
    ]


def sweep(hub: Hub) -> None:
    if find(hub):
        # Under the write lock, so that no unit comes back between the look and the removal.
        with hub.transaction(durable=False):
            for path in find(hub):
                if os.path.isdir(path):
                    shutil.rmtree(path, ignore_errors=True)
                elif os.path.lexists(path):
                    os.unlink(path)


def _inside(hub: Hub, name: str) -> list[str]:
    """Only what has a name of ours, since the hub's folder may be one that a person also uses."""
    folder = os.path.join(hub.root, name)
    names = os.listdir(folder) if os.path.isdir(folder) else []
    ours = [
        name for name in names if name.isdigit() or name[0] == "_" or (len(name) == 12 and name.isalnum())
    ]
    return [os.path.join(folder, name) for name in sorted(ours)]
