"""Starting one of the hub's own processes so that it is no part of whoever started it.

Its stdin is a bell, so that it counts as running from the first instant, and callers don't each start one.
This is on the path of a send to a standing unit.
"""

from __future__ import annotations

import os
import sys

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.mux import processes

# The shell makes it an orphan at once, and would give it no stdin unless told to.
_DETACH = 'exec 3<&0; cd / && exec "$@" <&3 3<&- &'
_WITHHELD = (ID_VARIABLE, "TMUX_PANE", "HERDR_PANE_ID", "CYBERLEGION_BENCH")
_MOST_DESCRIPTORS = 4096


def is_sandboxed(hub: Hub) -> bool:
    return bool(hub.sandboxed or os.environ.get("SANDBOX_RUNTIME")) or processes.is_sandboxed()


def start(first_bell: bells.Listener, module: str, *arguments: str) -> None:
    bell = first_bell.fileno()
    argv = ["sh", "-c", _DETACH, "sh", sys.executable, "-P", "-m", module, *arguments]
    env = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    # A starter with a bare PATH must not hide git from it, and so every setting.
    env["PATH"] = os.pathsep.join(filter(None, [env.get("PATH"), os.defpath]))
    # With no stream of ours, since a harness waits for those to close.
    streams = [
        (os.POSIX_SPAWN_DUP2, bell, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    try:
        try:
            shell = os.posix_spawn("/bin/sh", argv, env, file_actions=streams, setsid=True)
        except NotImplementedError:
            # In conda's builds of Python. The process then leaves our session by itself.
            shell = os.posix_spawn("/bin/sh", argv, env, file_actions=streams, setpgroup=0)
    finally:
        os.close(bell)
    os.waitpid(shell, 0)


def arrive() -> None:
    """What the started process does first."""
    import signal

    try:
        os.setsid()
    except PermissionError:
        pass
    os.closerange(3, _MOST_DESCRIPTORS)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def drop_first_bell() -> None:
    """Once the started process has a bell of its own."""
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
