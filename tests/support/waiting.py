"""Waiting for something to happen, by polling to a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def until(predicate: Callable[[], T | None], what: str, timeout: float = 20) -> T:
    """The first truthy value of `predicate`. Fails, naming `what`, if none comes in time."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        began = time.monotonic()
        if value := predicate():
            return value
        if time.monotonic() >= deadline:
            raise AssertionError(f"waited {timeout}s for {what}; the last value was {value!r}")
        # A predicate that starts a program would otherwise take the processor from what it waits for.
        time.sleep(max(pause, min(3 * (time.monotonic() - began), 5 * pause, 0.5)))
        pause = min(pause * 2, 0.1)
