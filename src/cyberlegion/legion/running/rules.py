"""What should happen to a running task now, as a pure function of what the hub says.

Only evidence ends an attempt: an exit, a deadline, or a turn that ended. Slowness and silence do not.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from cyberlegion.contract.times import duration
from cyberlegion.legion.harnesses.failures import Cause
from cyberlegion.legion.tasks.record import Attempt, Outcome, Spec, State, Task
from cyberlegion.legion.units import exits, outstanding
from cyberlegion.legion.units.record import ExitCause, Unit

# How long an agent must have been at rest. Its watcher needs a part of that to see background work.
REST_MS = 5000
# How long mail may wait for an idle agent before we take it that nothing can wake it.
WAKE_MS = 600_000
CLOSE_WITHIN_MS = 3000
# How often a task may lose its multiplexer or machine before it is suspected of bringing that about.
FREE_LOSSES = 3
LOSSES = (ExitCause.MUX_GONE, ExitCause.REBOOT)


@dataclass(frozen=True)
class Worker:
    """An attempt's unit. Its exit is recorded, if it has ended."""

    unit: Unit
    is_at_rest: bool = False
    # When the oldest mail that it has yet to be shown was sent.
    unseen_since: int | None = None
    # Whether its task has had all its `FREE_LOSSES`.
    is_suspect: bool = False


@dataclass(frozen=True)
class Wait:
    """For a ring, or for that many seconds."""

    seconds: float = math.inf


@dataclass(frozen=True)
class HandIn:
    pass


@dataclass(frozen=True)
class Remind:
    pass


@dataclass(frozen=True)
class Release:
    why: str


@dataclass(frozen=True)
class Fail:
    outcome: Outcome
    why: str
    detail: str | None = None


@dataclass(frozen=True)
class Park:
    """For a fault of the harness, of which the owner has been told. It costs no attempt."""

    why: str


Step = Wait | HandIn | Remind | Release | Fail | Park


def next_step(spec: Spec, attempt: Attempt, worker: Worker | None, now: int) -> Step:
    """A task that someone has claimed for themselves is for `tasks.settling` to follow."""
    if attempt.claimant:
        return Wait()
    if worker is None:
        return Release("its unit never started")
    unit = worker.unit
    if unit.status.has_ended:
        return _after_exit(spec, attempt, worker)
    if outstanding.is_stuck(unit):
        return _in_trouble(unit)
    return _at_rest(attempt, worker, now) if worker.is_at_rest else Wait()


def close_delay(task: Task, unit: Unit, now: int) -> float:
    """The seconds for which closing this unit may give way to starts and landings, which it would slow.

    Nothing waits for the close of a unit that has exited and whose task is done.
    """
    if task.state is not State.DONE or not unit.status.has_ended:
        return 0
    return max(task.state_at + CLOSE_WITHIN_MS - now, 0) / 1000


def _after_exit(spec: Spec, attempt: Attempt, worker: Worker) -> Step:
    unit = worker.unit
    if unit.status_at < attempt.started_at:
        return Release("its unit had gone when the work came back")
    if unit.exit_cause == ExitCause.DEADLINE:
        if unit.is_agent and not unit.conversed:
            return Park(f"{unit.harness} never got past its start; answer its dialog")
        return Fail(
            Outcome.DEADLINE, f"it reached its deadline of {duration(spec.deadline)}", unit.last_output
        )
    if unit.exit_cause in LOSSES:
        why = exits.in_words(unit) or ""
        if worker.is_suspect:
            why += f", as in {FREE_LOSSES} earlier tries or more; the task itself may be the cause"
            return Fail(Outcome.EXITED, why, unit.last_output)
        return Release(why)
    if not unit.shell:
        return Release("its unit never started")
    if unit.is_closed:
        return Fail(Outcome.EXITED, "its unit was closed")
    if unit.exit_cause:
        return Fail(Outcome.EXITED, exits.in_words(unit) or "", unit.last_output)
    if unit.awaits_setup:
        how = "did not finish" if unit.exit_status is None else f"failed with status {unit.exit_status}"
        return Fail(Outcome.EXITED, f"the set-up {how}", unit.last_output)
    if spec.command and unit.exit_status == 0:
        return HandIn()
    who = "the command" if spec.command else "the agent"
    return Fail(Outcome.EXITED, f"{who} {exits.plainly(unit)}", unit.last_output)


def _in_trouble(unit: Unit) -> Step:
    facts = unit.trouble_facts or {}
    if facts["cause"] == Cause.CONTEXT_FULL:
        return Fail(Outcome.CONTEXT_FULL, "the agent's context was full")
    said = f": {facts['message']}" if facts["message"] else ""
    return Park(f"{unit.harness} is in trouble ({facts['cause']}){said}")


def _at_rest(attempt: Attempt, worker: Worker, now: int) -> Step:
    """A send-back or the reminder is mail, and the turn that it starts must have ended too."""
    unit = worker.unit
    prompted_at = max(attempt.reminded_at or attempt.started_at, worker.unseen_since or 0)
    if unit.status_at < prompted_at:
        left = prompted_at + WAKE_MS - now
        return Wait(left / 1000) if left > 0 else Fail(Outcome.SILENT, "the agent could not be woken")
    if (left := unit.status_at + REST_MS - now) > 0:
        return Wait(left / 1000)
    if attempt.reminded_at is None:
        return Remind()
    why = "the agent ended its turn with neither `task done` nor `task stuck`, also after a reminder"
    return Fail(Outcome.SILENT, why, unit.odd_failure)
