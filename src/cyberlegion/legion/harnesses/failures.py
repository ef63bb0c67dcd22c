"""A model API failure that ended a turn, in terms that all harnesses share."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    RATE_LIMIT = "rate-limit"
    SERVER_ERROR = "server-error"
    USAGE_LIMIT = "usage-limit"
    CONTEXT_FULL = "context-full"
    LOGIN = "login"
    BILLING = "billing"


_STATUSES = {401: Cause.LOGIN, 402: Cause.BILLING, 408: Cause.SERVER_ERROR, 429: Cause.RATE_LIMIT}


@dataclass(frozen=True)
class Failure:
    # None for a failure that we don't understand.
    cause: Cause | None
    # The API's own words.
    message: str
    # When a limit lifts, in milliseconds since the epoch.
    resets_at: int | None = None
    # The harness starts a turn by itself then.
    continues: bool = False
    # When it happened, for one that is read later. One from before the current turn is ignored.
    at: int | None = None


def cause_of_status(status: object) -> Cause | None:
    """What an HTTP status says by itself."""
    if isinstance(status, int) and 500 <= status < 600:
        return Cause.SERVER_ERROR
    return _STATUSES.get(status) if isinstance(status, int) else None
