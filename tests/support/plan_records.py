"""Plans with a past, put straight into a hub: real commits, and no runner, worker or lander."""

import json

from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.landing import states as landing_states
from cyberlegion.legion.landing.record import Checks, Landing
from cyberlegion.legion.lifecycle import states as unit_states
from cyberlegion.legion.tasks import queries, states
from cyberlegion.legion.tasks.record import Outcome, Plan, Spec
from cyberlegion.legion.units.record import Status
from tests.support.git import git


class Night:
    """Each keyword is a task: its key, and those that it comes after."""

    def __init__(self, hub, repo, name="cart", **after):
        self.hub, self.repo = hub, repo
        self.plan = Plan(
            mint(), str(repo), name, f"legion/{name}", git(repo, "rev-parse", "HEAD"), "true", None, 9
        )
        git(repo, "branch", "-f", self.plan.onto)
        with hub.transaction():
            states.add_plan(hub, self.plan)
            self.add({key: Spec(key, f"Do {key}", needs, command="true") for key, needs in after.items()})

    def __getitem__(self, key):
        return queries.by_key(self.hub, self.plan.id, key)

    def add(self, specs):
        with self.hub.transaction():
            states.put(self.hub, self.plan, specs)

    def start(self, key, status=Status.CLOSED, tokens=None, **columns):
        """With a unit of its own, whose id this gives."""
        unit_id = mint()
        assert states.claim(self.hub, self[key], unit_id, self.plan.base)
        columns["usage"] = tokens and json.dumps([tokens - 10, 5, 10, None])
        with self.hub.transaction():
            unit_states.import_(self.hub, unit_id, f"{key}-{unit_id}", status, columns)
        return unit_id

    def submit(self, key, summary=None):
        git(self.repo, "switch", "-q", "--detach", self.plan.onto)
        (self.repo / key).write_text(f"{key}\n")
        git(self.repo, "add", key)
        git(self.repo, "commit", "-qm", key)
        commit = git(self.repo, "rev-parse", "HEAD")
        git(self.repo, "switch", "-q", "main")
        entry = Landing(mint(), str(self.repo), self.plan.onto, key, commit, Checks("true", None, 9), key)
        entry.quiet = True
        with self.hub.transaction():
            landing_states.submit(self.hub, [entry])
            assert states.submit(self.hub, self[key], entry.id, summary, None)
        return entry

    def land(self, key, summary=None, **unit):
        if self[key].state == "ready":
            self.start(key, **unit)
        entry = self.submit(key, summary)
        tip = git(self.repo, "rev-parse", self.plan.onto)
        git(self.repo, "branch", "-f", self.plan.onto, entry.commit)
        sql = "UPDATE landings SET state = 'landed', landed_as = ?, landed_on = ? WHERE id = ?"
        self.hub.change(sql, entry.commit, tip, entry.id)
        assert states.finish(self.hub, self[key], entry.commit)
        return entry.commit

    def send_back(self, key):
        assert states.fail(self.hub, self[key], Outcome.CHECK_FAILED, "the check failed", same_worker=True)

    def park(self, key, why, **unit):
        self.start(key, **unit)
        assert states.park(self.hub, self[key], Outcome.STUCK, why)
        states.keep_work(self.hub, self[key], f"legion/{self.plan.name}-{key}")

    def record(self, event, why=None):
        states.record(self.hub, self.plan.id, None, event, why)
