"""Running a unit's set-up in its pane, before its program."""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import termios
from collections.abc import Mapping
from contextlib import suppress

from cyberlegion.contract.times import duration
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.lifecycle.launch_files import Setup
from cyberlegion.legion.units import changes, liveness
from cyberlegion.legion.units.record import Unit

# A set-up is long, and the package may be upgraded meanwhile.
from cyberlegion.legion.watcher import rounds  # noqa: F401
from cyberlegion.legion.watcher.faults import guard
from cyberlegion.mux import shell_command
from cyberlegion.mux.worktrees import Worktree, preparing

_CLEAR_SCREEN = b"\x1b[0m\x1b[H\x1b[2J"


def run(hub: Hub, unit: Unit, setup: Setup, env: Mapping[str, str], signals: int) -> bool:
    """Whether the program may start. If not, the unit's exit has been recorded."""
    assert unit.worktree
    worktree = Worktree.from_dict(json.loads(unit.worktree))
    _show(f"cyberlegion: set-up: {setup.command}\n".encode())
    # If either half of the record fails, what the set-up wrote counts as work, which loses nothing.
    guard(hub, lambda: preparing.begin(worktree))
    outcome = shell_command.run(
        setup.command,
        worktree.path,
        env,
        setup.timeout,
        on_start=lambda pid: guard(hub, lambda: changes.set_setup_process(hub, unit, liveness.stamp_of(pid))),
        on_output=_show,
        is_cancelled=lambda: _was_signalled(signals),
    )
    guard(hub, lambda: preparing.finish(worktree))
    if outcome.status != 0 or _was_signalled(signals):
        states.exit_(hub, unit, None, outcome.status or None, _last_output(outcome, setup))
        return False
    guard(hub, lambda: states.finish_setup(hub, unit))
    # Neither may be taken for the program's: keys pressed meanwhile, or output that looks like a dialog.
    with suppress(termios.error):
        termios.tcflush(0, termios.TCIFLUSH)
    _show(_CLEAR_SCREEN)
    return True


def _last_output(outcome: shell_command.Outcome, setup: Setup) -> str:
    if outcome.timed_out:
        return (
            f"{outcome.tail}\ncyberlegion: ended after {duration(setup.timeout)} (cyberlegion.checkTimeout)"
        )
    return outcome.tail if outcome.status else f"{outcome.tail}\ncyberlegion: interrupted"


def _was_signalled(signals: int) -> bool:
    """By Ctrl-C in the pane, the pane's end, or a close."""
    is_ready = select.select([signals], [], [], 0)[0]
    return bool(is_ready and set(os.read(signals, 4096)) - {signal.SIGCHLD})


def _show(output: bytes) -> None:
    # The pane may be gone.
    with suppress(OSError):
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
