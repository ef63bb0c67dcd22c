"""What running a plan costs: beside `make`, on a large plan, while it waits, and in a lead's reading."""

import contextlib
import itertools
import json
import random
import shlex
import statistics
import subprocess
import time

import psutil

from benchmarks.hubs import LEGION
from benchmarks.landing import Repository
from benchmarks.timing import Case, medians
from tests.support.mail import sql
from tests.support.tmux import TmuxServer
from tests.support.waiting import until

LAYERS, WIDTH, SECONDS = 5, 8, 5
SMALL, LARGE = 100, 10_000
ROUNDS = 5
IDLE_SECONDS = 10
# It notes when it began and ended, and leaves one new file.
JOB = """#!/bin/bash
began=$EPOCHREALTIME; sleep {seconds}; echo "$1" > "$1"
echo "$1 $began $EPOCHREALTIME" >> {spans}
"""


class Project(Repository):
    """A repository and a hub, with a plan of these tasks in a file, used from a pane of `tmux`."""

    def __init__(self, folder, env, tmux, tasks):
        super().__init__(folder, env | {"CYBER_MUX": "tmux"} | tmux.env_of(tmux.first_pane), files=10)
        self.hub, self.plan = folder / "hub", folder / "plan.json"
        self.plan.write_text(json.dumps({"tasks": tasks}))

    def legion(self, *args):
        return self._run(LEGION, *args)

    def assert_landed(self, keys):
        assert set(keys) <= set(self.git("ls-tree", "--name-only", "legion/plan").split())


def graph():
    """Each task needs two of the layer before its own."""
    chance = random.Random(0)
    layers = [[f"t{layer}-{place}" for place in range(WIDTH)] for layer in range(LAYERS)]
    needs = {key: [] for key in layers[0]}
    for before, layer in itertools.pairwise(layers):
        needs |= {key: chance.sample(before, 2) for key in layer}
    return needs


def row(name, figure):
    print(f"| {name} | {figure} |")


def report_graph(folder, env, tmux):
    needs, job, spans = graph(), folder / "job", folder / "spans"
    (folder / "make").mkdir(parents=True)
    job.write_text(JOB.format(seconds=SECONDS, spans=shlex.quote(str(spans))))
    job.chmod(0o755)
    commands = {key: shlex.join([str(job), key]) for key in needs}
    rules = [f"{key}: {' '.join(after)}\n\t{commands[key]}\n" for key, after in needs.items()]
    (folder / "make/Makefile").write_text(f"all: {' '.join(needs)}\n{''.join(rules)}")
    began = time.perf_counter()
    subprocess.run(["make", "--silent", f"-j{WIDTH}"], cwd=folder / "make", env=env, check=True)
    make = time.perf_counter() - began

    spans.write_text("")
    tasks = [{"key": key, "title": key, "after": needs[key], "command": commands[key]} for key in needs]
    project = Project(folder, env, tmux, tasks)
    began = time.time()
    project.legion("run", project.plan, f"--max-units={WIDTH}")
    ended = time.time()
    project.assert_landed(needs)
    name = f"{len(needs)} tasks of {SECONDS} s, {WIDTH} at a time, beside `make -j{WIDTH}`"
    row(name, f"{ended - began:.1f} s and {make:.1f} s: {(ended - began) / make:.2f} times")
    return steps(project, spans, began, ended)


def steps(project, spans, began, ended):
    """The seconds that each task spent in each step, by the plan's history and the jobs' own notes."""
    events = sql(project, "SELECT key, event, at FROM task_events JOIN tasks ON tasks.id = task ORDER BY seq")
    at = {(key, event): milliseconds / 1000 for key, event, milliseconds in events}
    keys = []
    for key, start, end in map(str.split, spans.read_text().splitlines()):
        at[key, "start"], at[key, "end"] = float(start), float(end)
        keys.append(key)

    def between(first, second):
        return [at[key, second] - at[key, first] for key in keys if (key, first) in at]

    return {
        "From the command's start to the first claim": [min(at[key, "claim"] for key in keys) - began],
        "From ready to claimed": between("unblock", "claim"),
        "From claimed to running: the worktree, pane and watcher": between("claim", "start"),
        "From its exit to submitted: the commit and pin": between("end", "submit"),
        "From submitted to done: the merge and check": between("submit", "finish"),
        "From the last landing to the command's exit": [ended - max(at[key, "finish"] for key in keys)],
    }


def verb_cases(project, size, rest):
    keys = (f"t{number}" for number in itertools.count(size // 2))

    def next_key():
        rest()
        return next(keys)

    def claimed_with_work():
        key = next_key()
        project.legion("task", "claim", key)
        return key, "--branch", *project.branches(1)

    return [
        Case(("list", size), lambda _: project.legion("task", "list"), prepare=rest),
        Case(("claim", size), lambda key: project.legion("task", "claim", key), prepare=next_key),
        Case(("done", size), lambda args: project.legion("task", "done", *args), prepare=claimed_with_work),
    ]


def report_sizes(folder, env, tmux):
    cases, projects = [], []

    def rest():
        """A `done` starts a lander, which must not run beside the next case, whichever hub that is on."""
        for project in projects:
            project.rest()

    for size in (SMALL, LARGE):
        tasks = [{"key": f"t{number}", "title": f"Task {number}"} for number in range(size)]
        project = Project(folder / str(size), env, tmux, tasks)
        project.legion("task", "import", project.plan)
        projects.append(project)
        cases += verb_cases(project, size, rest)
    seconds = medians(cases, ROUNDS)
    rest()
    for verb in ("list", "claim", "done"):
        large, small = seconds[verb, LARGE], seconds[verb, SMALL]
        shown = f"{large * 1000:.0f} ms and {small * 1000:.0f} ms: {large / small:.2f} times"
        row(f"`task {verb}` on {LARGE:,} tasks, beside {SMALL}", shown)


@contextlib.contextmanager
def waiting_runner(folder, env, tmux):
    """Measures a runner whose units all sleep, for as long as the block takes."""
    command = f"touch {shlex.quote(str(folder))}/up-$CYBERLEGION_TASK; sleep 600"
    tasks = [{"key": f"t{number}", "title": "Sleep", "command": command} for number in range(4)]
    project = Project(folder, env, tmux, tasks)
    argv = [LEGION, "run", project.plan]
    with subprocess.Popen(argv, cwd=project.path, env=project.env, stdout=subprocess.DEVNULL) as runner:
        try:
            until(lambda: len([*folder.glob("up-*")]) == len(tasks), "the units to start", timeout=60)
            time.sleep(1)
            process = psutil.Process(runner.pid)
            began, before = time.monotonic(), sum(process.cpu_times()[:2])
            yield
            time.sleep(max(0.0, began + IDLE_SECONDS - time.monotonic()))
            share = 100 * (sum(process.cpu_times()[:2]) - before) / (time.monotonic() - began)
            megabytes = process.memory_info().rss / 1024**2
        finally:
            project.legion("task", "stop")
    row("A waiting runner's memory, MB", f"{megabytes:.0f}")
    row("A waiting runner's share of a core, %", f"{share:.2f}")


def report_reading(folder, env, tmux):
    keys = ["schema", "migration", "endpoint", "validation", "client", "settings", "manual", "changelog"]
    tasks = [
        {"key": key, "title": f"Write the {key} for coupons", "command": f"echo done > {key}"} for key in keys
    ]
    for task in tasks[4:]:
        task["after"] = ["schema"]
    project = Project(folder, env, tmux, tasks)
    project.legion("unit", "register", "--handle", "lead")
    printed = [
        project.legion("task", "import", project.plan, "--dry-run"),
        project.legion("run", project.plan, "--detach"),
        project.legion("mail", "await", "--timeout=2m"),
        project.legion("task", "report"),
    ]
    project.assert_landed(keys)
    assert all(key in printed[-1] for key in keys), printed[-1]
    size = len("".join(printed).encode())
    row("A lead's commands for a plan of eight tasks", len(printed))
    row("The bytes that it reads", f"{size:,}")


def report(folder, env):
    print("| What | Figure |\n|---|---|")
    tmux = TmuxServer(folder / "tmux", env=env)
    try:
        seconds = report_graph(folder / "graph", env, tmux)
        with waiting_runner(folder / "waiting", env, tmux):
            report_sizes(folder / "sizes", env, tmux)
        report_reading(folder / "reading", env, tmux)
    finally:
        tmux.stop()
    print("\n| Where the graph's time goes | Median, s | Longest, s |\n|---|---|---|")
    for name, samples in seconds.items():
        print(f"| {name} | {statistics.median(samples):.2f} | {max(samples):.2f} |")
