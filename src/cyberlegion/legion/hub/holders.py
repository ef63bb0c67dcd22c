"""Which process holds a hub's write lock. Linux lists its locks; other systems don't tell.

The hub's files are never opened here: closing one would drop this process's own locks on it.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass

import psutil

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux import processes

_WRITE_LOCK = re.compile(r"^\d+: POSIX +\w+ +WRITE +(\d+) \w+:\w+:(\d+) (\d+) (\d+)$", re.MULTILINE)
# The byte that SQLite locks to write, and the one that keeps everyone out while the last process leaves.
_BYTES = {"-shm": 120, "": 0x40000000}


@dataclass(frozen=True)
class Holder:
    pid: int
    program: str
    state: str

    @property
    def is_suspended(self) -> bool:
        return self.state in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)

    def __str__(self) -> str:
        return f"process {self.pid} ({quoted(self.program)}, {self.state})"


def find(database: str) -> Holder | None:
    for suffix, byte in _BYTES.items():
        with suppress(OSError, psutil.Error):
            path = os.path.realpath(database) + suffix
            file = os.stat(path).st_ino
            for lock in _WRITE_LOCK.findall(processes.file_locks()):
                pid, inode, first, last = map(int, lock)
                if inode == file and first <= byte <= last:
                    process = psutil.Process(pid)
                    # Another disk may have a file of the same number.
                    if any(each.path == path for each in process.open_files()):
                        return Holder(pid, process.name(), process.status())
    return None


def busy(database: str, holder: Holder | None) -> CodedError:
    held = f"holds the hub at {os.path.dirname(database)}"
    if holder is None:
        message = f"another process {held}; find it with lsof or fuser on hub.db, and resume or end it"
        return CodedError("hub-busy", message, ["cyberlegion mux doctor"])
    first = f"resume it with `kill -CONT {holder.pid}`" if holder.is_suspended else "let it finish"
    message = f"{holder} {held}; {first}, or end it, which undoes only its unfinished write"
    return CodedError("hub-busy", message, ["cyberlegion mux doctor"], details={"holder": asdict(holder)})


def require_not_suspended(database: str) -> None:
    """Raise at once what a write would be refused with after its wait."""
    if (holder := find(database)) and holder.is_suspended:
        raise busy(database, holder)
