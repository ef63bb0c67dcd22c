"""A plan on a real repository and hub, whose board and lander run in the test's own process."""

import json
import os

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.landing import states as landing_states
from cyberlegion.legion.landing.lander import Lander
from cyberlegion.legion.lifecycle import states as unit_states
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.operations import plans
from cyberlegion.legion.tasks import queries, settling, states
from cyberlegion.legion.units.record import Status
from cyberlegion.legion.wake import lander_start, watcher_start
from cyberlegion.mux.worktrees import Worktree
from tests.support.git import git
from tests.support.landing_queue import NO_BAD_FILE, Queue

TARGET = "legion/p"


class Board:
    """Its units are records with real worktrees, and no program."""

    def __init__(self, folder, repo, monkeypatch):
        self.hub = Queue(folder, repo, monkeypatch).hub
        self.folder, self.repo, self._actors = folder, repo, []
        monkeypatch.setattr(lander_start, "start", lambda *_: None)
        monkeypatch.setattr(watcher_start, "ensure", lambda *_: None)
        self.person = self.actor(None, repo)

    def close(self):
        for hub in (self.hub, *(actor.hub for actor in self._actors)):
            hub.close()

    def actor(self, unit_id, cwd, confined=False):
        env = dict(os.environ) | ({"CYBERLEGION_AGENT_ID": unit_id} if unit_id else {})
        self._actors.append(Actor(env, str(cwd), confined=confined))
        return self._actors[-1]

    def write(self, by=None, terms=None, **tasks):
        listed = [{"key": key, "title": f"Do {key}", **spec} for key, spec in tasks.items()]
        path = self.folder / "p.json"
        path.write_text(json.dumps({"check": NO_BAD_FILE, **(terms or {}), "tasks": listed}))
        plans.import_plan(by or self.person, str(path))
        self.plan = plans.find_plan(self.person)

    def __getitem__(self, key):
        return queries.by_key(self.hub, self.plan.id, key)

    def unit(self, handle, unit_id=None, **columns):
        unit_id = unit_id or mint()
        with self.hub.transaction():
            unit_states.import_(self.hub, unit_id, handle, Status.EXITED, {"repo": str(self.repo)} | columns)
            self.hub.change("UPDATE units SET status = 'idle' WHERE id = ?", unit_id)
        return unit_id

    def worktree(self, branch):
        git(self.repo, "worktree", "add", "-q", "-b", branch, self.folder / branch, TARGET)
        return self.folder / branch

    def start(self, key, confined=True):
        """As a runner would. Gives the worker and its folder."""
        unit_id, base = mint(), git(self.repo, "rev-parse", TARGET)
        assert states.claim(self.hub, self[key], unit_id, base)
        branch = f"{key}{self[key].attempts}"
        path = self.worktree(branch)
        worktree = json.dumps(Worktree(str(self.repo), str(path), branch, base, True).to_dict())
        self.unit(
            branch, unit_id, cwd=str(path), branch=branch, worktree=worktree, harness="claude", recipe="{}"
        )
        return self.actor(unit_id, path, confined), path

    def exit(self, actor):
        self.hub.change("UPDATE units SET status = 'exited' WHERE id = ?", actor.env["CYBERLEGION_AGENT_ID"])

    def land(self):
        self.hub.rows("SELECT 1")
        with bells.Listener(self.hub, landing_states.BELL, "test") as bell:
            Lander(self.hub, str(self.repo), TARGET, bell, settling.settle_target).drain()

    def mail(self, handle):
        query = """SELECT messages.id FROM messages JOIN units ON units.id = recipient
                   WHERE handle = ? AND NOT quiet ORDER BY seq"""
        return [mail_queries.get(self.hub, each).body for (each,) in self.hub.rows(query, handle)]

    def files(self):
        return set(git(self.repo, "ls-tree", "--name-only", TARGET).split()) - {"README.md"}

    def outcomes(self, key):
        return [attempt.outcome for attempt in queries.attempts(self.hub, self[key])]


def refused(code, operation, *args, **keywords):
    with pytest.raises(CodedError) as caught:
        operation(*args, **keywords)
    assert caught.value.code == code, caught.value.message
    return caught.value
