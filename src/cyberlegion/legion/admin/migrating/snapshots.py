"""A private copy of a hub at one instant, taken without writing a byte beside the original.

Even a read-only SQLite connection makes or changes `-wal` and `-shm`, so the files are copied instead:
the database, then its log. The pair is consistent if the log was not restarted meanwhile, because
every page that a checkpoint changed under the copy is then still in the log.

Closing a file drops all of a process's locks on it, so this process must not have that hub open.
"""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import BinaryIO

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.legion.hub.database import Hub

_PATIENCE = 60
_LOG_HEADER = 32
# (length, start) of two locks that SQLite's own readers take. The first keeps the last process out
# from deleting the log, and the second holds checkpoints off. Neither holds up a writer.
_SHARED_LOCK = (510, 0x40000002)
_READ_LOCK = (1, 123)


@contextmanager
def snapshot(root: str) -> Iterator[Hub]:
    """The copy, checked and upgraded to today's schema. It is empty if `root` has no database."""
    original = Hub(root).path
    with tempfile.TemporaryDirectory(prefix="cyberlegion-") as folder, closing(Hub(folder)) as copy:
        if os.path.lexists(original):
            _copy(original, copy.path)
            _check(copy, root)
        yield copy


def _check(copy: Hub, root: str) -> None:
    try:
        if copy.value("PRAGMA integrity_check(1)") == "ok":
            return
    except CodedError as error:
        if error.code == "hub-too-new":
            error.message = error.message.replace(copy.root, root)
        if error.code != "hub-corrupt":
            raise
    raise corrupt(root)


def corrupt(root: str) -> CodedError:
    return CodedError("hub-corrupt", f"{Hub(root).path} is damaged or is not a hub; use a backup of it")


def _copy(original: str, copy: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    real = os.path.realpath(original)
    if any(
        os.path.exists(path) and not os.path.isfile(path) for path in (real, real + "-wal", real + "-shm")
    ):
        raise corrupt(os.path.dirname(original))
    try:
        while not _try_copy(real, copy):
            if time.monotonic() > deadline:
                message = (
                    f"{original} never stood still for long enough to be read; stop its units and try again"
                )
                raise CodedError("hub-busy", message)
            time.sleep(0.01)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            message = f"no room for a working copy of {original}; free some space or set TMPDIR"
            raise CodedError("hub-unwritable", message) from None
        raise CodedError(
            "path-not-found", f"can't read {error.filename or original}: {reason(error)}"
        ) from None


def _try_copy(original: str, copy: str) -> bool:
    with ExitStack() as stack:
        database = stack.enter_context(open(original, "rb"))
        if not _lock(database, *_SHARED_LOCK):
            return False
        with suppress(FileNotFoundError, PermissionError):
            if not _lock(stack.enter_context(open(original + "-shm", "rb")), *_READ_LOCK):
                return False
        before = _generation(original)
        with open(copy, "wb") as file:
            shutil.copyfileobj(database, file)
        with (
            open(copy + "-wal", "wb") as file,
            suppress(FileNotFoundError),
            open(original + "-wal", "rb") as log,
        ):
            shutil.copyfileobj(log, file)
        return _generation(original) == before


def _lock(file: BinaryIO, length: int, start: int) -> bool:
    """False if it is held. A file system without locks can't have a hub in use on it."""
    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, length, start)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)
    return True


def _generation(original: str) -> bytes | int:
    """The log's header, which each restart changes; without a log, the database's time of change."""
    with suppress(FileNotFoundError), open(original + "-wal", "rb") as log:
        if header := log.read(_LOG_HEADER):
            return header
    return os.stat(original).st_mtime_ns
