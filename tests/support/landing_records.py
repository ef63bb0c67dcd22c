"""Landings that no lander has seen, for tests of what is shown and told of them."""

from contextlib import closing

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.landing import states
from cyberlegion.legion.landing.record import Checks, Landing, State
from tests.support.git import git


def recorded(cli, state="queued", **values):
    """One for the `main` of the caller's repository, stored in that state."""
    commit, checks = git(cli.cwd, "rev-parse", "HEAD"), Checks("true", None, 60.0)
    landing = Landing(
        mint(), str(cli.cwd), "main", "work", commit, checks, "Land", state=State(state), **values
    )
    with closing(Hub(str(cli.hub))) as hub:
        states.submit(hub, [landing])
    return landing
