"""A team whose model API fails, and whose owner has a `notify` that keeps what it is given."""

import json
import shlex

from tests.e2e.team import PATIENCE, Team
from tests.support.git import git


class TroubledTeam(Team):
    """Its `boss` is the standing unit `owner`, so what it spawns has that as both spawner and owner."""

    def __init__(self, rig, **options):
        rig.give_up_quickly()
        super().__init__(rig, **options)
        self._notified = rig.folder / "notified"
        self._notified.touch()
        git(self.repo, "config", "cyberlegion.retryAfter", "1s")
        git(self.repo, "config", "cyberlegion.notify", f"(cat; echo) >> {shlex.quote(str(self._notified))}")
        self.owner = self.outside.json("unit", "register", "--standing", "--handle", "owner")["id"]

    def boss(self, *words):
        return self.lead.json("--owner", self.owner, *words)

    def hire(self, harness, task="fix the flaky test"):
        """Its model replies `Done`, once it gets that far."""
        self.will_answer(harness, task, "Done")
        unattended = self.rig.harnesses[harness].unattended
        return self.boss("spawn", "--harness", harness, "--task", task, "--", *unattended)

    def ask(self, harness, unit, question):
        """Mail to which its model replies `Done`. Returns the row of the send."""
        cli = self.lead.argv()[-1]
        reply = rf"{cli} --confined mail reply \1 --body Done"
        self.model.on(harness, rf"(?m)- (\w{{12}}) from .*{question}", run=reply)
        return self.boss("send", "--to", unit["id"], "--body", question)["sent"][0]

    def reply_on(self, thread):
        return self.boss(*_awaiting(thread))["messages"][0]["body"]

    def failed_wait(self, thread):
        return self.lead.error("--owner", self.owner, *_awaiting(thread))

    def trouble(self, unit):
        return next(row["trouble"] for row in self.outside.json("who")["units"] if row["id"] == unit["id"])

    def until_trouble(self, unit, cause):
        def found():
            trouble = self.trouble(unit)
            return trouble if trouble and trouble["cause"] == cause else None

        return self.until(found, f"trouble with the cause {cause}")

    def until_well(self, unit):
        self.until(lambda: not self.trouble(unit) and self.status(unit) == "idle", "a turn to end well")

    def notices(self):
        """The subjects of those that the owner has not read."""
        return [
            row["subject"] for row in self.boss("inbox", "--unread")["messages"] if row["kind"] == "notice"
        ]

    def notified(self):
        """The subject of each notice that reached `notify`."""
        lines = self._notified.read_text().splitlines(keepends=True)
        messages = [json.loads(line) for line in lines if line.strip() and line.endswith("\n")]
        return [message["subject"] for message in messages if message["kind"] == "notice"]


def _awaiting(thread):
    return "mail", "await", "--thread", thread, "--timeout", f"{PATIENCE}s"
