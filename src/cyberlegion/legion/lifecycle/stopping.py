"""Ending a unit's processes and pane, and nothing else.

What a unit started is ended with it. A daemon that has left its session may serve others by now
(a tmux server, a build cache), so it is named and left alone.
"""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.mux import ending, processes
from cyberlegion.mux.backends import backend_of
from cyberlegion.mux.processes import Process

_GRACE = 1.5


def check_reachable(unit: Unit) -> None:
    has_processes = unit.spawned or (not unit.shared_process and liveness.probe(unit.process)[1])
    is_hidden = not unit.status.has_ended and liveness.is_hidden(unit.process)
    if is_hidden or (has_processes and processes.is_sandboxed()):
        message = (
            f"the process of {quoted(unit.handle)} is out of reach from here; run this outside the sandbox"
        )
        raise CodedError("sandbox-denied", message, ["cyberlegion unit who"])


def check_known(unit: Unit) -> None:
    """Just after a restore, the unit's program may be one that the hub has not heard of yet."""
    for process in processes.everyone() if unit.spawned else []:
        is_known = liveness.is_same(liveness.stamp(process), unit.shell)
        if not is_known and watcher_start.is_in_pane_of(process, unit):
            message = f"{quoted(unit.handle)} runs in a pane that the hub has not heard of yet; try again"
            raise CodedError("unit-running", message, ["cyberlegion unit who"])


def check_not_resumed(unit: Unit) -> None:
    """After a restart, a multiplexer may bring the agent back by itself, without our hooks or a watcher."""
    ref = unit.pane_ref
    if not (ref and unit.session) or liveness.status(unit) is not Status.EXITED:
        return
    try:
        resumed = backend_of(ref).resumed_in(ref, unit.session)
    except CodedError as error:
        if error.code in ("no-mux", "sandbox-denied"):
            return
        raise
    if resumed:
        pane, closing = resumed
        message = f"{ref.mux} has resumed {quoted(unit.handle)} by itself in pane {pane}; close that first"
        raise CodedError("unit-running", message, [closing])


def includes_caller(found: list[Process]) -> bool:
    return any(process.pid == os.getpid() for process in found)


def stop(unit: Unit, found: list[Process] | None = None) -> list[str]:
    """Returns a description of each process that is still there. `found` is its `members`, if just seen."""
    found = members(unit) if found is None else found
    # The second pass catches whatever was started while the first was under way.
    survivors = (ending.end(found, _GRACE) or ending.end(members(unit), 0)) if found else []
    if unit.spawned and (ref := unit.pane_ref):
        try:
            backend_of(ref).close(ref)
        except CodedError as error:
            if error.code not in ("pane-not-found", "no-mux"):
                raise
    shared = liveness.probe(unit.process)[1] if unit.shared_process else None
    left = {process.pid: process for process in (*survivors, *_left_by(unit), *filter(None, [shared]))}
    return [f"{process.name} (pid {pid})" for pid, process in left.items() if pid != os.getpid()]


def stop_program(unit: Unit) -> None:
    """All but the pane's watcher, which is left to record the exit."""
    for grace in (_GRACE, 0):
        ending.end([each for each in members(unit) if each.pid != liveness.pid_in(unit.shell)], grace)


def members(unit: Unit) -> list[Process]:
    if unit.spawned:
        stamps = [unit.shell, unit.process, unit.setup_process]
    else:
        stamps = [] if unit.shared_process else [unit.process]
    roots = [process for stamp in stamps if (process := liveness.probe(stamp)[1])]
    # Orphans stay in the session of a watcher or set-up that has ended. Its pid may have been reused since,
    # so there must be a second sign that they are the unit's.
    sessions = _sessions(unit)
    roots += [process for process in _left_by(unit) if process.session in sessions]
    return list({process.pid: process for root in roots for process in ending.family(root.pid)}.values())


def _sessions(unit: Unit) -> list[int | None]:
    stamps = (unit.shell, unit.setup_process)
    return [liveness.pid_in(stamp) for stamp in stamps if not liveness.is_of_earlier_boot(stamp)]


def _left_by(unit: Unit) -> list[Process]:
    """The processes that inherited a spawned unit's identity.

    macOS's own programs don't show it. One counts if it is an orphan in the unit's folder, and either the
    folder or its session is the unit's alone.
    """
    if not unit.spawned:
        return []
    found = [process for process in processes.everyone() if not process.zombie]
    leaderless = set(_sessions(unit)) - {process.pid for process in found}

    def is_its(process: Process) -> bool:
        if (process.environ() or {}).get(ID_VARIABLE) == unit.id:
            return True
        is_suspect = process.parent == 1 and (bool(unit.worktree) or process.session in leaderless)
        return is_suspect and process.is_masked_in(unit.cwd)

    return list(filter(is_its, found))
