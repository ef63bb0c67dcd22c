"""A plan for real harnesses, and what the scripted model does in each of its tasks."""

import contextlib
import json
import sqlite3

import yaml

from tests.e2e.outages import TroubledTeam
from tests.e2e.team import READ_BRIEF
from tests.support.git import git
from tests.support.waiting import until

TARGET = "legion/night"
_PATIENCE = 240
# A status can come and go between two looks, so the hub itself notes each dialog.
_NOTE_DIALOGS = """
CREATE TABLE dialogs (handle);
CREATE TRIGGER note_dialog AFTER UPDATE OF status ON units WHEN new.status = 'blocked'
BEGIN INSERT INTO dialogs VALUES (new.handle); END;
"""


class Night(TroubledTeam):
    """The check is red while there is a file `broken`."""

    def __init__(self, rig, *harnesses, **options):
        super().__init__(rig, **options)
        self.tasks = {}
        self.ours = f"{self.lead.argv()[-1]} --confined"
        git(self.repo, "config", "user.name", "Tester")
        git(self.repo, "config", "user.email", "tester@example.invalid")
        git(self.repo, "config", "cyberlegion.check", "test ! -e broken")
        git(self.repo, "config", "cyberlegion.allow", "test")
        if "codex" in harnesses:
            self._trust_our_hooks()
        with self._database() as database:
            database.executescript(_NOTE_DIALOGS)
        for harness in harnesses:
            self.model.on(harness, READ_BRIEF, run=r"\1", once=False)

    def task(self, key, harness, **fields):
        self.tasks[key] = {
            "key": key,
            "title": f"Do {key}",
            "brief": _mark(key),
            "harness": harness,
            **fields,
        }

    def will(self, key, when="", **answer):
        """The next step of that task's worker, once it has read its brief."""
        return self.model.on(self.tasks[key]["harness"], when, conversation=_mark(key), **answer)

    def will_finish(self, key, command=None, when="", **options):
        """Run the command, say `task done`, and end the turn. Returns the rule of `task done`."""
        if command:
            self.will(key, when, run=command)
        done = f"{self.ours} task done --summary 'All tests pass in {key}'"
        rule = self.will(key, "" if command else when, run=done, **options)
        # The work may come back so soon that the model hears of it together with that command's output.
        self.will(key, r"(?s)\A(?!.*did not land).*state: (landing|done)", say="Finished.", once=False)
        return rule

    def will_be_throttled(self, key):
        return self.model.fail(self.tasks[key]["harness"], "429", conversation=_mark(key))

    def plan(self):
        return yaml.safe_dump({"name": "night", "tasks": list(self.tasks.values())})

    def start(self):
        """As a person would, before they leave."""
        file = self.rig.folder / "night.yaml"
        file.write_text(self.plan())
        return self.lead.json("run", str(file), "--detach")

    def states(self):
        return dict(self._rows("SELECT key, state FROM tasks"))

    def outcomes(self, key):
        sql = "SELECT outcome FROM attempts JOIN tasks ON tasks.id = task WHERE key = ? ORDER BY attempts.id"
        return [outcome for (outcome,) in self._rows(sql, key)]

    def dialogs(self):
        return self._rows("SELECT handle FROM dialogs")

    def notified(self):
        """The subject of all that reached `notify`. A detached run's report is mail, and no notice."""
        lines = self._notified.read_text().splitlines(keepends=True)
        return [json.loads(line)["subject"] for line in lines if line.strip() and line.endswith("\n")]

    def until_ended(self):
        self.until(lambda: any(map(is_the_report, self.notified())), "`notify` to hear of the end")

    def until(self, predicate, what):
        return until(predicate, what, _PATIENCE)

    def landed(self, path):
        return git(self.repo, "show", f"{TARGET}:{path}")

    def _trust_our_hooks(self):
        """Codex has its user review them, once."""
        unit = self.boss("spawn", "--harness", "codex", "--access", "read", "--task", "wait", "--no-wake")
        self.until_shown(unit["pane"], "Hooks need review")
        self.press(unit["pane"], "Down", "Enter")
        self.until(lambda: "trusted_hash" in self.rig.harnesses["codex"].config.read_text(), "Codex's record")
        self.boss("unit", "close", unit["id"])

    def _rows(self, sql, *parameters):
        with self._database() as database:
            return database.execute(sql, parameters).fetchall()

    def _database(self):
        return contextlib.closing(sqlite3.connect(self.rig.folder / "hub/hub.db", timeout=30))


def is_the_report(subject):
    return "night" in subject and "done" in subject


def _mark(key):
    return f"The whole job of {key} is this"
