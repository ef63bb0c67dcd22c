"""What landing costs, in checks and in seconds, beside a plain loop of `git merge` and the check."""

import collections
import itertools
import json
import os
import shlex
import shutil
import statistics
import subprocess
import time

import psutil

from benchmarks.hubs import LEGION
from tests.support.waiting import until

BRANCHES = 20
CULPRITS = (1, 7, 14, 20)
SIZES = (10, 5000, 50_000)
ROUNDS = 3
# It takes no time to speak of, and counts its runs.
CHECK = "echo >> {runs}; test ! -e red"
# What a careful person would script, in the checkout itself. The target is red while a culprit is checked.
LOOP = """for branch; do
    git merge --quiet --no-ff --no-edit "$branch" && {{ ({check}) || git reset --quiet --hard HEAD^; }}
done"""
# The real git, between two notes of the time.
TIMED_GIT = """#!/bin/bash
began=$EPOCHREALTIME; {git} "$@"; status=$?
echo "$began $EPOCHREALTIME" >> {spans}; exit $status
"""


class Repository:
    """`main` is checked out, with a hundred files in each folder."""

    def __init__(self, folder, env, files):
        self.path = folder / "repo"
        self.path.mkdir(parents=True)
        self.env = {**env, "CYBERLEGION_ROOT": str(folder / "hub")}
        self._runs = folder / "runs"
        self._check = CHECK.format(runs=shlex.quote(str(self._runs)))
        self._spans, self._timed_git = folder / "spans", folder / "bin" / "git"
        self._timed_git.parent.mkdir()
        paths = {"git": shlex.quote(shutil.which("git")), "spans": shlex.quote(str(self._spans))}
        self._timed_git.write_text(TIMED_GIT.format(**paths))
        self._timed_git.chmod(0o755)
        self._names = (f"work-{number}" for number in itertools.count())
        self.git("init", "--quiet", "--initial-branch=main")
        settings = {"user.name": "Bench", "user.email": "bench@example.invalid", "gc.auto": "0"}
        for key, value in {**settings, "cyberlegion.check": self._check}.items():
            self.git("config", key, value)
        self._import(_commit("main", [f"src/{number // 100}/{number}" for number in range(files)]))
        self.git("reset", "--quiet", "--hard")

    def git(self, *args):
        return self._run("git", *args)

    def branches(self, count, culprit=None):
        """Each adds a file of its own. The culprit, counted from 1, adds the one that fails the check."""
        names = list(itertools.islice(self._names, count))
        paths = ["red" if place == culprit else name for place, name in enumerate(names, 1)]
        start = "from refs/heads/main^0\n"
        self._import("".join(_commit(name, [path], start) for name, path in zip(names, paths, strict=True)))
        return names

    def land(self, branches, **variables):
        argv = [LEGION, "land", "add", *branches, "--wait", "--format=json"]
        printed = self._run(*argv, check=False, env=self.env | variables)
        assert json.loads(printed).get("error", {}).get("code") in (None, "check-failed"), printed

    def land_timing_git(self, branches):
        """The seconds of the landing in which no git was running."""
        self._spans.write_text("")
        began = time.time()
        self.land(branches, PATH=f"{self._timed_git.parent}{os.pathsep}{self.env['PATH']}")
        ended = time.time()
        outside, reached = 0.0, began
        spans = [tuple(map(float, line.split())) for line in self._spans.read_text().splitlines()]
        assert spans
        for start, end in [*sorted(span for span in spans if span[0] < ended), (ended, ended)]:
            outside += max(0.0, start - reached)
            reached = max(reached, end)
        return outside

    def loop(self, branches):
        self._run("sh", "-c", LOOP.format(check=self._check), "sh", *branches)

    def measure(self, way, count=1, culprit=None):
        """The checks and seconds that it takes to land new branches, starting with no lander.

        A `way` that returns seconds has timed itself.
        """
        self.rest()
        branches = self.branches(count, culprit)
        self._runs.write_text("")
        began = time.perf_counter()
        seconds = way(self, branches) or time.perf_counter() - began
        there = set(self.git("ls-tree", "--name-only", "main").split())
        assert "red" not in there and len(there & set(branches)) == count - bool(culprit)
        return len(self._runs.read_text()), seconds

    def rest(self):
        until(lambda: not self._has_lander(), "the lander to leave", timeout=120)

    def _has_lander(self):
        hub = self.env["CYBERLEGION_ROOT"]
        return any(hub in (process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"]))

    def _import(self, stream):
        self._run("git", "fast-import", "--quiet", input=stream)

    def _run(self, *argv, check=True, **options):
        options = {"cwd": self.path, "env": self.env, "stdout": subprocess.PIPE, "text": True, **options}
        return subprocess.run(argv, check=check, **options).stdout


def _commit(branch, paths, start=""):
    head = (
        f"commit refs/heads/{branch}\ncommitter Bench <bench@example.invalid> 0 +0000\ndata 4\nWork\n{start}"
    )
    return head + "".join(f"M 644 inline {path}\ndata {len(path)}\n{path}\n" for path in paths)


def report_checks(folder, env):
    print(f"| {BRANCHES} branches together | Checks | Seconds | Plain loop: checks, seconds |")
    print("|---|---|---|---|")
    for culprit in (None, *CULPRITS):
        repo = Repository(folder / f"culprit-{culprit}", env, SIZES[0])
        loop_checks, loop_seconds = repo.measure(Repository.loop, BRANCHES, culprit)
        checks, seconds = repo.measure(Repository.land, BRANCHES, culprit)
        name = f"Number {culprit} is red" if culprit else "All are green"
        print(f"| {name} | {checks} | {seconds:.1f} | {loop_checks}, {loop_seconds:.1f} |")


def report_times(folder, env):
    repos = {size: Repository(folder / f"files-{size}", env, size) for size in SIZES}
    first = {size: repo.measure(Repository.land)[1] for size, repo in repos.items()}
    # git reads again every file that is as new as the index. A checkout in use is older than that.
    for repo in repos.values():
        repo.measure(Repository.land)
    os.sync()
    ways = (Repository.land, Repository.land_timing_git, Repository.loop)
    samples = collections.defaultdict(list)
    for _, way, size in itertools.product(range(ROUNDS), ways, SIZES):
        samples[size, way].append(repos[size].measure(way)[1])
    print("| Files | One landing, s | Outside git, s | Plain loop, s | The first, s |")
    print("|---|---|---|---|---|")
    for size in SIZES:
        whole, outside, loop = (statistics.median(samples[size, way]) for way in ways)
        print(f"| {size:,} | {whole:.2f} | {outside:.3f} | {loop:.2f} | {first[size]:.1f} |")


def report(folder, env):
    report_checks(folder, env)
    print()
    report_times(folder, env)
