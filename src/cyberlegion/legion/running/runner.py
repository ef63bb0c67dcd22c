"""Running a plan until nothing is left to start or wait for, or a limit is reached.

The runner holds no state that the hub and git lack, so it may be killed at any instant and started again.
Between rounds it sleeps until a task or a landing moves, or one of its units changes or dies.
"""

from __future__ import annotations

import math
import os
import select
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from enum import StrEnum

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import states as landing_states
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.running import cleaning, queries, stopping
from cyberlegion.legion.running.jobs import Jobs
from cyberlegion.legion.running.rounds import Rounds
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks import homes, presence, states
from cyberlegion.legion.tasks import queries as task_queries
from cyberlegion.legion.tasks.record import Plan
from cyberlegion.legion.units import liveness, usage
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux import processes

_COUNT_TOKENS_EVERY = 10.0
# `land-held` is for a lander that could not be started.
_PASSING = ("hub-unwritable", "hub-busy", "land-held")
_RETRY_AFTER = 5.0
_SPARE_THREADS = 4


@dataclass(frozen=True)
class Limits:
    """For one run. `max_tokens` counts input and output."""

    max_units: int = 4
    seconds: float | None = None
    max_tokens: int | None = None


class Why(StrEnum):
    FINISHED = "finished"
    # What is left is parked, waits to be claimed, needs a harness that is barred, or depends on such.
    NOTHING_TO_START = "nothing-to-start"
    TIME = "time-limit"
    TOKENS = "token-limit"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"


_IN_WORDS = {
    Why.FINISHED: "every task is done or cancelled",
    Why.NOTHING_TO_START: "nothing is left that the runner can start",
    Why.TIME: "the run reached its time limit",
    Why.TOKENS: "the run reached its token limit",
    Why.STOPPED: stopping.STOPPED,
    Why.INTERRUPTED: "the run was stopped by Ctrl-C",
}


@dataclass(frozen=True)
class Ending:
    why: Why
    # The harnesses on which no more units were started, each with the reason.
    barred: dict[str, str] = field(default_factory=dict)

    @property
    def in_words(self) -> str:
        reasons = [
            f"no more {harness} units were started, since {why}" for harness, why in self.barred.items()
        ]
        return "; ".join([_IN_WORDS[self.why], *reasons])


def run(
    actor: Actor,
    plan: Plan,
    limits: Limits,
    on_change: Callable[[], object] | None = None,
    on_start: Callable[[Callable[[], bool]], object] | None = None,
) -> Ending:
    """Ctrl-C stops the plan, and returns. The callbacks run on the caller's thread.

    `on_start` comes once this is the plan's runner, and is given a test of whether it was asked to stop.
    `on_change` comes after each round.
    """
    hub, role = actor.hub, presence.role(plan.id)
    homes.require_control(hub, plan)
    caps = Caps(Settings(plan.repo), confined=True)
    with presence.lock(hub, plan.id) as lock:
        if not lock.hold():
            raise already_running(plan)
        with (
            bells.Listener(hub, bells.TASKS, role) as bell,
            bells.Listener(hub, landing_states.BELL, role) as landings,
            closing(Jobs(actor, plan.repo, role, limits.max_units + _SPARE_THREADS)) as jobs,
        ):
            states.record(hub, plan.id, None, "run")
            rounds = Rounds(hub, plan, limits.max_units, caps, jobs)
            try:
                if on_start:
                    on_start(lambda: _is_dismissed(bell))
                why = _go_on(hub, rounds, limits, [bell, landings], on_change)
            except KeyboardInterrupt:
                why = Why.INTERRUPTED
            if why not in (Why.FINISHED, Why.NOTHING_TO_START):
                stopping.end_units(hub, rounds.plan, _IN_WORDS[why], jobs)
                cleaning.after_run(hub, rounds.plan)
                _record_end(hub, rounds, why)
    if on_change:
        on_change()
    return Ending(why, rounds.admission.barred(hub))


def already_running(plan: Plan) -> CodedError:
    help_ = [command_line(f"cyberlegion task {verb}", f"--plan={plan.name}") for verb in ("list", "stop")]
    return CodedError("plan-running", f"the plan {quoted(plan.name)} has a runner already", help_)


def _is_dismissed(bell: bells.Listener) -> bool:
    bell.wait(0)
    return bell.dismissed


def _go_on(
    hub: Hub,
    rounds: Rounds,
    limits: Limits,
    listeners: Sequence[bells.Listener],
    on_change: Callable[[], object] | None,
) -> Why:
    ends_at = time.monotonic() + (math.inf if limits.seconds is None else limits.seconds)
    budget = _Budget(hub, rounds.plan, limits.max_tokens)
    while not _is_dismissed(listeners[0]):
        try:
            if budget.is_spent():
                return Why.TOKENS
            pause = rounds.go()
            if pause is None and (why := _wind_up(hub, rounds)):
                return why
        except CodedError as error:
            if error.code not in _PASSING:
                raise
            pause = _RETRY_AFTER
        if on_change:
            on_change()
        _sleep(listeners, rounds.units, min(pause or 0, budget.pause, ends_at - time.monotonic()))
        if time.monotonic() >= ends_at:
            return Why.TIME
    return Why.STOPPED


def _wind_up(hub: Hub, rounds: Rounds) -> Why | None:
    """None if work came while it cleared up: whoever added that has been told that this run takes it."""
    cleaning.after_run(hub, rounds.plan)
    with hub.transaction():
        if rounds.has_work():
            return None
        why = Why.FINISHED if task_queries.is_finished(hub, rounds.plan.id) else Why.NOTHING_TO_START
        _record_end(hub, rounds, why)
    return why


def _record_end(hub: Hub, rounds: Rounds, why: Why) -> None:
    states.record(hub, rounds.plan.id, None, "end", Ending(why, rounds.admission.barred(hub)).in_words)


def _sleep(listeners: Sequence[bells.Listener], units: Sequence[Unit], seconds: float) -> None:
    """A watcher rings for its program's exit. Nobody rings for its own death, so that is watched for."""
    poll = select.poll()
    with ExitStack() as stack:
        for listener in listeners:
            poll.register(listener, select.POLLIN)
        for unit in units:
            process = liveness.probe(unit.shell)[1] or liveness.probe(unit.process)[1]
            if unit.status.is_running and process and (ending := processes.exit_descriptor(process.pid)):
                stack.callback(os.close, ending)
                poll.register(ending, select.POLLIN)
            elif unit.status.is_running and process:
                # macOS has no such descriptor.
                seconds = min(seconds, 2.0)
            elif unit.status.is_running and liveness.has_ended(unit):
                seconds = min(seconds, 1.0)
        poll.poll(max(seconds, 0) * 1000)
    for listener in listeners:
        listener.wait(0)


class _Budget:
    def __init__(self, hub: Hub, plan: Plan, tokens: int | None) -> None:
        self._hub = hub
        self._plan = plan
        self._most = None if tokens is None else self._count() + tokens
        self._counted_at = time.monotonic()
        self.pause = math.inf if tokens is None else _COUNT_TOKENS_EVERY

    def is_spent(self) -> bool:
        """Counted at most once a second, however often the runner is rung."""
        if self._most is None or time.monotonic() - self._counted_at < 1:
            return False
        self._counted_at = time.monotonic()
        return self._count() >= self._most

    def _count(self) -> int:
        for unit in queries.open_units(self._hub, self._plan):
            for each in (unit, *unit_queries.descendants(self._hub, unit.id)):
                usage.count(self._hub, each.id)
        return queries.tokens(self._hub, self._plan)
