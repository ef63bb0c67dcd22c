"""What a reader gives the merger, and what the merger reports.

A record has no place for a pane, process, launch recipe or worktree, so none can be imported.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.landing.record import Landing
from cyberlegion.legion.tasks.archive import WholePlan

RESOLVED_FIELDS = "kind id was now"
SKIPPED_FIELDS = "file code why"


@dataclass
class UnitRecord:
    """`created_at` is 0 for a stand-in: a mailbox whose unit's record is gone."""

    id: str
    handle: str
    created_at: int = 0
    status: str = "exited"  # Or standing, or closed.
    pruned: int = 0
    harness: str | None = None
    agent: str | None = None
    spawned_by: str | None = None
    report_to: str | None = None
    brief: str | None = None
    thread: str | None = None
    cwd: str | None = None
    repo: str | None = None
    branch: str | None = None
    usage: str | None = None
    denials: int = 0


@dataclass
class MessageRecord:
    id: str
    kind: str
    sender: str | None
    sender_name: str
    recipient: str
    thread: str
    body: str
    sent_at: int
    reply_to: str | None = None
    subject: str | None = None
    quiet: int = 0
    surfaced_at: int | None = None
    acked_at: int | None = None


@dataclass
class Source:
    """Units come with the best claim to a handle first, and include every recipient. Mail comes as sent."""

    root: str
    units: list[UnitRecord]
    messages: Iterable[MessageRecord]
    # Only those that have ended.
    landings: Iterable[Landing] = ()
    # Only those in which nothing is under way.
    plans: Iterable[WholePlan] = ()


@dataclass
class Report:
    units: int = 0
    messages: int = 0
    acked: int = 0
    landings: int = 0
    plans: int = 0
    resolved: list[Payload] = field(default_factory=list)
    skipped: list[Payload] = field(default_factory=list)

    def resolve(self, kind: str, subject_id: str, was: str | None, now: str) -> None:
        self.resolved.append({"kind": kind, "id": subject_id, "was": was and as_text(was), "now": now})

    def skip(self, path: str, code: str, why: str) -> None:
        self.skipped.append({"file": as_text(path), "code": code, "why": as_text(why)})


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def token(*parts: object) -> str:
    """An id shaped like a minted one, but the same on every run."""
    return "m" + digest(*parts)[:11]


def as_text(text: str) -> str:
    """With U+FFFD for each half of a character, as JSON and file names can hold and SQLite can't."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
