"""A landing: one pinned commit on its way onto a target branch."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum


class State(StrEnum):
    QUEUED = "queued"
    CHECKING = "checking"
    HELD = "held"
    LANDED = "landed"
    CONFLICT = "conflict"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN = frozenset({State.QUEUED, State.CHECKING, State.HELD})


class Cause(StrEnum):
    """Why an entry did not land. `Landing.why` says it in words."""

    # The author's to mend.
    CONFLICT = "conflict"
    PROTECTED = "protected"
    RED = "red"
    # Nobody's fault, so the entry is held.
    TARGET_RED = "target-red"
    OVERLAP = "overlap"  # With the person's files, or with a rebase or merge of theirs.
    FAULT = "fault"  # git or the disk failed us, or the target is gone.


@dataclass(frozen=True)
class Checks:
    """What a merged tree must pass, as it was at submission. Entries with equal ones can share a run."""

    check: str | None
    setup: str | None
    timeout: float


@dataclass
class Landing:
    id: str
    # The repository's main checkout, and the target's name without `refs/heads/`.
    repo: str
    onto: str
    # A unit's handle or a branch's name, and the commit that it had.
    source: str
    commit: str
    checks: Checks
    # The message of the merge or squash.
    message: str
    # This entry's alone, run after the shared check. It is never tried on the bare target.
    own_check: str | None = None
    squash: bool = False
    protect: list[str] = field(default_factory=list)
    # Units' ids. Both are mailed the outcome, unless the entry is `quiet`.
    author: str | None = None
    submitter: str | None = None
    quiet: bool = False

    state: State = State.QUEUED
    submitted_at: int = 0
    state_at: int = 0
    cause: Cause | None = None
    why: str | None = None
    paths: list[str] = field(default_factory=list)
    log: str | None = None
    flaky: bool = False
    # The target's tip when the entry was held.
    held_at: str | None = None
    # The merge that an overlap kept out, by which anyone can see cheaply whether it still would.
    held_as: str | None = None
    # The folder of the hub to which it was submitted.
    home: str | None = None
    # The checked commit to which the target is about to move. Once `landed`, the one that it moved to.
    landed_as: str | None = None
    # The tip from which it moves there.
    landed_on: str | None = None

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def pin(self) -> str:
        return f"refs/cyberlegion/landings/{self.id}"
