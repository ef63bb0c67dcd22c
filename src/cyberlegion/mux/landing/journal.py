"""The record of a move in progress, and the locks that it takes, kept so that a successor can tell its own.

A lock of git's is removed only on proof that it is ours: by its contents, or by its inode and time.
"""

from __future__ import annotations

import errno
import fcntl
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from enum import StrEnum

from cyberlegion.contract import rewriting
from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.landing.checkouts import Place
from cyberlegion.mux.repository import read_note

LOCK_PATIENCE_SECONDS = 5.0
_TURN_PATIENCE_SECONDS = 10 * 60
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EXDEV)


class Step(StrEnum):
    LOCKING = "locking"  # nothing of the person's has changed
    WRITING = "writing"  # a file of the move may be old, missing, cut short or new
    WRITTEN = "written"  # all are new; the index and the ref may be either


@dataclass
class Move:
    """`present` has, for each checkout that we began to write in, the paths of the move that it had."""

    old: str
    new: str
    places: list[Place]
    step: Step = Step.LOCKING
    present: dict[str, list[str]] = field(default_factory=dict)
    ref_locks: dict[str, list[int] | None] = field(default_factory=dict)


class Journal:
    """One branch's folder in the repository. All but `pending` need the `turn`."""

    def __init__(self, common_dir: str, branch: str) -> None:
        self._folder = os.path.join(common_dir, "cyber-mux-moves", _digest(branch))
        self._record = os.path.join(self._folder, "move.json")
        self._signature = f"cyber-mux is moving {branch}"

    @contextmanager
    def turn(self) -> Iterator[int]:
        """Wait out any other mover, and each git of a dead one. Gives the descriptor that ours must hold."""
        os.makedirs(self._folder, exist_ok=True)
        with open(os.path.join(self._folder, "turn"), "ab") as file:
            if not _soon(lambda: fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB), _TURN_PATIENCE_SECONDS):
                message = (
                    f"an earlier move of the branch still runs; end the process that has {file.name} open"
                )
                raise CodedError("git-failed", message)
            try:
                yield file.fileno()
            finally:
                # Closing would not do, if a filter has left a server running.
                fcntl.flock(file, fcntl.LOCK_UN)

    def pending(self) -> bool:
        return os.path.exists(self._record)

    def read(self) -> Move | None:
        if not self.pending():
            return None
        try:
            fields = json.loads(read_note(f"{self._record}.new"))
        except ValueError:
            fields = json.loads(read_note(self._record))
        fields.update(places=[Place(**place) for place in fields["places"]], step=Step(fields["step"]))
        return Move(**fields)

    def jot(self, move: Move) -> None:
        """Record it at once, in a way that outlasts our death but perhaps not the machine's."""
        with open(f"{self._record}.new", "w") as file:
            json.dump(asdict(move), file)

    def write(self, move: Move) -> None:
        _write_through(f"{self._record}.new", json.dumps(asdict(move)))
        os.replace(f"{self._record}.new", self._record)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            rewriting.sync(folder)
        finally:
            os.close(folder)

    def forget(self) -> None:
        # In this order the record never outlives a newer one that was jotted.
        for name in sorted(os.listdir(self._folder)):
            if name not in ("turn", "signature"):
                os.unlink(os.path.join(self._folder, name))

    def lock(self, path: str) -> bool:
        """Take one of git's lock files, waiting a little for whoever has it."""
        signature = os.path.join(self._folder, "signature")
        if read_note(signature) != self._signature:
            _write_through(signature, self._signature)
        # A link comes into being with its contents, so no kill can leave a lock that is not signed.
        return self.holds(path) or _soon(lambda: _link(signature, path), LOCK_PATIENCE_SECONDS)

    def holds(self, path: str) -> bool:
        expected = os.fsencode(self._signature)
        try:
            with open(path, "rb") as file:
                return file.read(len(expected) + 1) == expected
        except FileNotFoundError:
            return False

    def unlock(self, paths: Iterable[str]) -> None:
        for path in filter(self.holds, paths):
            os.unlink(path)

    def draft(self, place: Place) -> str:
        """Where that checkout's next index is made, since git can't write the one that we have locked."""
        return os.path.join(self._folder, f"index-{_digest(place.git_dir)}")

    def begin_draft(self, place: Place) -> str:
        draft = self.draft(place)
        for stale in (draft, f"{draft}.lock"):
            with suppress(FileNotFoundError):
                os.unlink(stale)
        # git never writes an index in place, so a link is as good as a copy.
        with suppress(FileNotFoundError):
            _link(os.path.join(place.git_dir, "index"), draft)
        return draft

    def publish_draft(self, place: Place) -> None:
        with suppress(FileNotFoundError):
            os.replace(self.draft(place), os.path.join(place.git_dir, "index"))


def identity(path: str) -> list[int] | None:
    """What tells this file from a later one of the same name."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return [found.st_ino, found.st_mtime_ns]


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _write_through(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))
        file.flush()
        rewriting.sync(file.fileno())


def _link(source: str, path: str) -> None:
    try:
        os.link(source, path)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        open(path, "xb").close()
        shutil.copy2(source, path)


def _soon(take: Callable[[], None], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        try:
            take()
        except (BlockingIOError, FileExistsError):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.005)
        else:
            return True
