"""The entry of a unit's watcher: `python -m cyberlegion.frontends.watcher run HUB UNIT`."""

import sys

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import watcher

if __name__ == "__main__":
    _, root, unit_id = sys.argv[1:]
    watcher.run(Hub(root), unit_id)
