"""Where `cyberlegion` and `cyber-mux` start and end.

A command lives for a few hundredths of a second, of which collecting garbage and taking the
interpreter apart would be a tenth. Each command closes what it opened, so neither is needed.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would bring `enum` to every send.
import gc
import os
import sys


def legion() -> None:
    _run("cyberlegion")


def mux() -> None:
    _run("cyber-mux")


def _run(program: str) -> None:
    # Rare rather than off, since a stream or a server may run for weeks.
    gc.set_threshold(50_000)
    # A parent that ignores this passes that on, and the exit status of git and tmux would be thrown away.
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    try:
        from cyberlegion.commands import PROGRAMS
        from cyberlegion.frontends.cli import main

        status = main(PROGRAMS[program], sys.argv[1:])
    except KeyboardInterrupt:
        status = 1  # Too early, or too late, to be put in words.
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except (OSError, ValueError):
        pass
    os._exit(status)
