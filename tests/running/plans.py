"""A plan in a real repository, whose runner is a process that opens its units on a real tmux server."""

import json
import subprocess
import sys

from tests.endurance.remains import working_in
from tests.support.git import git
from tests.support.mail import sql
from tests.support.waiting import until

# The runner alone: `task run` adds a trial of each harness, which the stand-in agent would have to play.
RUN = """
import json, os, sys
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations.plans import find_plan
from cyberlegion.legion.running.runner import Limits, run
actor = Actor(os.environ, os.getcwd())
print(run(actor, find_plan(actor), Limits(**json.loads(sys.argv[1]))).why)
"""


def failing(module, function, error, times):
    """Code to run `before` a runner, for a fault that can't be provoked on cue: the first calls raise."""
    return f"""
import cyberlegion.legion.{module} as module
real, faults = module.{function}, [{error}] * {times}
def failing(*args, **options):
    if faults:
        raise faults.pop()
    return real(*args, **options)
module.{function} = failing
"""


class Plan:
    """In a command, `@` is the test's folder."""

    def __init__(self, lead, tmux, folder):
        self.lead, self.tmux, self.folder, self.repo = lead, tmux, folder, lead.cwd
        self.runners = []

    def write(self, *tasks, **terms):
        text = json.dumps({"name": "p", **terms, "tasks": [{"title": it["key"], **it} for it in tasks]})
        (self.folder / "p.json").write_text(text.replace("@", str(self.folder)))
        self.lead.json("task", "import", self.folder / "p.json")

    def start(self, before="", **limits):
        argv = [sys.executable, "-c", before + RUN, json.dumps(limits)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.runners.append(subprocess.Popen(argv, cwd=self.repo, env=self.lead.env, text=True, **pipes))
        return self.runners[-1]

    def ending(self):
        return self.runners[-1].communicate(timeout=60)[0].strip()

    def run(self, **limits):
        self.start(**limits)
        return self.ending()

    def end(self):
        while self.runners:
            runner = self.runners.pop()
            runner.kill()
            runner.communicate()

    def column(self, name):
        return dict(sql(self.lead, f'SELECT key, "{name}" FROM tasks'))

    def outcomes(self, key):
        query = (
            "SELECT outcome FROM attempts JOIN tasks ON tasks.id = task WHERE key = ? ORDER BY attempts.id"
        )
        return [outcome for (outcome,) in sql(self.lead, query, key)]

    def until(self, key, state):
        until(lambda: self.column("state")[key] == state, f"{key} to be {state}")

    def until_there(self, name):
        until((self.folder / name).exists, f"a worker to make {name}")

    def file(self, name, branch="legion/p"):
        return git(self.repo, "show", f"{branch}:{name}")

    def subjects(self):
        """Of the mail to anyone but the plan's units."""
        query = (
            "SELECT subject FROM messages JOIN units ON units.id = recipient WHERE plan ISNULL ORDER BY seq"
        )
        return [subject for (subject,) in sql(self.lead, query)]

    def assert_cleared(self, *branches):
        assert sql(self.lead, "SELECT id FROM units WHERE plan NOTNULL AND status != 'closed'") == []
        assert self.tmux.run("list-panes", "-a", "-F", "#{pane_id}") == self.tmux.first_pane
        until(lambda: not working_in(self.repo), "the processes to end")
        left = set(git(self.repo, "branch", "--format=%(refname:short)").split())
        assert left == {"main", "legion/p", *branches}
        assert git(self.repo, "for-each-ref", "refs/cyberlegion") == ""
        if not branches:
            assert git(self.repo, "worktree", "list").count("\n") == 0
            assert [*self.repo.parent.glob(f"{self.repo.name}?*")] == []
