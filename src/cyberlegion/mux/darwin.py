"""What macOS's kernel says about processes, asked through `sysctl`. Only `processes` uses it.

psutil would not do. It shifts a process's start time when the clock is corrected, whereas the kernel's own
record never changes; it has no boot id or foreground group; and its import would double the cost of a send.

The numbers are those of <sys/sysctl.h> and <sys/proc.h>, the same on Intel and Apple silicon.
"""

from __future__ import annotations

import ctypes
import errno
import os
import struct

_CTL_KERN, _KERN_PROC, _KERN_PROCARGS2 = 1, 14, 49
_KERN_PROC_ALL, _KERN_PROC_PID, _KERN_PROC_PGRP = 0, 1, 2
_SZOMB = 5
# Of `struct kinfo_proc`, 648 bytes: p_starttime at 0, p_stat at 36, p_pid at 40, p_comm at 243,
# e_ppid at 560 and e_tpgid at 576.
_KINFO_PROC = struct.Struct("=qi24xB3xi199x17s300xi12xi68x")
# An answer may grow between asking for its size and asking for it.
_SPARE = 64 * _KINFO_PROC.size

_libc = ctypes.CDLL(None, use_errno=True)


class Entry:
    """One row of the kernel's table of processes."""

    # Not a dataclass: that import would add over 5% to a send.
    __slots__ = ("pid", "parent", "name", "started", "zombie", "foreground_group")

    def __init__(self, row: bytes) -> None:
        seconds, microseconds, state, pid, name, parent, foreground_group = _KINFO_PROC.unpack(row)
        self.pid: int = pid
        self.parent: int = parent
        self.name: bytes = name.partition(b"\0")[0]
        # Digit for digit what 0.1.0 made of psutil's value, so that its stamps still match.
        self.started = f"{seconds + microseconds / 1e6:.3f}"
        self.zombie: bool = state == _SZOMB
        self.foreground_group: int = foreground_group


def entry(pid: int) -> Entry:
    for found in _entries(_KERN_PROC_PID, pid):
        return found
    raise ProcessLookupError(pid)


def every_entry() -> list[Entry]:
    return _entries(_KERN_PROC_ALL, 0)


def entries_of_group(group: int) -> list[Entry]:
    return _entries(_KERN_PROC_PGRP, group)


def arguments_and_environment(pid: int) -> tuple[list[str], list[str]]:
    """The environment of a restricted program, such as /bin/sh, is left out with no error."""
    # The count of arguments, the program's path, padding, the arguments, the environment, and after
    # an empty string some notes for the loader.
    data = _sysctl(_CTL_KERN, _KERN_PROCARGS2, pid)
    count = int.from_bytes(data[:4], "little")
    strings = os.fsdecode(data[4:].partition(b"\0")[2].lstrip(b"\0")).split("\0")
    # A program that sets its title, as Node does, blanks its arguments, which leaves empty strings here.
    environment = "\0".join(strings[count:]).lstrip("\0").partition("\0\0")[0]
    return strings[:count], [variable for variable in environment.split("\0") if variable]


def boot_session() -> str:
    """Empty in a sandbox. The boot time would be no substitute, since it moves when the clock is set."""
    value = ctypes.create_string_buffer(64)
    size = ctypes.c_size_t(len(value))
    if _libc.sysctlbyname(b"kern.bootsessionuuid", value, ctypes.byref(size), None, ctypes.c_size_t(0)):
        return ""
    return value.value.decode()


def _entries(selector: int, number: int) -> list[Entry]:
    data, size = _sysctl(_CTL_KERN, _KERN_PROC, selector, number), _KINFO_PROC.size
    return [Entry(data[start : start + size]) for start in range(0, len(data), size)]


def _sysctl(*numbers: int) -> bytes:
    name = (ctypes.c_int * len(numbers))(*numbers)
    size, nothing = ctypes.c_size_t(0), ctypes.c_size_t(0)
    while not _libc.sysctl(name, len(name), None, ctypes.byref(size), None, nothing):
        size.value += _SPARE
        value = ctypes.create_string_buffer(size.value)
        if not _libc.sysctl(name, len(name), value, ctypes.byref(size), None, nothing):
            return value.raw[: size.value]
        if ctypes.get_errno() != errno.ENOMEM:
            break
    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
