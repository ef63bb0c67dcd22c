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
