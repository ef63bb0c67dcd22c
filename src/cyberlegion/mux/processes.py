"""Facts about processes: from /proc on Linux, and from `darwin` on macOS.

A pid alone may name a stranger, so a process is known by its pid and `started` together. "Gone" is
said only on evidence: a probe that was denied raises `PermissionError`.

This is on the path of every send, so on Linux it imports nothing that a send has not loaded already.
"""

from __future__ import annotations

import os
import sys
from functools import cache

from cyberlegion.contract.errors import CodedError

_HAS_PROC = sys.platform == "linux"
if not _HAS_PROC:
    from cyberlegion.mux import darwin

_LARGEST_PID = 2**31 - 1
# What Linux keeps of a name. macOS keeps a byte more.
_LONGEST_NAME = 15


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
            if _HAS_PROC:
                return _strings(f"/proc/{self.pid}/cmdline")
            return darwin.arguments_and_environment(self.pid)[0]
        except OSError:
            return []

    def environ(self) -> dict[str, str] | None:
        """The environment it was started with. None if that can't be read, as with macOS's own programs."""
        try:
            if _HAS_PROC:
                variables = _strings(f"/proc/{self.pid}/environ")
            elif not (variables := darwin.arguments_and_environment(self.pid)[1]):
                return None
        except OSError:
            return None
        entries = [variable.partition("=") for variable in variables]
        return {name: value for name, equals, value in entries if equals}

    def cwd(self) -> str | None:
        """Its working folder. None if that can't be read."""
        try:
            return os.readlink(f"/proc/{self.pid}/cwd") if _HAS_PROC else _psutil_cwd(self.pid)
        except OSError:
            return None

    def is_masked_in(self, folder: str | None) -> bool:
        """Whether it works in that folder and hides its environment, which would have said whose it is."""
        if not folder or self.environ() is not None:
            return False
        return f"{self.cwd()}/".startswith(f"{os.path.realpath(folder)}/")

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
    """Every process that can be seen. A sandbox of macOS shows too little to conclude anything from."""
    if not _HAS_PROC:
        if is_sandboxed():
            raise hidden()
        try:
            return _from_entries(darwin.every_entry())
        except PermissionError:
            raise hidden() from None
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            found.append(_describe(int(name)))
        except OSError:
            continue
    return found


def visible_around(leader: int) -> list[Process]:
    """`everyone`, or where that is denied, that process and the group that it leads."""
    try:
        return everyone()
    except CodedError:
        try:
            entries = darwin.entries_of_group(leader)
            if all(entry.pid != leader for entry in entries):
                entries.append(darwin.entry(leader))
        except ProcessLookupError:
            pass
        except OSError:
            raise hidden() from None
        return _from_entries(entries)


def is_sandboxed() -> bool:
    """Whether a sandbox of macOS keeps us from examining and signalling the processes outside it."""
    # Codex's and Claude Code's both deny the boot id, which anyone else may read.
    return not _HAS_PROC and not boot_id()


def hidden() -> CodedError:
    return CodedError("sandbox-denied", "a sandbox hides the other processes; run this outside the sandbox")


@cache
def boot_id() -> str:
    """A value that changes when the machine restarts, and only then. Empty if it can't be read."""
    if not _HAS_PROC:
        return darwin.boot_session()
    try:
        return _read("/proc/sys/kernel/random/boot_id").decode().strip()
    except OSError:
        return ""


@cache
def namespace() -> str:
    """The caller's pid namespace, outside which its pids mean nothing. Empty where there are none."""
    try:
        return os.readlink("/proc/self/ns/pid") if _HAS_PROC else ""
    except OSError:
        return ""


def file_locks() -> str:
    """The system's table of locks, in the form of Linux. macOS has none."""
    return _read("/proc/locks").decode() if _HAS_PROC else ""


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
            group = darwin.entry(pid).foreground_group
    except (OSError, ValueError, IndexError):
        return None
    return group if group > 0 else None


def has_hung_up(terminal: int) -> bool:
    """Whether the other end of that descriptor's terminal has closed. On macOS `isatty` does not show it."""
    try:
        os.write(terminal, b"")
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return False


def exit_descriptor(pid: int) -> int | None:
    """A descriptor that becomes readable when the process ends, where the system has such."""
    if sys.platform == "linux" and _HAS_PROC:
        try:
            return os.pidfd_open(pid)
        except (OSError, AttributeError):
            pass
    return None


def _describe(pid: int) -> Process:
    if not _HAS_PROC:
        return _from_entry(darwin.entry(pid))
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


def _from_entry(entry: darwin.Entry) -> Process:
    try:
        session = os.getsid(entry.pid)
    except OSError:
        # One that is on its way out has no session any more.
        session = 0
    name = entry.name[:_LONGEST_NAME].decode(errors="replace")
    return Process(entry.pid, entry.parent, session, name, entry.started, entry.zombie)


def _from_entries(entries: list[darwin.Entry]) -> list[Process]:
    return [_from_entry(entry) for entry in entries if entry.pid > 0]


def _psutil_cwd(pid: int) -> str | None:
    import psutil

    try:
        return psutil.Process(pid).cwd() or None
    except psutil.Error:
        return None
