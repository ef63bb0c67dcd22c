"""Is it alive? A process is known by a stamp: boot, pid namespace, pid and start time.

Only evidence makes a unit `exited`: another boot, or a process that is surely not there. Age is
not evidence, and nor is a probe that was denied or made from another namespace.
"""

from __future__ import annotations

import os

from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.mux import processes
from cyberlegion.mux.processes import Process

ALIVE, GONE, UNKNOWN = "alive", "gone", "unknown"


def stamp(process: Process | None) -> str:
    """Without a process, a stamp that only a reboot ends."""
    pid, started = (process.pid, process.started) if process else ("", "")
    return f"{processes.boot_id()}|{processes.namespace()}|{pid}|{started}"


def stamp_of(pid: int | None) -> str | None:
    """None if that process can't be seen."""
    try:
        process = processes.inspect(pid) if pid else None
    except PermissionError:
        return None
    return stamp(process) if process else None


def own_stamp() -> str | None:
    return stamp_of(os.getpid())


def is_same(one: str | None, other: str | None) -> bool:
    """Whether two stamps name one process. A stamp made in a sandbox of macOS has no boot."""
    if not (one and other):
        return False
    (boot, _, rest), (other_boot, _, other_rest) = one.partition("|"), other.partition("|")
    return rest == other_rest and (boot == other_boot or not (boot and other_boot))


def probe(stamped: str | None) -> tuple[str, Process | None]:
    """The verdict on a stamp, and its process if that is alive."""
    if not stamped:
        return UNKNOWN, None
    if is_of_earlier_boot(stamped):
        return GONE, None
    _, namespace, pid, started = stamped.split("|", 3)
    if not pid or namespace != processes.namespace():
        return UNKNOWN, None
    try:
        process = processes.inspect(int(pid))
    except PermissionError:
        return UNKNOWN, None
    if process is None or process.zombie or process.started != started:
        return GONE, None
    return ALIVE, process


def is_of_earlier_boot(stamped: str | None) -> bool:
    boot = (stamped or "").partition("|")[0]
    return bool(boot) and processes.boot_id() not in ("", boot)


def is_gone(stamped: str | None) -> bool:
    return probe(stamped)[0] == GONE


def is_hidden(stamped: str | None) -> bool:
    """Whether the stamp names a process that the caller is not allowed to see."""
    return pid_in(stamped) is not None and probe(stamped)[0] == UNKNOWN


def pid_in(stamped: str | None) -> int | None:
    pid = stamped.split("|")[2] if stamped else ""
    return int(pid) if pid else None


def status(unit: Unit) -> Status:
    """The recorded status, unless the unit has died since. Until its program runs, its launcher counts."""
    if unit.status.is_running and is_gone(unit.process or unit.shell or unit.pending_by):
        return Status.EXITED
    return unit.status


def has_ended(unit: Unit) -> bool:
    return status(unit).has_ended
