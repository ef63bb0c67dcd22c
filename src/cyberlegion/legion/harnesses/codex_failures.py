"""How Codex tells of a model API failure. No hook fires, but its transcript's `task_complete` has it."""

from __future__ import annotations

from typing import Any

from cyberlegion.legion.harnesses.base import text_at
from cyberlegion.legion.harnesses.failures import Cause, Failure, cause_of_status
from cyberlegion.legion.harnesses.transcripts import Transcript, in_millis, value_at, written_at

_CAUSES = {
    "usage_limit_exceeded": Cause.USAGE_LIMIT,
    "rate_limit_exceeded": Cause.RATE_LIMIT,
    "context_window_exceeded": Cause.CONTEXT_FULL,
    "internal_server_error": Cause.SERVER_ERROR,
    "server_overloaded": Cause.SERVER_ERROR,
    "unauthorized": Cause.LOGIN,
    # With no HTTP status, these are connections that broke.
    "http_connection_failed": Cause.SERVER_ERROR,
    "response_stream_connection_failed": Cause.SERVER_ERROR,
    "response_stream_disconnected": Cause.SERVER_ERROR,
    "response_too_many_failed_attempts": Cause.SERVER_ERROR,
}


def in_transcript(transcript: Transcript) -> Failure | None:
    last = None
    for row in transcript.new_rows(b'"task_complete"', b'"task_started"'):
        if value_at(row, "payload", "type") in ("task_complete", "task_started"):
            last = row
    error = value_at(last, "payload", "error")
    if not (last and isinstance(error, dict)):
        return None
    words = text_at(error, "message") or ""
    cause = _cause(error.get("codex_error_info"), words)
    resets_at = _reset(transcript.path) if cause is Cause.USAGE_LIMIT else None
    return Failure(cause, words, resets_at, at=written_at(last))


def _cause(info: Any, words: str) -> Cause | None:
    """`info` is a name, or an object with that name as its key."""
    name = next(iter(info), None) if isinstance(info, dict) else info
    if not isinstance(name, str):
        return None
    if status := value_at(info, name, "http_status_code"):
        return cause_of_status(status)
    if words.startswith("Quota exceeded"):
        return Cause.BILLING
    if words.startswith("stream disconnected"):
        return _CAUSES.get(name, Cause.SERVER_ERROR)
    return _CAUSES.get(name)


def _reset(path: str) -> int | None:
    """When the last of the full windows reopens. That row came just before, and may have been read."""
    limits = None
    for row in Transcript.near_end(path).new_rows(b'"token_count"'):
        limits = value_at(row, "payload", "rate_limits") or limits
    resets = []
    for window in ("primary", "secondary"):
        used = value_at(limits, window, "used_percent")
        if isinstance(used, int | float) and used >= 100:
            resets.append(in_millis(value_at(limits, window, "resets_at")))
    return max(filter(None, resets), default=None)
