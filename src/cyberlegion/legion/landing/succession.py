"""Leaving no check running: not after it has given its verdict, and not after its lander was killed.

While a lander works, a file in the repository names its running check. It is there and not in the hub because
a successor may serve another hub. `Bench` and `Target` each outwait a predecessor's git by themselves.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cyberlegion.legion.landing.environment import BENCH_VARIABLE
from cyberlegion.legion.units import liveness
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux import ending, processes, repository
from cyberlegion.mux.landing.plain_git import checkout_of

_GRACE = 0.5


@contextmanager
def taking_over(repo: str, onto: str, bench: str) -> Iterator[Callable[[int], None]]:
    """The caller holds the bench. Gives the function that records the pid of a check."""
    path = os.path.join(checkout_of(repo).common_dir, f"cyberlegion-{lander_start.role(repo, onto)}")
    if os.path.exists(path):
        if shell := liveness.probe(repository.read_note(path).strip())[1]:
            ending.end(ending.family(shell.pid), _GRACE)
        end_strays(bench)
    with open(path, "wb", buffering=0) as file:

        def note_check(pid: int) -> None:
            # One write of a fixed size, so that no kill leaves half of it.
            os.pwrite(file.fileno(), (liveness.stamp_of(pid) or "").ljust(256).encode(), 0)

        try:
            yield note_check
        finally:
            with suppress(FileNotFoundError):
                os.unlink(path)


def end_strays(bench: str) -> None:
    """End all that checks have started in that bench, even a daemon that has left their session."""
    for grace in (_GRACE, 0):
        strays = []
        for process in processes.everyone():
            if (process.environ() or {}).get(BENCH_VARIABLE) == bench:
                strays.append(process)
            elif process.parent == 1 and process.is_masked_in(bench):
                strays += ending.family(process.pid)
        if not strays:
            return
        ending.end(strays, grace)
