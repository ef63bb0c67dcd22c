"""One round of a runner: read the hub, make the moves that are due, and hand the slow steps to threads.

A round may be repeated at any time. What it remembers only paces and bounds the tries of what failed.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from dataclasses import replace

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.times import instant, now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import tending
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.running import cleaning, queries, room, rules, starting, supervising
from cyberlegion.legion.running.admission import Admission, long_wait_ends_at
from cyberlegion.legion.running.jobs import Job, Jobs, Kind
from cyberlegion.legion.running.mishaps import Mishaps
from cyberlegion.legion.tasks import queries as task_queries
from cyberlegion.legion.tasks import settling, states
from cyberlegion.legion.tasks.record import TAKEN, Outcome, Plan, State, Task
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux.git import in_full

SLOW_ROUND = 60.0
# Nobody rings when a lander is killed, the disk is cleared or another's unit leaves room in the hub.
_UNRUNG = 3.0
# The seconds before each further try of a start or close that failed.
_PAUSES = (0.2, 1.0, 3.0, 10.0)
_FAULTS_OF_HARNESS = ("harness-not-found", "access-unsupported")


class Rounds:
    def __init__(self, hub: Hub, plan: Plan, max_units: int, caps: Caps, jobs: Jobs) -> None:
        self._hub = hub
        self._max_units = max_units
        self._caps = caps
        self._jobs = jobs
        self._failures: Counter[int] = Counter()
        self._not_before: dict[int, float] = {}
        self._unclosable: set[str] = set()
        self._mishaps = Mishaps()
        self._crowding = room.Crowding()
        self._tended_at = -math.inf
        self._pause = SLOW_ROUND
        self.plan = plan
        self.admission = Admission()
        self.units: list[Unit] = []

    def go(self) -> float | None:
        """The seconds until the next, unless there is a ring. None if there is nothing to wait for."""
        hub = self._hub
        plan = self.plan = task_queries.plan(hub, self.plan.id) or self.plan
        self._pause = SLOW_ROUND
        for job, error in self._jobs.ended():
            self._after(job, error)
        if time.monotonic() - self._tended_at >= SLOW_ROUND:
            self._tended_at = time.monotonic()
            cleaning.settle_half_made(hub, plan)
            tending.tend(hub, plan.repo)
        self._within(self._tended_at + SLOW_ROUND - time.monotonic())
        if due := settling.settle(hub, plan):
            self._within((due - now()) / 1000)
        for task in task_queries.of_plan(hub, plan.id, [State.RUNNING]):
            if self._is_free(task.id):
                self._supervise(task)
        taken = task_queries.of_plan(hub, plan.id, TAKEN)
        held = queries.held(hub, plan)
        is_landing = any(task.state is State.LANDING and task.id not in held for task in taken)
        if is_landing:
            self._mishaps.note_lost_lander(hub, plan)
            lander_start.ensure(hub, plan.repo, plan.onto)
            self._within(_UNRUNG)
        self.units = [unit for unit in queries.open_units(hub, plan) if unit.id not in self._unclosable]
        in_use = {task.unit for task in taken}
        spare = [unit for unit in self.units if unit.id not in in_use]
        closing = [(former, unit) for unit in spare if (former := queries.task_of(hub, unit.id))]
        self._start_more(taken, held, closing)
        is_busy = bool(closing) and self._has_starts_coming(is_landing)
        for task, unit in closing:
            if is_busy and (delay := rules.close_delay(task, unit, now())):
                self._within(delay)
            elif self._is_free(task.id):
                self._close(task, unit)
        return self._pause if taken or closing or self._jobs.by_task or self.has_work() else None

    def has_work(self) -> bool:
        """Whether a task is to be waited for or started."""
        hub, plan = self._hub, self.plan
        # In this order: a task that someone finishes meanwhile makes others ready in the same move.
        if task_queries.of_plan(hub, plan.id, TAKEN, 1):
            return True
        return bool(queries.next_to_start(hub, plan, (), self.admission.barred(hub)))

    def _has_starts_coming(self, is_landing: bool) -> bool:
        if self._jobs.of_kind(Kind.START):
            return True
        is_ending = is_landing or bool(self._jobs.of_kind(Kind.HAND_IN))
        return is_ending and bool(task_queries.of_plan(self._hub, self.plan.id, [State.WAITING], 1))

    def _supervise(self, task: Task) -> None:
        hub, plan = self._hub, self.plan
        step = supervising.next_step(hub, task)
        if isinstance(step, rules.Fail) and step.outcome is Outcome.EXITED and room.shortage(hub, plan):
            step = rules.Release(f"the disk was full when {step.why}")
        if isinstance(step, rules.Wait):
            self._within(step.seconds)
        elif isinstance(step, rules.Release):
            self._mishaps.release(hub, task, step.why)
        elif isinstance(step, rules.HandIn):
            self._jobs.add(Kind.HAND_IN, task, lambda actor: supervising.hand_in(actor.hub, plan, task))
        else:
            supervising.move(hub, task, step)
            if isinstance(step, rules.Park) and task.state is State.PARKED:
                self.admission.bar(task)

    def _start_more(self, taken: list[Task], held: set[int], closing: list[tuple[Task, Unit]]) -> None:
        """A task waits for its last unit to be closed, so that its brief can say where that one's work is.

        One that is suspected of ending the multiplexer runs alone, so that no other pays for it.
        """
        hub = self._hub
        live = {unit.id for unit in self.units if unit.status.is_running}
        working = {task.id for task in taken if task.unit in live and task.id not in held}
        leaving = {task.id for task, unit in closing if unit.id in live}
        barred = self.admission.barred(hub)
        is_shut_out = False
        while True:
            being_started = [job.task for job in self._jobs.of_kind(Kind.START)]
            busy = working | leaving | {task.id for task in being_started}
            is_full = len(busy) >= self._max_units
            if is_full and not any(map(long_wait_ends_at, self.units)):
                break
            later = [task_id for task_id in list(self._not_before) if not self._is_free(task_id)]
            not_on = {*barred, *self.admission.paused(self.units, being_started)}
            not_now = {*(task.id for task, _ in closing), *self._jobs.by_task, *later}
            task = queries.next_to_start(hub, self.plan, not_now, not_on)
            if task is None:
                break
            if is_full or (busy and queries.has_suspect(hub, {*busy, task.id})):
                if not leaving:
                    self._free_a_slot(taken)
                break
            unrecorded = len({each.id for each in being_started} - working)
            is_crowded = not self._caps.has_room(hub, 1 + unrecorded)
            if not room.check(hub, self.plan) or is_crowded:
                is_shut_out = is_crowded and not busy
                self._within(_UNRUNG)
                break
            self._start(task)
        self._crowding.note(hub, self.plan, is_shut_out=is_shut_out)

    def _free_a_slot(self, taken: list[Task]) -> None:
        """A unit at a usage limit wakes by itself, so its slot can go to another only if it is ended."""
        units = {unit.id: unit for unit in self.units if unit.status.is_running}
        for task in sorted(taken, key=lambda task: task.state_at, reverse=True):
            unit = units.get(task.unit or "")
            if unit and task.state is State.RUNNING and (until := long_wait_ends_at(unit)):
                harness = starting.harness_of(task)
                why = (
                    f"{harness} is at a usage limit until {instant(until)}, and another task needed its slot"
                )
                self.admission.pause(harness, until)
                states.release(self._hub, task, why)
                return

    def _start(self, task: Task) -> None:
        plan = self.plan
        self._jobs.add(Kind.START, task, lambda actor: starting.start(actor, plan, task, self._caps))

    def _close(self, task: Task, unit: Unit) -> None:
        plan = self.plan
        self._jobs.add(
            Kind.CLOSE, replace(task, unit=unit.id), lambda actor: cleaning.close(actor.hub, plan, unit)
        )

    def _after(self, job: Job, error: CodedError | None) -> None:
        hub, task = self._hub, job.task
        if error is None:
            if job.kind is Kind.START:
                del self._failures[task.id]
            return
        why = in_full(error)
        is_passing = (
            error.code.startswith("hub-")
            or error.details.get("setting") == "maxUnits"
            or room.shortage(hub, self.plan)
        )
        is_final = not is_passing and error.code in (*_FAULTS_OF_HARNESS, "limit-reached", "too-large")
        failures = self._failures[task.id]
        if is_passing or (failures < len(_PAUSES) and not is_final):
            self._failures[task.id] += not is_passing
            self._not_before[task.id] = time.monotonic() + (_UNRUNG if is_passing else _PAUSES[failures])
            if job.kind is Kind.START:
                states.release(hub, task, f"its unit could not start yet: {why}")
            return
        del self._failures[task.id]
        if job.kind is Kind.CLOSE:
            self._unclosable.add(task.unit or "")
            states.record(hub, task.plan, task.id, "keep_unit", why)
            return
        if job.kind is Kind.HAND_IN:
            states.park_for_trouble(hub, task, f"its work could not be handed in: {why}", is_told=False)
            return
        is_parked = states.park_for_trouble(hub, task, f"its unit could not start: {why}", is_told=False)
        if is_parked and error.code != "too-large":
            self.admission.bar(task)

    def _is_free(self, task_id: int) -> bool:
        """Whether a step may be taken for it now."""
        left = self._not_before.get(task_id, 0) - time.monotonic()
        if left > 0:
            self._within(left)
            return False
        self._not_before.pop(task_id, None)
        return task_id not in self._jobs.by_task

    def _within(self, seconds: float) -> None:
        self._pause = min(self._pause, seconds)
