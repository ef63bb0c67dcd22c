"""Durations as people type them, and instants as payloads carry them (ISO 8601, in UTC)."""

from __future__ import annotations

import time

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_CENTURY = 100 * 365 * 86400


def parse_duration(text: str) -> float:
    """Seconds. Raises ValueError unless `text` is `0` or a number with a unit."""
    text = text.strip().lower()
    if text == "0":
        return 0.0
    number = text.rstrip("mshd")
    unit = text[len(number) :]
    if unit not in _UNITS or not (number.isascii() and number.rstrip().replace(".", "", 1).isdigit()):
        raise ValueError(text)
    return min(float(number) * _UNITS[unit], _CENTURY)


def duration(seconds: float) -> str:
    """The inverse of `parse_duration`, in the largest unit that is exact."""
    # `0` means never, so nothing may be rounded down to it.
    millis = max(round(seconds * 1000), 1) if seconds else 0
    for unit, size in reversed(_UNITS.items()):
        if millis and millis % round(size * 1000) == 0:
            return f"{millis // round(size * 1000)}{unit}"
    return "0"


def now() -> int:
    """Milliseconds since the epoch: how the hub stores an instant."""
    return time.time_ns() // 1_000_000


def instant(millis: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(millis // 1000)) + f".{millis % 1000:03}Z"


def span(seconds: float) -> str:
    """A length of time, rounded down to one unit."""
    for unit in "dhm":
        if seconds >= _UNITS[unit]:
            return f"{int(seconds // _UNITS[unit])}{unit}"
    return f"{max(int(seconds), 0)}s"


def ago(text: str) -> str:
    """An instant relative to now; any other text as it is."""
    from datetime import datetime

    try:
        seconds = time.time() - datetime.fromisoformat(text).timestamp()
    except ValueError:
        return text
    return f"in {span(-seconds)}" if seconds <= -1 else f"{span(seconds)} ago"
