"""Keeping the machine awake for as long as a run lasts."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from cyberlegion.mux.programs import which

# Each holds off sleep while its command runs. `cat` ends when its input does, however the runner dies.
_KEEPERS = {
    "caffeinate": ["-i", "cat"],
    "systemd-inhibit": ["--what=idle:sleep", "--who=cyberlegion", "--why=A plan is running", "cat"],
}
_ENDS_WITHIN = 1.0


@contextmanager
def kept_awake(env: Mapping[str, str]) -> Iterator[None]:
    """A keeper that is missing or fails changes nothing else."""
    keeper = _start(env)
    try:
        yield
    finally:
        if keeper:
            try:
                keeper.communicate(timeout=_ENDS_WITHIN)
            except subprocess.TimeoutExpired:
                keeper.kill()
                keeper.wait()


def _start(env: Mapping[str, str]) -> subprocess.Popen[bytes] | None:
    for name, words in _KEEPERS.items():
        if program := which(name, env.get("PATH", os.defpath)):
            with suppress(OSError):
                # In a session of its own it can't ask for a password, and outlives the terminal as we do.
                return subprocess.Popen(
                    [program, *words],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=env,
                    cwd="/",
                    start_new_session=True,
                )
    return None
