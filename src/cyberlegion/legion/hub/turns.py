"""A long job writes in turns: short transactions, with a pause in which anyone who waits gets the lock.

SQLite has no queue for its write lock. A waiter naps and tries again, so a job that began its next
transaction at once could keep it out for ever.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from cyberlegion.legion.hub.database import Hub

_Item = TypeVar("_Item")

# A turn ends after this much work, counted in small rows, or on a slow machine after this long.
ROWS = 2000
_SECONDS = 0.06
# Writing or freeing this much text is about as much work as a row.
CHARS_PER_ROW = 2000
# Longer than a waiter's longest nap, which is 25 ms.
_PAUSE = 0.03
_LONGEST_PAUSE = 0.5


class Turns:
    """A `step` does one item under the write lock, and returns the rows of work that this was, or None
    for one. Others write between two turns, so a step checks whatever they could have changed."""

    def __init__(self, hub: Hub, *, durable: bool = True) -> None:
        self._hub = hub
        self._durable = durable
        self._generation: int | None = None
        self._pause = 0.0
        self._rested = time.monotonic()

    def run(self, items: Iterable[_Item], step: Callable[[_Item], int | None]) -> None:
        rest = iter(items)
        while self.take(rest, step):
            pass

    def take(self, items: Iterator[_Item], step: Callable[[_Item], int | None]) -> bool:
        """One turn. False if it came to the end of the items."""
        if self._pause:
            time.sleep(self._pause)
        asked = time.monotonic()
        with self._hub.transaction(durable=self._durable):
            if self._generation not in (None, self._hub.generation):
                raise self._hub.replaced()
            self._generation = self._hub.generation
            began = time.monotonic()
            # Having had to wait, it rests longer: otherwise two jobs would fill each other's pauses.
            self._pause = min(_PAUSE + began - asked, _LONGEST_PAUSE)
            work = 0
            for item in items:
                work += step(item) or 1
                if work >= ROWS or time.monotonic() - began >= _SECONDS:
                    return True
        return False

    def give_way(self) -> None:
        """Between the steps of a job whose steps make their own transactions."""
        if time.monotonic() - self._rested >= _SECONDS:
            time.sleep(_PAUSE)
            self._rested = time.monotonic()


def clear_log(hub: Hub) -> None:
    """After a long read, during which the log could only grow. It holds up no writer, and spares the next
    one from moving all of that into the database."""
    if hub.is_writable():
        hub.rows("PRAGMA wal_checkpoint(PASSIVE)")
