"""OpenCode's model API failures: the error of a `session.error` event, as our plugin passes it on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cyberlegion.legion.harnesses.api_errors import cause_of, error_in
from cyberlegion.legion.harnesses.base import text_at
from cyberlegion.legion.harnesses.failures import Cause, Failure
from cyberlegion.legion.harnesses.transcripts import in_millis

_CAUSES = {"ProviderAuthError": Cause.LOGIN, "ContextOverflowError": Cause.CONTEXT_FULL}


def of_error(error: Mapping[str, Any]) -> Failure | None:
    """None for a turn that a person ended."""
    name = text_at(error, "name")
    if name in (None, "MessageAbortedError"):
        return None
    message, body = text_at(error, "message") or name or "", text_at(error, "responseBody") or ""
    cause = _CAUSES.get(name or "") or cause_of(error.get("statusCode"), f"{message} {body}")
    if cause is None and error.get("isRetryable") is True:
        # Such as a connection that broke, which has no status.
        cause = Cause.SERVER_ERROR
    if cause is Cause.USAGE_LIMIT:
        return Failure(cause, message, resets_at=in_millis(error_in(body).get("resets_at")))
    return Failure(cause, message)
