"""What has cut tasks short in this run at no cost, such as a full disk or a killed lander.

A task may itself be the cause, and would then be tried for ever. `rules` bounds lost multiplexers.
"""

from __future__ import annotations

from collections import Counter

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.running import queries
from cyberlegion.legion.tasks import states, submitting
from cyberlegion.legion.tasks.record import Outcome, Plan, Task
from cyberlegion.legion.wake import lander_start

_PARKED_AT = 6


class Mishaps:
    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self._landers_lost: Counter[int] = Counter()

    def release(self, hub: Hub, task: Task, why: str) -> None:
        """Or park it, if that has happened too often. Neither costs an attempt."""
        if self._counts[task.id] + 1 < _PARKED_AT:
            self._counts[task.id] += states.release(hub, task, why)
            return
        why = f"it was cut short {_PARKED_AT} times in one run, and may be the cause; the last time, {why}"
        if states.park_for_trouble(hub, task, why, is_told=False):
            del self._counts[task.id]

    def note_lost_lander(self, hub: Hub, plan: Plan) -> None:
        """Before another is started. A check can kill its lander, as by using up the memory."""
        if lander_start.is_running(hub, plan.repo, plan.onto):
            return
        for task in queries.being_checked(hub, plan):
            self._landers_lost[task.id] += 1
            if self._landers_lost[task.id] >= _PARKED_AT:
                why = f"the lander died {_PARKED_AT} times while checking it; the check may be the cause"
                with hub.transaction():
                    if submitting.withdraw(hub, task, why) and states.park(hub, task, Outcome.HELD, why):
                        del self._landers_lost[task.id]
