"""The entry of a target's lander: `python -m cyberlegion.frontends.lander HUB REPOSITORY BRANCH`."""

import sys

from cyberlegion.legion.landing import lander

if __name__ == "__main__":
    lander.main(*sys.argv[1:])
