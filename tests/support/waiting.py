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
        if value := predicate():
            return value
        if time.monotonic() >= deadline:
            raise AssertionError(f"waited {timeout}s for {what}; the last value was {value!r}")
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
