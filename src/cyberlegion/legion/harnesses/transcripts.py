"""Reading the part of a harness's transcript that is new. The format is the harness's own, and may change."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any


class Transcript:
    """A file of JSON lines that only grows. `offset` is how far it has been read."""

    def __init__(self, path: str, offset: int = 0) -> None:
        self.path = path
        self.offset = offset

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


def _row(line: bytes) -> dict[str, Any] | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None
