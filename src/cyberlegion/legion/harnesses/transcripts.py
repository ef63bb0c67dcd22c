"""Reading the part of a harness's transcript that is new. The format is the harness's own, and may change."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_TAIL_BYTES = 256 * 1024


class Transcript:
    """A file of JSON lines that only grows. `offset` is how far it has been read."""

    def __init__(self, path: str, offset: int = 0) -> None:
        self.path = path
        self.offset = offset

    @classmethod
    def near_end(cls, path: str) -> Transcript:
        """For a reader that only wants the last turn. A line that is entered midway gives no row."""
        with suppress(OSError):
            return cls(path, max(os.path.getsize(path) - _TAIL_BYTES, 0))
        return cls(path)

    def new_rows(self, *marks: bytes) -> Iterator[dict[str, Any]]:
        """The whole new lines that hold one of `marks`. Most lines hold none, and some are megabytes long."""
        with suppress(OSError):
            if not os.path.isfile(self.path):
                return
            with open(self.path, "rb") as file:
                file.seek(self.offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        return
                    self.offset += len(line)
                    if any(mark in line for mark in marks) and (row := _row(line)):
                        yield row


def value_at(value: object, *keys: str) -> Any:
    """None wherever the row has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def in_millis(seconds: object) -> int | None:
    """An instant that is given in seconds since the epoch."""
    return round(seconds * 1000) if isinstance(seconds, int | float) and 0 < seconds < 2**33 else None


def written_at(row: dict[str, Any]) -> int | None:
    """A row's ISO `timestamp`, in milliseconds."""
    from datetime import datetime

    try:
        return round(datetime.fromisoformat(row["timestamp"]).timestamp() * 1000)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _row(line: bytes) -> dict[str, Any] | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None
