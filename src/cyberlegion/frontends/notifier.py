"""The entry of a hub's notifier: `python -m cyberlegion.frontends.notifier HUB`."""

import sys

from cyberlegion.legion.notifier import loop

if __name__ == "__main__":
    loop.main(sys.argv[1])
