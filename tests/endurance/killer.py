"""Sends `kill -9` to a real command at a random point of its work.

The clock starts when the command opens the hub, so no kill is spent on the interpreter's start-up. The
delay is drawn from the time that whole runs took from there. A run that ends first is not counted.
"""

import collections
import contextlib
import json
import os
import random
import select
import signal
import statistics
import subprocess
import time

import psutil

from cyberlegion.legion.hub.database import FILE_NAME
from tests.endurance.size import FULL, SEED, report
from tests.support.waiting import until

# The machine's load drifts, so every so often a run is left whole and timed.
_TIME_EVERY = 12


class Killer:
    """A `skew` above 1 favours early points, for a command whose last change comes long before its exit.

    `at_output` is the share of kills sent the moment it prints. The gap from there to an ack is too
    short for a random delay to find.
    """

    def __init__(self, name, kills, skew=1, at_output=0):
        self._at_output = at_output
        self._skew = skew
        self._name = name
        self._kills = kills
        self._chance = random.Random(f"{SEED} {name}")
        self._spans = collections.deque(maxlen=3)
        self._runs = 0
        self._killed = False
        self._landed = collections.Counter()

    @property
    def wants_more(self):
        return self._landed.total() < self._kills

    def run(self, cli, *args):
        """The payload that the command printed before it died, if any."""
        timed = self._runs % _TIME_EVERY == 0
        self._runs += 1
        share, with_children = self._chance.random() ** self._skew, self._chance.random() < 0.5
        at_output = self._at_output and self._chance.random() < self._at_output
        with cli.start(*args, stderr=subprocess.STDOUT, start_new_session=True) as process:
            while process.poll() is None and not _has_hub_open(process):
                time.sleep(0.0002)
            began = time.monotonic()
            if not timed and process.returncode is None:
                if at_output:
                    select.select([process.stdout], [], [])
                else:
                    time.sleep(share * statistics.median(self._spans))
                (os.killpg if with_children else os.kill)(process.pid, signal.SIGKILL)
            printed, status = process.stdout.read(), process.wait()
        if timed:
            self._spans.append(time.monotonic() - began)
        assert status in (0, -signal.SIGKILL), printed
        assert printed or status
        self._killed = status != 0
        payload = json.loads(printed) if printed else None
        assert "error" not in (payload or {})
        return payload

    def left(self, outcome):
        """Say in what state the last run left things."""
        if self._killed:
            self._landed[outcome] += 1

    def finish(self, *expected):
        """At full size, the kills must have landed in every one of these states."""
        work = f"{statistics.median(self._spans) * 1000:.0f} ms"
        landed = dict(sorted(self._landed.items()))
        report(self._name, kills=self._landed.total(), runs=self._runs, work=work, **landed)
        if FULL:
            assert set(expected) <= set(landed)


def _has_hub_open(process):
    try:
        return any(file.path.endswith(FILE_NAME) for file in psutil.Process(process.pid).open_files())
    except psutil.Error:
        return False


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill(victim, with_children):
    """Whether it was alive. It is stopped first, so that it neither sees a child die nor starts one."""
    try:
        victim.suspend()
        was_alive = is_alive(victim)
        children = victim.children(recursive=True) if with_children else []
    except psutil.NoSuchProcess:
        return False
    for process in [*children, victim]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    until(lambda: not is_alive(victim), "it to die")
    return was_alive
