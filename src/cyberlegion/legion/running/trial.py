"""The start-up trial: each of a plan's harnesses is seen to start while the person is still there.

It is started as a task's unit would be, in a worktree of the target, but with no task and no prompt, so
its model is asked nothing. One that comes up is closed at once. One that stops at a dialog is left there
to be answered, which the owner is told once. It is a unit of the plan, so `admission` holds back its harness.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import handles, spawning, states
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.running import cleaning, queries, starting
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks import notices
from cyberlegion.legion.tasks import queries as task_queries
from cyberlegion.legion.tasks.record import Plan, State, Task
from cyberlegion.legion.units import liveness, panes
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake.keyboard import Keyboard

_BRIEF = "This unit only shows that its harness starts. There is nothing to do."
_STARTS_WITHIN, _LOOK_EVERY = 30.0, 0.25


class Trial:
    """Whoever holds one has the plan's lock."""

    def __init__(self, actor: Actor, plan: Plan) -> None:
        self._actor = Actor(actor.env, plan.repo, space=actor.hub.root)
        self._hub = self._actor.hub
        self._plan = plan
        self._units: list[Unit] = []

    def hold(self, is_stopped: Callable[[], bool]) -> list[str]:
        """Returns a warning for each harness that was not seen to start."""
        hub, warnings = self._hub, []
        cleaning.settle_half_made(hub, self._plan)
        under_way = set()
        for unit in queries.open_units(hub, self._plan):
            if queries.task_of(hub, unit.id) is None:
                self._close(unit)  # The trial of a runner that was killed.
            elif unit.conversed and not liveness.has_ended(unit):
                under_way.add(unit.harness)
        for name, task in self._first_tasks().items():
            try:
                if name not in under_way and not is_stopped():
                    self._units.append(self._start(name, task))
            except CodedError as error:
                # `readiness` tells of one that is missing.
                if error.code != "harness-not-found":
                    warnings.append(f"{name} was not seen to start: {error.message}")
        for unit in self._units:
            status = self._settled(unit, is_stopped)
            if status is Status.BLOCKED:
                warnings.append(self._tell(unit))
                continue
            if status not in (Status.IDLE, Status.WORKING) and not is_stopped():
                said = f"; its last output:\n{unit.last_output}" if unit.last_output else ""
                warnings.append(f"{unit.harness} was not seen to start, and its tasks may fail{said}")
            self._close(unit)
        self.tend()
        return warnings

    def tend(self) -> None:
        """Close each unit whose dialog has been answered."""
        for unit in list(self._units):
            if not unit_queries.refresh(self._hub, unit) or unit.is_closed:
                self._units.remove(unit)
            elif liveness.status(unit) is not Status.BLOCKED:
                self._close(unit)

    def close(self) -> None:
        """For a run that has ended with no need of the harness."""
        for unit in self._units:
            if unit_queries.refresh(self._hub, unit):
                self._close(unit)
        self._hub.close()

    def _first_tasks(self) -> dict[str, Task]:
        found: dict[str, Task] = {}
        for task in task_queries.of_plan(self._hub, self._plan.id, [State.READY, State.WAITING]):
            found.setdefault(starting.harness_of(task), task)
        found.pop(harnesses.SCRIPT, None)
        return found

    def _start(self, name: str, task: Task) -> Unit:
        hub, plan, unit_id = self._hub, self._plan, mint()
        owner = notices.owner_of(hub, plan)
        request = spawning.Request(
            starting.recipe_of(task),
            _BRIEF,
            handle=handles.free(hub, f"trial-{name}", unit_id),
            base=f"refs/heads/{plan.onto}",
            wake=False,
            wait=True,
            assignment=spawning.Assignment(plan.id, unit_id, starting.spawner_of(hub, plan), owner),
        )
        try:
            return spawning.spawn(self._actor, request, Caps(Settings(plan.repo), confined=True))[0]
        except CodedError:
            if unit := unit_queries.get(hub, unit_id):
                self._close(unit)
            raise

    def _settled(self, unit: Unit, is_stopped: Callable[[], bool]) -> Status:
        deadline = time.monotonic() + _STARTS_WITHIN
        with bells.Listener(self._hub, unit.id, bells.SPAWNER) as bell:
            while unit_queries.refresh(self._hub, unit) and liveness.status(unit) is Status.STARTING:
                if is_stopped() or time.monotonic() > deadline:
                    break
                bell.wait(_LOOK_EVERY)
        return liveness.status(unit)

    def _tell(self, unit: Unit) -> str:
        """The owner's notice is the one that the unit's watcher would send, and goes when the dialog does."""
        question = attach = None
        with suppress(CodedError):
            question = Keyboard(self._hub, unit).look().question
            backend, ref = panes.reach(unit)
            attach = f"From outside {backend.name}: {backend.attach_command(backend.pane(ref))}"
        states.lasted(self._hub, unit, "\n".join(filter(None, [question, attach])))
        focus = command_line("cyberlegion unit focus", unit.id)
        fix = f"{unit.harness} stopped at a dialog, and gets no task until a person answers it: {focus}"
        return "\n".join(filter(None, [fix, attach, question and f"It asks:\n{question}"]))

    def _close(self, unit: Unit) -> None:
        """One that can't be closed is tried again when the plan is stopped, or run again."""
        with suppress(CodedError):
            cleaning.close(self._hub, self._plan, unit)
