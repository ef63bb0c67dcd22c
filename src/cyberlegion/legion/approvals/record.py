"""An approval: one tool call that was put to a unit's owner, or that was denied without asking."""

from __future__ import annotations

import json
from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    PENDING = "pending"
    # A person has answered, and the hook has yet to take that.
    ALLOWING = "allowing"
    DENYING = "denying"
    ALLOWED = "allowed"
    DENIED = "denied"
    TIMED_OUT = "timed-out"
    CLOSED = "closed"  # Nobody waits for an answer any more.
    REFUSED = "refused"  # By the gate, at once.


ANSWERED = frozenset({State.ALLOWING, State.DENYING})
OPEN = ANSWERED | {State.PENDING}
DENIALS = frozenset({State.DENIED, State.TIMED_OUT, State.REFUSED})


@dataclass(frozen=True)
class ToolCall:
    """`input` is as `as_text` gives it. `subagent` is None for the session's own call."""

    kind: str
    tool: str
    input: str
    cwd: str | None = None
    session: str | None = None
    subagent: str | None = None


@dataclass
class Approval:
    id: str
    unit: str
    call: ToolCall
    state: State
    asked_at: int
    # The owner's words, or ours for how it ended.
    reason: str | None = None
    expires_at: int | None = None
    ended_at: int | None = None
    # The name of the waiting hook's bell, and the message that told the owner.
    listener: str | None = None
    message: str | None = None
    # The harness shows its own dialog meanwhile, where a person may answer instead.
    in_pane: bool = False

    @property
    def is_open(self) -> bool:
        return self.state in OPEN


def as_text(tool_input: object) -> str:
    """All of a tool's input, as one line of JSON in which every character can be seen."""
    return visible(json.dumps(tool_input, ensure_ascii=False))


def visible(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… [{len(text) - length} more characters]"
