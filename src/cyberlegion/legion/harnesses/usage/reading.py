"""What the readers share. Every watcher loads them, so they do without dataclasses."""

from __future__ import annotations

import os
from binascii import crc32
from collections.abc import Iterator

from cyberlegion.legion.harnesses.transcripts import Transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# No request comes near it, and sums of what is below it fit in SQLite's integers.
_ABSURD = 10**10
_CHECKED_BYTES = 4096


class Use:
    """One request. `key` is the same wherever it is recorded, and `at` is an ISO instant.

    `input` includes `cached`, and `output` includes reasoning. `cost` is in US dollars.
    """

    def __init__(
        self,
        key: str,
        at: str | None,
        input: int | None = None,
        cached: int | None = None,
        output: int | None = None,
        cost: float | None = None,
    ) -> None:
        self.key = key
        self.at = at
        self.input = input
        self.cached = cached
        self.output = output
        self.cost = cost


class Reader:
    """Reads one transcript on from `place`, which it keeps up to date, and which can be saved as JSON."""

    # A line that has none of these is not parsed.
    marks: tuple[bytes, ...] = ()

    def __init__(self, path: str, place: dict[str, Any]) -> None:
        self.path = path
        self.place = place

    def new_uses(self) -> Iterator[Use]:
        """A file that was cut short or replaced is read from its start, so a request may come again."""
        offset = self.place.get("offset", 0)
        check = self._checksum(offset)
        if check is None:
            return
        if check != self.place.get("check"):
            offset = 0
            self.place.clear()
        transcript = Transcript(self.path, offset)
        for row in transcript.new_rows(*self.marks):
            if use := self.use_in(row):
                yield use
        self.place.update(offset=transcript.offset, check=self._checksum(transcript.offset))

    def use_in(self, row: dict[str, Any]) -> Use | None:
        raise NotImplementedError

    def subagents(self) -> list[str]:
        """The transcripts of its subagents. Ask after `new_uses`."""
        return []

    def _checksum(self, offset: int) -> int | None:
        """Of the bytes just before `offset`. None if the file can't be read."""
        if not os.path.isfile(self.path):
            return None
        start = max(offset - _CHECKED_BYTES, 0)
        try:
            with open(self.path, "rb") as file:
                return crc32(os.pread(file.fileno(), offset - start, start))
        except OSError:
            return None


def transcripts_under(folder: str) -> list[str]:
    found = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(path for path in found if path.endswith(".jsonl"))


def part(value: Any, *keys: str) -> Any:
    """What is at that path in nested objects, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *keys: str) -> str | None:
    found = part(value, *keys)
    return found if isinstance(found, str) and found and found.isprintable() else None


def number(value: Any, *keys: str) -> int | None:
    found = part(value, *keys)
    return found if type(found) is int and 0 <= found < _ABSURD else None


def dollars(value: Any, *keys: str) -> float | None:
    """None for 0 too, which is what a harness says of a model whose price it doesn't know."""
    found = part(value, *keys)
    return found if type(found) in (int, float) and 0 < found < _ABSURD else None


def total(main: int | None, *others: int | None) -> int | None:
    """A count, with the parts that a harness gives apart from it, if it has any."""
    return None if main is None else main + sum(filter(None, others))
