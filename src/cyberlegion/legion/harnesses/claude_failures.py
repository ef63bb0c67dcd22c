"""How Claude Code tells of a model API failure: in its StopFailure hook, its transcript, or a dialog."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cyberlegion.legion.harnesses import screens
from cyberlegion.legion.harnesses.base import text_at
from cyberlegion.legion.harnesses.failures import Cause, Failure
from cyberlegion.legion.harnesses.transcripts import Transcript, in_millis, value_at, written_at
from cyberlegion.mux.panes import Screen

_CAUSES = {
    "rate_limit": Cause.RATE_LIMIT,
    "server_error": Cause.SERVER_ERROR,
    "overloaded": Cause.SERVER_ERROR,
    "authentication_failed": Cause.LOGIN,
    "billing_error": Cause.BILLING,
}
_USAGE_LIMIT = re.compile(r"You.ve hit your [^❯]*limit[^❯]*")
_LIMIT_DIALOG = re.compile(r"What do you want to do\? .*wait for limit to reset")


def of_hook(payload: Mapping[str, Any]) -> Failure:
    """It gives a limit's reset only as prose. The watcher adds that from the transcript."""
    return _failure(text_at(payload, "error"), text_at(payload, "last_assistant_message") or "")


def in_transcript(transcript: Transcript) -> Failure | None:
    last = None
    for row in transcript.new_rows(b'"assistant"', b'"user"'):
        if row.get("type") in ("assistant", "user") and not row.get("isSidechain"):
            last = row
    if not (last and last.get("isApiErrorMessage")):
        return None
    parts = value_at(last, "message", "content")
    words = value_at(parts[0], "text") if parts and isinstance(parts, list) else None
    failure = _failure(text_at(last, "error"), words if isinstance(words, str) else "")
    if last.get("apiError") == "usage_limit_reached":
        failure = replace(
            failure,
            cause=Cause.USAGE_LIMIT,
            resets_at=in_millis(value_at(last, "quotaLimits", "resetsAt")),
            continues=value_at(last, "quotaLimits", "rateLimitType") == "five_hour",
        )
    return replace(failure, at=written_at(last))


def in_dialog(screen: Screen) -> Failure | None:
    """For a screen that ends in some dialog, which begins under the last rule."""
    rows = screens.rows_of(screen)
    rule = max((index for index, row in enumerate(rows) if row.text.startswith("──")), default=-1)
    if not _LIMIT_DIALOG.match(screens.words(rows[rule + 1 :])):
        return None
    limits = _USAGE_LIMIT.findall(screens.words(rows[: max(rule, 0)]))
    return Failure(Cause.USAGE_LIMIT, limits[-1].strip() if limits else "A usage limit was reached")


def _failure(error: str | None, words: str) -> Failure:
    if error == "rate_limit" and _USAGE_LIMIT.match(words):
        return Failure(Cause.USAGE_LIMIT, words)
    if error == "invalid_request" and "prompt is too long" in words.lower():
        return Failure(Cause.CONTEXT_FULL, words)
    return Failure(_CAUSES.get(error or ""), words)
