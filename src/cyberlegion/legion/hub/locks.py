"""Locks that let only one process do a job for a unit. The kernel lets go of one when its holder dies."""

from __future__ import annotations

import fcntl
import os

from cyberlegion.contract.text import reason
from cyberlegion.legion.hub.bells import file_name
from cyberlegion.legion.hub.database import Hub


class Lock:
    def __init__(self, hub: Hub, unit: str, job: str) -> None:
        self._hub = hub
        self._unit = unit
        self._job = job
        self._descriptor: int | None = None
        self._generation = hub.generation

    def hold(self, *, wait: bool = False) -> bool:
        """Take the lock or keep it. False if another process has it, as one may once the hub was replaced."""
        if self._descriptor is not None and self._generation == self._hub.generation:
            return True
        self.release()
        path = os.path.join(self._hub.folder("bells", file_name(self._unit)), f".{self._job}")
        try:
            self._descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            return False
        except OSError as error:
            self.release()
            raise self._hub.unwritable(reason(error)) from None
        self._generation = self._hub.generation
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
