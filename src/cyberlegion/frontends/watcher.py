"""The entry of a unit's watcher: `python -m cyberlegion.frontends.watcher run|watch HUB UNIT`."""

import sys

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.watcher import loop

if __name__ == "__main__":
    verb, root, unit_id = sys.argv[1:]
    (loop.run if verb == "run" else loop.watch)(Hub(root), unit_id)
