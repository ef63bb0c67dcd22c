"""Random branches, a person at work in the target's checkout, and `kill -9`: only checked work lands, once.

The seed fixes the choices, but not the instants at which the processes meet.
"""

import collections
import contextlib
import itertools
import os
import random
import shlex
import shutil
import signal
import time

import pytest

from tests.endurance.killer import is_alive, kill
from tests.endurance.shop import Shop
from tests.endurance.size import FULL, SEED, TIMEOUT, report
from tests.support.cli import Cli, scratch_env
from tests.support.git import git
from tests.support.mail import sql
from tests.support.system import processes_with
from tests.support.waiting import until

KILLS = 200 if FULL else 12
LANDER = "cyberlegion.frontends.lander"
# The one step that changes the person's checkout. It is brief, and comes once in a batch.
WRITES_THE_FILES = "read-tree"

# The real git, after a note of its subcommand. A kill is aimed at one of these notes.
_NOTING_GIT = """#!/bin/sh
for word; do
    case $before in -c|-C) ;; *) case $word in -*) ;; *) echo "$word" >> {steps}; break;; esac;; esac
    before=$word
done
exec {git} "$@"
"""


class Trial:
    """One repository and hub. `kills` counts, by step, those that hit a live process."""

    def __init__(self, folder, chance, kills, known_steps):
        (folder / "bin").mkdir(parents=True)
        self._chance, self._kills, self._known_steps = chance, kills, known_steps
        self._steps = folder / "steps"
        self._steps.touch()
        real_git = shutil.which("git")
        noting = folder / "bin" / "git"
        noting.write_text(_NOTING_GIT.format(steps=shlex.quote(str(self._steps)), git=shlex.quote(real_git)))
        noting.chmod(0o755)
        self.shop = Shop(folder, chance, real_git)
        env = scratch_env(folder)
        env["PATH"] = f"{noting.parent}{os.pathsep}{env['PATH']}"
        self.cli = Cli("cyberlegion", env, self.shop.repo)
        git(self.shop.repo, "config", "cyberlegion.check", shlex.quote(str(self.shop.check)))
        self.cli.json("unit", "register", "--standing", "--handle", "owner")

    def round(self):
        for _ in range(3):
            self.shop.person_acts()
        groups = [[work for _ in range(2) for work in self.shop.new_work()] for _ in range(2)]
        for works in groups:
            self._submit(works)
            self._kill_lander()
        for _ in range(8):
            if not self._kill_lander():
                break
        self._settle()
        for work in self.shop.works.values():
            if work.overlaps:
                self._give_way_once_held(work)
        self._kill_lander()
        self._settle()
        self.shop.assert_settled(self._listed())

    def _give_way_once_held(self, work):
        [landing] = [entry["id"] for entry in self._entries() if entry["source"] == work.branch]

        def is_held():
            shown = self.cli.json("land", "show", landing)
            return shown["state"] == "held" and shown["paths"] == [work.path]

        until(is_held, f"{work} to be held")
        until(lambda: self.shop.give_way(work), "the index to be free")

    def _submit(self, works):
        """A killed `land add` has queued all of its branches or none."""
        branches = [work.branch for work in works]
        args = ["land", "add", *branches, *(["--squash"] if self._chance.random() < 0.4 else [])]
        if self._chance.random() < 0.3:
            steps = self._following()
            with self.cli.start(*args, start_new_session=True) as process:
                skip = self._chance.randrange(6)
                while process.poll() is None and len(steps()) <= skip:
                    time.sleep(0.001)
                time.sleep(self._chance.random() * 0.03)
                if process.poll() is None:
                    self._chance.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
                printed = process.communicate()[0]
            assert process.returncode in (0, -signal.SIGKILL), printed
            if process.returncode:
                self._kills["land add"] += 1
            queued = [entry["source"] for entry in self._entries() if entry["source"] in branches]
            if queued or printed:
                assert queued == branches
                return
        self.cli.json(*args)

    def _kill_lander(self):
        """At a step drawn from the kinds seen so far, and often at the riskiest. False if no work is left."""
        steps = self._following()
        if not self._landers():
            self.cli.json(*self._chance.choice([("land", "list"), ("unit", "prune")]))
            steps = self._following()
        aim = self._chance.choice(sorted(self._known_steps))
        passes, pause = self._chance.choice([0, 0, 1, 2]), self._chance.random() ** 2 * 0.02
        if self._chance.random() < 0.25:
            aim, passes, pause = WRITES_THE_FILES, 0, pause / 3
        with_children, person_first = self._chance.random() < 0.5, self._chance.random() < 0.3
        if person_first:
            self.shop.person_acts()
            steps = self._following()
        for lander in self._landers():
            last_step = time.monotonic(), 0
            while is_alive(lander) and steps().count(aim) <= passes:
                if len(steps()) > last_step[1]:
                    last_step = time.monotonic(), len(steps())
                elif time.monotonic() > last_step[0] + 0.2 and not self._busy():
                    return False
                time.sleep(0.001)
            time.sleep(pause)
            if kill(lander, with_children):
                self._kills[steps()[-1]] += 1
            self._known_steps.update(steps())
        self.shop.assert_safe(self._entries())
        if self._chance.random() < 0.5:
            self.shop.person_acts()
        return self._busy()

    def _settle(self):
        def only_overlaps_wait():
            entries = self._listed()
            self.shop.assert_safe(entries)
            waiting = [entry for entry in entries if entry["state"] in ("queued", "checking", "held")]
            return all(self.shop.works[entry["source"]].overlaps for entry in waiting)

        until(only_overlaps_wait, "the queue to empty", timeout=60)

    def _listed(self):
        return self.cli.json("land", "list", "--all", "--limit=0")["landings"]

    def _following(self):
        """A function that gives the steps taken from now on."""
        start = self._steps.stat().st_size

        def steps():
            with self._steps.open() as notes:
                notes.seek(start)
                return notes.read().split()

        return steps

    def _entries(self):
        """Read from the hub, since any `land` command would start a lander."""
        rows = sql(self.cli, "SELECT id, source, state, why FROM landings ORDER BY seq")
        return [dict(zip(("id", "source", "state", "why"), row, strict=True)) for row in rows]

    def _busy(self):
        return any(entry["state"] in ("queued", "checking") for entry in self._entries())

    def _landers(self):
        return processes_with(LANDER, self.cli.hub)

    def close(self):
        for lander in self._landers():
            kill(lander, with_children=True)


@pytest.mark.lengthy
@pytest.mark.timeout(TIMEOUT)
def test_landing(tmp_path):
    kills, counts, known_steps = collections.Counter(), collections.Counter(), {"check", "merge"}
    for number in itertools.count():
        print(f"Seed {SEED}, repository {number}, after {kills.total()} kills")
        trial = Trial(tmp_path / str(number), random.Random(f"{SEED} {number}"), kills, known_steps)
        with contextlib.closing(trial):
            for _ in range(2):
                if kills.total() < KILLS:
                    trial.round()
            assert trial.cli.json("admin", "check")["problems"] == []
        git(trial.shop.repo, "fsck", "--no-dangling")
        counts += trial.shop.counts
        counts["branches"] += len(trial.shop.works)
        if kills.total() >= KILLS:
            break
    report("landing", kills=kills.total(), **dict(sorted(counts.items())))
    report("landing, killed in or after", **dict(kills.most_common()))
    if FULL:
        assert {"land add", "check", "merge", WRITES_THE_FILES} <= set(kills)
        assert {"good", "red", "conflicting", "jointly_red", "overlap", "commits_by_the_person"} <= set(
            counts
        )
