"""A unit's record. It outlives its unit, so that old mail keeps its names.

`queries` reads records, `lifecycle.states` alone changes their status, and `changes` writes the rest.
"""

from __future__ import annotations

import json
from enum import StrEnum

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion import harnesses
from cyberlegion.mux.panes import PaneRef

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from typing import Any

HANDLE_LIMIT = 64


class Status(StrEnum):
    STARTING = "starting"
    ACTIVE = "active"  # Running, and no more is known.
    IDLE = "idle"
    WORKING = "working"
    BLOCKED = "blocked"
    EXITED = "exited"
    CLOSED = "closed"
    STANDING = "standing"

    @property
    def has_ended(self) -> bool:
        return self in ("exited", "closed")

    @property
    def is_running(self) -> bool:
        return self not in ("exited", "closed", "standing")


class ExitCause(StrEnum):
    """What ended a program from outside. One that ended by itself, well or not, has none."""

    DEADLINE = "deadline"
    MUX_GONE = "mux-gone"
    PANE_CLOSED = "pane-closed"
    REBOOT = "reboot"


class Unit:
    """One row, as it was when read. `status` is what was last recorded; see `liveness.status`."""

    id: str
    handle: str
    created_at: int
    status: Status
    status_at: int
    pruned: int
    agent: str | None  # The name of its definition.
    spawned_by: str | None
    report_to: str | None
    brief: str | None
    thread: str | None

    # These have defaults, since an older hub that can't be written is read without them.
    home: str | None = None  # The hub that it was started in; see `copies`.
    owed_thread: str | None = None  # Where `report_to` is still owed a reply. A trigger keeps it.
    untold_exit: int = 0  # It ended during a close, so its spawner has not been told.
    told_at: int | None = None  # The `status_at` of the last status that its spawner was told of.
    told_idle_seq: int = 0  # The last mail that it had had when its spawner was told of its idling.
    told_unwoken_seq: int = 0  # The last mail for which someone was told that it could not be woken.
    former_recipe: str | None = None  # One with an access, from before a person took the unit over.
    continued: int = 0  # How many times in a row a stop hook has prolonged its turn.
    port: int | None = None  # The first of its ten.
    setup_due: int = 0  # It has a set-up that has not yet succeeded.
    setup_process: str | None = None  # The stamp of that set-up's shell.
    started_at: int | None = None  # When its program last began.
    deadline: int | None = None  # For how many milliseconds its program may run; see `lifecycle.deadlines`.
    time_used: int = 0  # How many of those had gone at `counted_at`.
    counted_at: int | None = None  # None while its clock is stopped.
    exit_cause: str | None = None  # An `ExitCause`. A deadline is recorded just before the exit.
    mux_process: str | None = None  # The stamp of the multiplexer's server that started its pane.
    asking: int = 0  # How many of its requests wait for its owner; see `approvals`.
    after_asking: str | None = None  # The status that it would have but for those.
    background: str | None = None  # JSON: the work that it left running; see `watcher.background`.
    denials: int = 0  # How many of its tool calls were denied.
    usage: str | None = None  # JSON: its input, cached and output tokens, and its cost; see `usage`.
    transcript: str | None = None  # The path of its session's, as its hooks last gave it.
    trouble: str | None = None  # JSON; see `trouble_facts`.
    odd_failure: str | None = None  # The API's words, if its last turn failed in a way that we don't know.
    recovered_at: int = 0  # A failure from before this is over.
    plan: str | None = None  # The id of the plan whose runner started it, and answers for it.

    host: str | None  # Set for a unit on another machine; see `addresses`.
    cwd: str | None
    repo: str | None
    branch: str | None
    worktree: str | None  # JSON, and only for one that we made.
    pane: str | None  # JSON.
    pane_key: str | None
    recipe: str | None  # JSON, and only if we started the program.
    exit_status: int | None
    last_output: str | None

    # Stamps (see `liveness`): the pane's root, the process whose end is the unit's, and the one
    # that runs hooks.
    shell: str | None
    process: str | None
    harness_process: str | None
    shared_process: int
    # A spawn, resume, undo or close that is under way, and the stamp of who is at it. `prune` settles
    # it if they die.
    pending: str | None
    pending_by: str | None

    harness: str | None
    session: str | None
    first_prompt: str | None  # The message that the launch's prompt names.
    hooked: int  # Our hooks have been heard from.
    hook_key: int | None  # The name of its quiet mark.
    conversed: int  # The session has had a prompt, so it can be resumed or queued to.
    interrupted: int  # Its last turn was ended by the person.
    primed: str | None  # The session start that last got the primer.
    primed_at: int
    nudged_at: int | None  # A turn is wanted even without unseen mail.
    rung_seq: int  # A typed doorbell has covered the mail up to here.
    wake_report: str | None  # JSON, from its watcher for senders.

    def __init__(self, row: sqlite3.Row) -> None:
        self.load(row)

    def load(self, row: sqlite3.Row) -> None:
        self.__dict__.update(zip(row.keys(), row, strict=True))
        self.status = Status(row["status"])

    @property
    def is_agent(self) -> bool:
        return self.harness not in (None, harnesses.SCRIPT)

    @property
    def is_script(self) -> bool:
        return self.harness == harnesses.SCRIPT

    @property
    def is_standing(self) -> bool:
        return self.status is Status.STANDING

    @property
    def is_closed(self) -> bool:
        return self.status is Status.CLOSED

    @property
    def awaits_setup(self) -> bool:
        """Its program has not begun, because its set-up is under way or, if it has exited, failed."""
        return bool(self.setup_due and self.shell and self.spawned and not self.process)

    @property
    def spawned(self) -> bool:
        """Whether we started its program and opened its pane."""
        return self.recipe is not None

    @property
    def access(self) -> dict[str, Any] | None:
        """The fields of its `Access`, if that is more than its user's own settings."""
        return json.loads(self.recipe).get("access") if self.recipe else None

    @property
    def trouble_facts(self) -> dict[str, Any] | None:
        """The API failure that ended its last turn: `cause`, `message`, `since`, and `retryAt`, which is
        None if nothing will try again."""
        return json.loads(self.trouble) if self.trouble else None

    @property
    def pane_ref(self) -> PaneRef | None:
        return PaneRef(*json.loads(self.pane)) if self.pane else None

    @property
    def worktree_path(self) -> str | None:
        return json.loads(self.worktree)["path"] if self.worktree else None


def check_name(name: str, what: str) -> None:
    """The rules for a handle, which hold for a sender's label too."""
    if len(name) > HANDLE_LIMIT:
        raise CodedError("too-large", f"a {what} has at most {HANDLE_LIMIT} characters, not {len(name)}")
    if not name.strip() or not name.isprintable() or "@" in name or name.startswith("-"):
        message = f"{quoted(name)} can't be a {what}: use printable text with no @ and no leading -"
        raise CodedError("usage-error", message)
