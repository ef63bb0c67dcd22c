"""The entry of a detached runner: `python -m cyberlegion.frontends.runner FOLDER`."""

import sys

from cyberlegion.legion.operations import running

if __name__ == "__main__":
    running.serve(*sys.argv[1:])
