"""The entry of a target's lander: `python -m cyberlegion.frontends.lander HUB REPOSITORY BRANCH`."""

import sys

from cyberlegion.legion.landing import lander
from cyberlegion.legion.tasks import settling

if __name__ == "__main__":
    lander.main(*sys.argv[1:], follower=settling.settle_target)
