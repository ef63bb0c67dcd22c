"""Facts about processes: from /proc on Linux, from psutil elsewhere.

A pid alone may name a stranger, so a process is known by its pid and `started` together. "Gone" is
said only on evidence: a probe that was denied raises `PermissionError`.

This is on the path of every send, so it imports nothing that `json` has not loaded already.
"""

from __future__ import annotations

import os
import sys
from functools import cache

_HAS_PROC = sys.platform == "linux"
_LARGEST_PID = 2**31 - 1


class Process:
    """A process as it was just seen. `started` is opaque, and stays the same when the clock is set."""

    # Not a dataclass: that import would add over 5% to a send.
    __slots__ = ("pid", "parent", "session", "name", "started", "zombie")

    def __init__(
        self, pid: int, parent: int, session: int, name: str, started: str, zombie: bool = False
    ) -> None:
        self.pid = pid
        self.parent = parent
        self.session = session
        self.name = name
        self.started = started
        self.zombie = zombie

    def argv(self) -> list[str]:
        """Its arguments. Empty if it has ended or they are hidden."""
        try:
            return _strings(f"/proc/{self.pid}/cmdline") if _HAS_PROC else _psutil_argv(self.pid)
        except OSError:
            return []

    def environ(self) -> dict[str, str] | None:
        """The environment it was started with. None if that can't be read."""
        try:
            if not _HAS_PROC:
                return _psutil_environ(self.pid)
            entries = [entry.partition("=") for entry in _strings(f"/proc/{self.pid}/environ")]
        except OSError:
            return None
        return {name: value for name, equals, value in entries if equals}

    def cwd(self) -> str | None:
        """Its working folder. None if that can't be read."""
        try:
            return os.readlink(f"/proc/{self.pid}/cwd") if _HAS_PROC else _psutil_cwd(self.pid)
        except OSError:
            return None

    def __repr__(self) -> str:
        return f"Process({self.pid}, {self.name!r})"


def inspect(pid: int) -> Process | None:
    """The process with that pid, or None if there surely is none. `PermissionError` if it is hidden."""
    if not 0 < pid <= _LARGEST_PID:
        return None
    try:
        return _describe(pid)
    except (FileNotFoundError, ProcessLookupError):
        pass
    # A /proc mounted with hidepid leaves other people's processes out. Signal 0 still finds them.
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return None
    raise PermissionError(f"process {pid} exists but can't be inspected")


def ancestors() -> list[Process]:
    """The caller's parent, its parent and so on, as far as they can be seen."""
    found: dict[int, Process] = {}
    pid = os.getppid()
    while pid > 0 and pid not in found:
        try:
            found[pid] = _describe(pid)
        except OSError:
            break
        pid = found[pid].parent
    return list(found.values())


def everyone() -> list[Process]:
    """Every process that can be seen."""
    if _HAS_PROC:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    else:
        import psutil

        pids = [pid for pid in psutil.pids() if pid > 0]
    found = []
    for pid in pids:
        try:
            found.append(_describe(pid))
        except OSError:
            continue
    return found


@cache
def boot_id() -> str:
    """A value that changes when the machine restarts, and only then. Empty if it can't be read."""
    if not _HAS_PROC:
        return _boot_session()
    try:
        return _read("/proc/sys/kernel/random/boot_id").decode().strip()
    except OSError:
        return ""


@cache
def namespace() -> str:
    """The caller's pid namespace, outside which its pids mean nothing. Empty where there are none."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""


def group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


def foreground_group(pid: int) -> int | None:
    """The process group that gets the keys typed at that process's terminal."""
    try:
        if _HAS_PROC:
            group = int(_read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[5])
        else:
            from cyberlegion.mux import programs

            group = int(programs.run(["/bin/ps", "-o", "tpgid=", "-p", str(pid)]).stdout)
    except (OSError, ValueError, IndexError):
        return None
    return group if group > 0 else None


def exit_descriptor(pid: int) -> int | None:
    """A descriptor that becomes readable when the process ends, where the system has such."""
    try:
        return os.pidfd_open(pid) if sys.platform == "linux" else None
    except (OSError, AttributeError):
        return None


def _describe(pid: int) -> Process:
    if not _HAS_PROC:
        return _psutil_process(pid)
    # The name is in brackets and may hold brackets itself.
    head, _, tail = _read(f"/proc/{pid}/stat").rpartition(b")")
    fields = tail.split()
    if not fields:
        raise ProcessLookupError(pid)
    state, parent, session, threads, ticks_since_boot = (fields[index] for index in (0, 1, 3, 17, 19))
    return Process(
        pid,
        int(parent),
        int(session),
        head.partition(b"(")[2].decode(errors="replace"),
        ticks_since_boot.decode(),
        # A process whose first thread has ended is shown as a zombie while its other threads work on.
        state in (b"Z", b"X") and int(threads) <= 1,
    )


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _strings(path: str) -> list[str]:
    data = _read(path)
    return os.fsdecode(data).removesuffix("\0").split("\0") if data else []


def _psutil_process(pid: int) -> Process:
    import psutil

    try:
        process = psutil.Process(pid)
        with process.oneshot():
            zombie = process.status() == psutil.STATUS_ZOMBIE
            session = 0 if zombie else os.getsid(pid)
            started = f"{process.create_time():.3f}"
            return Process(pid, process.ppid(), session, process.name(), started, zombie)
    except psutil.ZombieProcess:
        return Process(pid, 0, 0, "", "", zombie=True)
    except psutil.NoSuchProcess:
        raise ProcessLookupError(pid) from None
    except psutil.AccessDenied:
        raise PermissionError(f"process {pid} can't be inspected") from None


def _psutil_argv(pid: int) -> list[str]:
    import psutil

    try:
        return psutil.Process(pid).cmdline()
    except psutil.Error:
        return []


def _psutil_cwd(pid: int) -> str | None:
    import psutil

    try:
        return psutil.Process(pid).cwd()
    except psutil.Error:
        return None


def _psutil_environ(pid: int) -> dict[str, str] | None:
    import psutil

    try:
        return psutil.Process(pid).environ()
    except psutil.Error:
        return None


def _boot_session() -> str:
    # psutil offers only the boot time, which moves when the clock is set.
    import ctypes

    value = ctypes.create_string_buffer(64)
    size = ctypes.c_size_t(len(value))
    sysctl = getattr(ctypes.CDLL(None), "sysctlbyname", None)
    if sysctl is None or sysctl(b"kern.bootsessionuuid", value, ctypes.byref(size), None, ctypes.c_size_t(0)):
        return ""
    return value.value.decode()
