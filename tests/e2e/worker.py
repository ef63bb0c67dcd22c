"""A spawned unit whose model takes the steps that a test lists, in order, whatever comes of each."""

import contextlib
import sqlite3
from pathlib import Path

from tests.e2e.team import READ_BRIEF, Team
from tests.support.git import git

# A status can come and go between two looks, so the hub itself notes each one.
_NOTE_STATUSES = """
CREATE TABLE statuses (status);
CREATE TRIGGER note_status AFTER UPDATE OF status ON units
BEGIN INSERT INTO statuses VALUES (new.status); END;
"""


class Worker:
    """Its repository has `check.sh` and `other.sh`, which make the files `checked` and `other`."""

    def __init__(self, rig, harness):
        self.rig, self.harness = rig, harness
        self.team = Team(rig)
        self.repo = self.team.repo
        git(self.repo, "config", "user.name", "Tester")
        git(self.repo, "config", "user.email", "tester@example.invalid")
        self.commit({"check.sh": "echo yes > checked\n", "other.sh": "echo yes > other\n"})
        self.team.lead.json("unit", "register", "--handle", "lead")
        with self._database() as database:
            database.executescript(_NOTE_STATUSES)
        for command in ("send-keys", "paste-buffer"):
            rig.tmux.run("set-hook", "-g", f"after-{command}", "set-option -g @typed yes")

    def commit(self, files):
        """On the lead's branch."""
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)
        git(self.repo, "add", *files)
        git(self.repo, "commit", "--quiet", f"--message=Add {', '.join(files)}")

    def spawn(self, *flags, args=()):
        """Its model waits until `go`. No argument approves anything."""
        self._first = self.rig.model.on(self.harness, READ_BRIEF, run=r"\1", hold=True)
        spawn = ("spawn", "--harness", self.harness, "--task", "do the steps")
        trust = self.rig.harnesses[self.harness].hook_trust
        self.unit = self.team.lead.json(*spawn, *flags, "--", *trust, *args)
        self.folder = Path(self.unit["worktree"])

    def will(self, **answer):
        return self.rig.model.on(self.harness, "", **answer)

    def will_write(self, path, text="written\n"):
        return self.will(**self.rig.harnesses[self.harness].writing(path, text))

    def will_reply(self, body="Done"):
        cli = self.team.lead.argv()[-1]
        return self.will(run=f"{cli} --confined mail reply {self.unit['brief']} --body {body}")

    def go(self):
        self._first.release()

    def result(self, step):
        """What the model was told after that step."""

        def following():
            requests = self.rig.model.requests(self.harness)
            taken = [index for index, request in enumerate(requests) if request.rule == step.index]
            return requests[taken[0] + 1 :] if taken else []

        return self.team.until(following, f"the result of step {step.index}")[0].new

    def finish(self):
        """Have it reply after its other steps, and wait for its turn to end. Returns the lead's new mail."""
        last = self.will_reply()
        self.go()
        self.result(last)
        self.team.until_status(self.unit, "idle")
        return self.mail()

    def mail(self):
        messages = self.team.lead.json("inbox", "--unread", "--full")["messages"]
        for message in messages:
            self.team.lead.json("mail", "ack", message["id"])
        return [message["body"] for message in messages]

    def asks(self, text):
        """The open request that holds `text`, once there is one."""

        def found():
            return [request for request in self.requests() if text in str(request["input"])]

        return self.team.until(found, f"a request with {text!r}")[0]

    def requests(self):
        return self.team.outside.json("approval", "list")["approvals"]

    def was_blocked(self):
        with self._database() as database:
            statuses = {status for (status,) in database.execute("SELECT status FROM statuses")}
        assert "working" in statuses
        return "blocked" in statuses

    def was_typed_at(self):
        return bool(self.rig.tmux.run("show-options", "-gqv", "@typed"))

    def _database(self):
        return contextlib.closing(sqlite3.connect(self.rig.folder / "hub/hub.db", timeout=30))
