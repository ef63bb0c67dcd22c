"""A unit's record."""

from __future__ import annotations

import json
import sqlite3

from cyberlegion.mux.panes import PaneRef


class Unit:
    """One row, as it was when read. `status` is what was last recorded; see `liveness.status`."""

    id: str
    handle: str
    created_at: int
    status: str
    status_at: int
    pruned: int
    agent: str | None
    spawned_by: str | None
    report_to: str | None
    brief: str | None
    thread: str | None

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
    # A spawn, resume or close that is under way, and the stamp of who is at it. `prune` settles it
    # if they die.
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
        self.__dict__.update(zip(row.keys(), row, strict=True))

    @property
    def pane_ref(self) -> PaneRef | None:
        return PaneRef(*json.loads(self.pane)) if self.pane else None

    @property
    def spawned(self) -> bool:
        """Whether we started its program and opened its pane."""
        return self.recipe is not None
