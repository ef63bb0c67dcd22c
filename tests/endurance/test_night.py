"""A night of script tasks under `kill -9`: each lands once, the target is never red, and nothing is left.

It judges by git, and by the check's own list of the trees that it passed. The seed fixes the plan and the
order of the kills, but not the instants at which the processes meet.
"""

import collections
import contextlib
import itertools
import json
import random
import shlex
import shutil
import subprocess
import time

import psutil
import pytest

from tests.endurance.killer import kill
from tests.endurance.remains import working_in
from tests.endurance.shop import write_check
from tests.endurance.size import FULL, SEED, TIMEOUT, report
from tests.support.git import git
from tests.support.mail import sql
from tests.support.system import processes_with
from tests.support.waiting import until

TASKS, KILLS = (200, 80) if FULL else (12, 4)
VICTIMS = ("runner", "worker", "lander", "tmux")
KINDS = ("good", "good", "conflicting", "jointly_red", "jointly_red", "red", "crashing", "idle")
TARGET = "legion/night"

# Each run adds a line to the task's own file, so work that landed twice shows. So does a run after it landed.
_WORKER = """#!/bin/sh
set -eu
notes={folder} kind=$1 pause=$2 key=$CYBERLEGION_TASK
shift 2
echo "$key" >> "$notes/started"
test ! -e "work/$key" || echo "$key ran after it had landed" >> "$notes/wrongs"
for needed; do test -e "work/$needed" || echo "$key ran without $needed" >> "$notes/wrongs"; done
is_first() {{ mkdir "$notes/tried-$key" 2>/dev/null; }}
sleep "$pause"
if test "$kind" = idle && is_first; then exit 0; fi
mkdir -p work
echo "$key" >> "work/$key"
case $kind in
    conflicting) echo "$key" >> shared; git add --all; git commit --quiet --message "$key" ;;
    jointly_red)
        pair=pairs/$((${{key#t}} / 8)) mine=a other=b
        test $((${{key#t}} % 2)) = 0 || mine=b other=a
        mkdir -p pairs
        test -e "$pair.$other" || touch "$pair.$mine" ;;
    red) if is_first; then mkdir red; touch "red/$key"; fi ;;
    crashing) if is_first; then exit 3; fi ;;
esac
"""


class Night:
    """The runner is outside any multiplexer, so its units are hosted, on a server under TMUX_TMPDIR."""

    def __init__(self, cli, folder, chance):
        self.cli, self.repo, self._folder, self._chance = cli, cli.cwd, folder, chance
        self.kills, self.runs = collections.Counter(), 0
        self._worker = folder / "worker"
        self._worker.write_text(_WORKER.format(folder=shlex.quote(str(folder))))
        self._worker.chmod(0o755)
        for name in ("passed", "started", "wrongs"):
            (folder / name).touch()
        git(self.repo, "config", "user.name", "Tester")
        git(self.repo, "config", "user.email", "tester@example.invalid")
        self._first = self._tip = git(self.repo, "rev-parse", "main")
        self.keys = [f"t{number}" for number in range(TASKS)]
        check = shlex.quote(str(write_check(folder, shutil.which("git"))))
        tasks = [self._task(number) for number in range(TASKS)]
        # A kill may cost an attempt.
        plan = {"name": "night", "check": check, "defaults": {"attempts": KILLS + 20}, "tasks": tasks}
        (folder / "night.json").write_text(json.dumps(plan))
        self._start_runner()

    def _task(self, number):
        earlier = self.keys[max(0, number - 30) : number]
        after = self._chance.sample(earlier, min(len(earlier), self._chance.choice([0, 0, 1, 2])))
        kind, pause = KINDS[number % len(KINDS)], f"{self._chance.uniform(0.1, 0.8):.2f}"
        command = shlex.join([str(self._worker), kind, pause, *after])
        return {"key": self.keys[number], "title": f"Do {number}", "after": after, "command": command}

    def _start_runner(self):
        self.runs += 1
        with (self._folder / "printed").open("w") as printed:
            args = ("run", self._folder / "night.json", "--max-units=6" if FULL else "--max-units=3")
            self._runner = self.cli.start(*args, stdout=printed, stderr=printed, start_new_session=True)

    def is_over(self):
        """Only a kill may end a runner early. It is then started again."""
        status = self._runner.poll()
        assert status in (None, 0, -9), self.notes("printed")
        if status == -9:
            self._start_runner()
        return status == 0

    def strike(self, victim, once_landed):
        """Kill one of that kind, soon after that many tasks have landed."""
        until(lambda: self.is_over() or len(self._landed()) >= once_landed, "more to land", timeout=170)
        time.sleep(self._chance.random() * 0.5)
        with_children, share = self._chance.random() < 0.5, self._chance.random()
        while not self.is_over():
            found = self._processes(victim)
            if found and kill(found[int(share * len(found))], with_children):
                self.kills[victim] += 1
                break
            time.sleep(0.02)
        self.assert_safe()

    def _processes(self, victim):
        if victim == "runner":
            return [psutil.Process(self._runner.pid)]
        if victim == "tmux":
            return [psutil.Process(int(pid)) for pid in self._tmux("display-message", "-p", "#{pid}")]
        marks = {"worker": {str(self._worker)}, "lander": {"cyberlegion.frontends.lander", str(self.cli.hub)}}
        return processes_with(*marks[victim])

    def _tmux(self, *args):
        sockets = list((self._folder / "sockets").glob("tmux-*/default"))
        if not sockets:
            return []
        argv = ["tmux", "-S", sockets[0], *args]
        return subprocess.run(argv, env=self.cli.env, capture_output=True, text=True).stdout.split()

    def notes(self, name):
        return (self._folder / name).read_text()

    def _landed(self):
        return git(self.repo, "ls-tree", "--name-only", TARGET, "work/", check=False).split()

    def assert_safe(self):
        assert self.notes("wrongs") == ""
        if not self._landed():
            return
        tip = git(self.repo, "rev-parse", TARGET)
        assert git(self.repo, "merge-base", self._tip, tip) == self._tip, "the target moved back"
        self._tip = tip
        moves = git(self.repo, "log", "--walk-reflogs", "--format=%H %T", TARGET).splitlines()
        passed = self.notes("passed").split()
        assert moves
        for commit, tree in map(str.split, moves):
            assert commit == self._first or tree in passed, f"the target was at {commit}, which never passed"

    def assert_all_landed_once(self):
        self.assert_safe()
        lines = git(self.repo, "grep", "-h", "", TARGET, "--", "work").split()
        assert sorted(lines) == sorted(self.keys)
        shared = git(self.repo, "show", f"{TARGET}:shared").split()
        assert sorted(shared) == sorted(self.keys[KINDS.index("conflicting") :: len(KINDS)])
        assert sql(self.cli, "SELECT state, count(*) FROM tasks GROUP BY 1") == [("done", TASKS)]
        assert sql(self.cli, "SELECT count(*) FROM attempts WHERE outcome = 'done'") == [(TASKS,)]
        assert (git(self.repo, "rev-parse", "HEAD"), git(self.repo, "status", "--short")) == (self._first, "")

    def assert_nothing_is_left(self):
        """With no `prune` or `gc` to help."""
        assert (
            sql(self.cli, "SELECT id, status FROM units WHERE worktree NOTNULL AND status != 'closed'") == []
        )
        until(lambda: not self._tmux("list-panes", "-a", "-F", "#{pane_id}"), "the panes to close")
        until(lambda: not self._strays(), "the processes to end")
        assert git(self.repo, "worktree", "list", "--porcelain").count("worktree ") == 1
        assert [*self.repo.parent.glob(f"{self.repo.name}?*/*")] == []
        assert git(self.repo, "for-each-ref", "refs/cyberlegion") == ""
        merged = git(self.repo, "branch", "--format=%(refname:short)", "--merged", TARGET)
        assert merged.split() == [TARGET, "main"]
        assert [*self.repo.glob(".git/**/*.lock")] == []
        assert self.cli.json("admin", "check")["problems"] == []

    def _strays(self):
        return processes_with(self.cli.hub) + working_in(self.repo)

    def close(self):
        self._runner.kill()
        self._runner.wait()
        for process in self._processes("tmux") + self._strays():
            kill(process, with_children=True)


@pytest.mark.lengthy
@pytest.mark.timeout(TIMEOUT)
def test_night(legion, repo, tmp_path):
    print(f"Seed {SEED}")
    chance, began = random.Random(f"{SEED} night"), time.monotonic()
    with contextlib.closing(Night(legion.but(cwd=repo), tmp_path, chance)) as night:
        rounds = (chance.sample(VICTIMS, len(VICTIMS)) for _ in range(KILLS // len(VICTIMS)))
        # The last tasks are left alone, so that there is a victim of each kind for every kill.
        moments = sorted(chance.randrange(TASKS - 8) for _ in range(KILLS))
        for victim, once_landed in zip(itertools.chain(*rounds), moments, strict=True):
            night.strike(victim, once_landed)
        until(night.is_over, "the plan to end", timeout=170)
        night.assert_all_landed_once()
        night.assert_nothing_is_left()
    outcomes = dict(sql(legion, "SELECT outcome, count(*) FROM attempts GROUP BY 1"))
    report("night", tasks=TASKS, runs=night.runs, seconds=round(time.monotonic() - began), **night.kills)
    report("night, attempts", **outcomes)
    assert set(night.kills) == set(VICTIMS)
    if FULL:
        assert {"conflict", "check-failed", "no-change", "exited"} <= set(outcomes)
