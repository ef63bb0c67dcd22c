"""Attempts that were given back in this run, as for a lost multiplexer or a full disk.

A task may itself be the cause, and would then be started for ever, and take its neighbours down each time.
So those that were struck often run one at a time, which leaves only the cause to reach the limit.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Set

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import states
from cyberlegion.legion.tasks.record import Task

_SUSPECT_AT, _PARKED_AT = 3, 6


class Mishaps:
    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    def release(self, hub: Hub, task: Task, why: str) -> None:
        """Or park it, if that has happened too often. Neither costs an attempt."""
        if self._counts[task.id] + 1 < _PARKED_AT:
            self._counts[task.id] += states.release(hub, task, why)
            return
        why = f"it was cut short {_PARKED_AT} times in one run, and may be the cause; the last time, {why}"
        if states.park_for_trouble(hub, task, why, is_told=False):
            del self._counts[task.id]

    def kept_back(self, under_way: Set[int]) -> set[int]:
        """The ids of the tasks that may not start beside those."""
        suspects = {task_id for task_id, count in self._counts.items() if count >= _SUSPECT_AT}
        return suspects if suspects & under_way else set()
