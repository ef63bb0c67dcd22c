"""Ending a program together with everything it started.

A signal goes only to a process just seen to have the expected start time, so a reused pid is safe.
It goes to one pid, never to a group, and never to the caller.
"""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable

from cyberlegion.mux.processes import Process, inspect, visible_around

_POLL_SECONDS = 0.01


def family(pid: int) -> list[Process]:
    """That process, the members of the session it leads or led, and all their descendants."""
    if pid <= 1:
        # Every process descends from init, and those of the kernel are in session 0.
        return []
    members = []
    children: dict[int, list[Process]] = {}
    for process in visible_around(pid):
        if pid in (process.pid, process.session):
            members.append(process)
        else:
            children.setdefault(process.parent, []).append(process)
    for member in members:
        members.extend(children.pop(member.pid, ()))
    return members


def end(processes: Iterable[Process], grace: float = 2.0) -> list[Process]:
    """Send HUP, TERM and KILL in turn, allowing `grace` seconds after each. Returns the survivors.

    A process that can't be inspected gets no signal and counts as a survivor.
    """
    left = [process for process in processes if process.pid != os.getpid()]
    for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGKILL):
        for process in left:
            _signal(process, number)
        # KILL can't be refused, but the kernel needs a moment to carry it out.
        left = _outlasting(left, max(grace, 2.0) if number == signal.SIGKILL else grace)
    return left


def _signal(process: Process, number: int) -> None:
    try:
        if _running(process):
            os.kill(process.pid, number)
            # A stopped process handles no signal until it runs again.
            os.kill(process.pid, signal.SIGCONT)
    except (ProcessLookupError, PermissionError):
        pass


def _outlasting(processes: list[Process], seconds: float) -> list[Process]:
    deadline = time.monotonic() + seconds
    while True:
        processes = [process for process in processes if not _gone(process)]
        if not processes or time.monotonic() >= deadline:
            return processes
        time.sleep(_POLL_SECONDS)


def _gone(process: Process) -> bool:
    try:
        return not _running(process)
    except PermissionError:
        return False


def _running(process: Process) -> bool:
    now = inspect(process.pid)
    return now is not None and now.started == process.started and not now.zombie
