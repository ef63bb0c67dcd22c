"""Gemini CLI's model API failures: an `error` row in its transcript, or a dialog, of which no hook tells."""

from __future__ import annotations

import re
from typing import Any

from cyberlegion.legion.harnesses import gemini_screen
from cyberlegion.legion.harnesses.api_errors import cause_of, error_in
from cyberlegion.legion.harnesses.base import text_at
from cyberlegion.legion.harnesses.failures import Cause, Failure
from cyberlegion.legion.harnesses.transcripts import Transcript, written_at
from cyberlegion.mux.panes import Screen

_API_ERROR = "[API Error: "
_NEW_TURN = ("user", "gemini")
# It rewords a 429, and leaves out the status.
_RATE_LIMIT = r"\nSuggested retry after |Please retry in [\d.]+m?s|\]\nPlease wait and try again later"
# It does not send what it expects to be too long.
_OVERFLOW = r"Sending this message \(\d+ tokens\) might exceed the context window"
_USAGE_DIALOG = r"Usage limit reached for .+?\.(?= |$)( Access resets at .+?\.(?= |$))?"


def in_transcript(transcript: Transcript) -> Failure | None:
    failure = None
    for row in transcript.new_rows(*(f'"{kind}"'.encode() for kind in ("error", "info", *_NEW_TURN))):
        failure = None if row.get("type") in _NEW_TURN else _failure(row) or failure
    return failure


def on_screen(screen: Screen) -> Failure | None:
    """A tool's output and a question about a command are framed too, but begin with the tool's name."""
    found = re.match(_USAGE_DIALOG, gemini_screen.dialog(screen))
    return Failure(Cause.USAGE_LIMIT, found[0]) if found else None


def _failure(row: dict[str, Any]) -> Failure | None:
    text = text_at(row, "content") or ""
    if row.get("type") == "info" and re.match(_OVERFLOW, text):
        return Failure(Cause.CONTEXT_FULL, text, at=written_at(row))
    if row.get("type") != "error" or not text.startswith(_API_ERROR):
        return None
    answer = text.removeprefix(_API_ERROR)
    error = error_in(answer)
    status = error.get("code") or (429 if re.search(_RATE_LIMIT, answer) else None)
    message = text_at(error, "message") or answer.rpartition("]")[0] or answer
    return Failure(cause_of(status, answer), message, at=written_at(row))
