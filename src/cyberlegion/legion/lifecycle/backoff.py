"""When to try again after a model API failure. Pure: the clock and the dice are arguments."""

from __future__ import annotations

from cyberlegion.legion.harnesses.failures import Cause, Failure

# In seconds.
LONGEST_PAUSE = 15 * 60
GIVE_UP_AFTER = 12 * 3600
_SHORTEST_PAUSE = 0.1
# The share by which a pause may fall short, so that units that failed together don't return together.
_JITTER = 0.25
# A usage limit that names no reset is tried this many times less often.
_SLOWER = 4

PASSING = (Cause.RATE_LIMIT, Cause.SERVER_ERROR)


def pause(first: float, tries: int, chance: float) -> float:
    """The seconds to wait once `tries` retries have failed. `chance` is from 0 to 1."""
    doubled: float = max(first, _SHORTEST_PAUSE) * 2 ** min(tries, 32)
    return min(doubled, max(LONGEST_PAUSE, first)) * (1 - _JITTER * chance)


def retry_at(failure: Failure, *, at: int, since: int, tries: int, first: float, chance: float) -> int | None:
    """None if we won't. It failed `at`, and has been failing `since`, both in milliseconds."""
    if failure.cause is Cause.USAGE_LIMIT and failure.resets_at and failure.resets_at > at:
        # Never before the reset, whose clock is not ours.
        margin = 0 if failure.continues else pause(first, 0, chance)
        return failure.resets_at + round(margin * 1000)
    if failure.cause not in (*PASSING, Cause.USAGE_LIMIT) or at - since >= GIVE_UP_AFTER * 1000:
        return None
    seconds = pause(first, tries, chance) * (1 if failure.cause in PASSING else _SLOWER)
    return at + round(seconds * 1000)
