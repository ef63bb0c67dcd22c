"""Timing cases against each other: every round runs each once, in a shuffled order, and medians are kept."""

import os
import random
import statistics
import subprocess
import sys
import time


class Case:
    """`prepare` runs off the clock, and its result goes to `run`. A `run` that returns a float
    timed itself."""

    def __init__(self, name, run, *, prepare=lambda: None, against="floor"):
        self.name = name
        self.run = run
        self.prepare = prepare
        self.against = against


def medians(cases, rounds):
    """Seconds, by name. A first round only warms the caches."""
    times = {case.name: [] for case in cases}
    order = random.Random(0)
    for _ in range(rounds + 1):
        for case in order.sample(cases, len(cases)):
            prepared = case.prepare()
            started = time.perf_counter()
            own = case.run(prepared)
            times[case.name].append(own if isinstance(own, float) else time.perf_counter() - started)
    return {name: statistics.median(samples[1:]) for name, samples in times.items()}


def execute(argv, env, stdin=os.devnull):
    """Run a program to its end with as little overhead as Python allows, and return what it printed."""
    reader, writer = os.pipe()
    streams = [(os.POSIX_SPAWN_OPEN, 0, str(stdin), os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, writer, 1)]
    pid = os.posix_spawn(argv[0], list(map(str, argv)), env, file_actions=streams)
    os.close(writer)
    with open(reader, "rb") as output:
        printed = output.read().decode()
    status = os.waitpid(pid, 0)[1]
    assert status == 0, f"{argv} failed: {printed}"
    return printed


def peak_megabytes(argv, env, stdin=os.devnull):
    # A child's peak starts at its parent's size, so it is started from a small one.
    code = (
        "import os, sys; pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ); "
        "_, status, usage = os.wait4(pid, 0); print(); print(usage.ru_maxrss); sys.exit(bool(status))"
    )
    with open(stdin) as source:
        printed = subprocess.check_output(
            [sys.executable, "-S", "-c", code, *map(str, argv)], env=env, stdin=source
        )
    return int(printed.split()[-1]) / (1024**2 if sys.platform == "darwin" else 1024)
