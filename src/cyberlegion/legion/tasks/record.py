"""Plans, tasks, attempts and events, as the hub holds them. Instants are milliseconds since the epoch."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class State(StrEnum):
    WAITING = "waiting"
    READY = "ready"
    RUNNING = "running"
    LANDING = "landing"
    DONE = "done"
    PARKED = "parked"
    CANCELLED = "cancelled"


TAKEN = frozenset({State.RUNNING, State.LANDING})
FINISHED = frozenset({State.DONE, State.CANCELLED})
# What a person most needs to see comes first.
URGENCY = (
    State.PARKED,
    State.RUNNING,
    State.LANDING,
    State.READY,
    State.WAITING,
    State.DONE,
    State.CANCELLED,
)


class Outcome(StrEnum):
    """How an attempt ended."""

    DONE = "done"
    CONFLICT = "conflict"
    CHECK_FAILED = "check-failed"
    NO_CHANGE = "no-change"
    UNCOMMITTED = "uncommitted"
    SILENT = "silent"
    CONTEXT_FULL = "context-full"
    EXITED = "exited"
    DEADLINE = "deadline"
    STUCK = "stuck"
    TROUBLE = "trouble"
    HELD = "held"
    STOPPED = "stopped"
    CANCELLED = "cancelled"


@dataclass
class Plan:
    id: str
    # The repository's main checkout. A name is unique within it.
    repo: str
    name: str
    onto: str
    # The target's tip when the plan was made.
    base: str
    # As they were at import, the settings' values included.
    check: str | None
    setup: str | None
    timeout: float
    protect: list[str] = field(default_factory=list)
    squash: bool = False
    # Units' ids: who made it, if a unit did, and the standing unit that hears of what needs a person.
    made_by: str | None = None
    owner: str | None = None
    created_at: int = 0
    # The top of its file, with `defaults`: what the next import and `task add` go by.
    written: dict[str, Any] = field(default_factory=dict)
    # The folder of the hub that it was made in; see `homes`.
    home: str | None = None


@dataclass(frozen=True)
class Spec:
    """What the plan says of a task, with its defaults filled in."""

    title: str
    brief: str
    after: list[str] = field(default_factory=list)
    check: str | None = None
    changes: bool = True
    attempts: int = 3
    # Seconds for each attempt; 0 is no limit.
    deadline: float = 7200.0
    # At most one of these two. With neither, the task waits to be claimed.
    command: str | None = None
    # The fields of a `lifecycle.recipe.Recipe`, with the definition read and the access granted.
    recipe: dict[str, Any] | None = None
    # The name of that definition.
    agent: str | None = None
    # Digests of the task's own keys, and of what it took from the plan and its definition.
    written: str = ""
    inherited: str = ""

    @property
    def has_launch(self) -> bool:
        return bool(self.command or self.recipe)


@dataclass
class Task:
    id: int
    plan: str
    key: str
    spec: Spec
    state: State
    state_at: int
    # How many were counted, and the count at which a failure parks it.
    attempts: int
    last_attempt: int
    # The id of the attempt under way. Whoever read another has been replaced.
    attempt: int | None
    # The unit of the latest attempt.
    unit: str | None
    why: str | None
    summary: str | None
    # The target's commit once it is done, and the branch that keeps work which has not landed.
    commit: str | None
    branch: str | None
    # What a person said with `task retry`, for the next brief.
    note: str | None


@dataclass
class Attempt:
    id: int
    task: int
    number: int
    # None for a claim by someone who is no unit.
    unit: str | None
    # The target's tip when it began.
    base: str
    started_at: int
    # Who took it with `task claim`, in words. None if a runner started its worker.
    claimant: str | None
    reminded_at: int | None
    # None in the state `landing` while its edits wait to be committed outside a sandbox.
    landing: str | None
    # When that landing was first held.
    held_at: int | None
    ended_at: int | None
    outcome: Outcome | None
    why: str | None
    # The paths of a conflict, or the end of a log.
    detail: str | None


@dataclass(frozen=True)
class Event:
    """One line of a plan's history. `task` is None for the run's own."""

    plan: str
    task: int | None
    at: int
    event: str
    why: str | None


def default_target(plan_name: str) -> str:
    return f"legion/{plan_name}"
