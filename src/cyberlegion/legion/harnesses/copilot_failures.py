"""Copilot CLI's model API failures. No hook marks the end of a failed turn, but its transcript does.

Its `errorOccurred` hook is no use: it fires for each attempt, and never says which was the last.
"""

from __future__ import annotations

from typing import Any

from cyberlegion.legion.harnesses.api_errors import cause_of
from cyberlegion.legion.harnesses.failures import Cause, Failure
from cyberlegion.legion.harnesses.transcripts import Transcript, value_at, written_at

_ERROR = "session.error"
_NEW_TURN = ("user.message", "assistant.turn_start")
_CAUSES = {
    "authentication": Cause.LOGIN,
    "context_limit": Cause.CONTEXT_FULL,
    "quota": Cause.USAGE_LIMIT,
    "rate_limit": Cause.RATE_LIMIT,
}


def in_transcript(transcript: Transcript) -> Failure | None:
    failure = None
    for row in transcript.new_rows(*(f'"{kind}"'.encode() for kind in (_ERROR, *_NEW_TURN))):
        # A subagent's failure is a tool's result, and the turn goes on.
        if row.get("agentId"):
            continue
        if row.get("type") == _ERROR:
            failure = _failure(row)
        elif row.get("type") in _NEW_TURN:
            failure = None
    return failure


def _failure(row: dict[str, Any]) -> Failure:
    kind, message, status = (value_at(row, "data", key) for key in ("errorType", "message", "statusCode"))
    message = message if isinstance(message, str) else ""
    cause = _CAUSES.get(str(kind)) or cause_of(status, message)
    return Failure(cause, message, at=written_at(row))
