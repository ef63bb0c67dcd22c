"""The entry of a unit's watcher: `python -m cyberlegion.frontends.watcher run|watch|ensure HUB UNIT`."""

import sys

from cyberlegion.legion.watcher import loop

if __name__ == "__main__":
    sys.exit(loop.main(*sys.argv[1:]))
