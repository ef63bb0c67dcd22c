"""A queue on a real repository and hub, whose lander runs in the test's own process unless it is started."""

import os

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.landing import queries, states
from cyberlegion.legion.landing.lander import Lander
from cyberlegion.legion.landing.record import Checks, Landing
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux.landing import pins
from tests.support.cli import scratch_env
from tests.support.git import git
from tests.support.repositories import commit

NO_BAD_FILE = "! ls bad*"


class Queue:
    """Checks find the test's folder in `$T`, and each run adds a line to `runs` there."""

    def __init__(self, folder, repo, monkeypatch):
        for name in list(os.environ):
            if not name.startswith("PYTEST"):
                monkeypatch.delenv(name)
        for name, value in (scratch_env(folder) | {"T": str(folder)}).items():
            monkeypatch.setenv(name, value)
        self.folder, self.repo = folder, repo
        self.hub = Hub(str(folder / "hub"))

    def entry(self, name, files=None, check=NO_BAD_FILE, setup=None, timeout=60, **fields):
        """Pinned but not submitted. The branch is made if it has `files`, or does not exist."""
        if files or not git(self.repo, "branch", "--list", name):
            git(self.repo, "switch", "--quiet", "--create", name)
            commit(self.repo, files or {name: "\n"})
            git(self.repo, "switch", "--quiet", "main")
        checks = Checks(f'echo >> "$T/runs"; {check}', setup, timeout)
        head = git(self.repo, "rev-parse", name)
        entry = Landing(mint(), str(self.repo), "main", name, head, checks, f"Land {name}", **fields)
        pins.pin(entry.repo, {entry.pin: head})
        return entry

    def land(self, *entries):
        states.submit(self.hub, entries)
        return self.drain(*entries)

    def drain(self, *entries):
        self.hub.rows("SELECT 1")
        with bells.Listener(self.hub, states.BELL, "test") as bell:
            Lander(self.hub, str(self.repo), "main", bell).drain()
        return self.states(*entries)

    def states(self, *entries):
        for entry in entries:
            vars(entry).update(vars(queries.get(self.hub, entry.id)))
        return [entry.state for entry in entries]

    def start(self, *entries):
        states.submit(self.hub, entries)
        lander_start.ensure(self.hub, str(self.repo), "main")

    def is_running(self):
        return lander_start.is_running(self.hub, str(self.repo), "main")

    def runs(self):
        path = self.folder / "runs"
        return len(path.read_text()) if path.exists() else 0

    def files(self):
        return set(git(self.repo, "ls-tree", "--name-only", "main").split()) - {"README.md"}

    def pins(self):
        return list(pins.listed(str(self.repo)))
