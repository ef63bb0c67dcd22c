"""Codex's usage. Its transcripts are `sessions/YEAR/MONTH/DAY/rollout-TIME-THREAD.jsonl`.

Its `token_count` events are no use here: they repeat on a retry, and are zeroed by a full context.
"""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from cyberlegion.legion.harnesses.usage.reading import Reader, Use, number, part, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ID_LENGTH = 36
_HEAD_BYTES = 2048
# A file is there a moment before its first line is, and some file systems keep coarse times.
_SLACK = 5.0


class CodexReader(Reader):
    marks = (b'"token_usage_record"',)

    def new_uses(self) -> Iterator[Use]:
        yield from super().new_uses()
        if self.place and not _is_subagents(_head(self.path)):
            with suppress(OSError):
                self._find_subagents()

    def use_in(self, row: dict[str, Any]) -> Use | None:
        key, usage = text(row, "payload", "response_id"), part(row, "payload", "usage")
        if row.get("type") != "token_usage_record" or not key:
            return None
        return Use(
            key,
            text(row, "timestamp"),
            input=number(usage, "input_tokens"),
            cached=number(usage, "cached_input_tokens"),
            output=number(usage, "output_tokens"),
        )

    def subagents(self) -> list[str]:
        return list(self.place.get("subagents", []))

    def _find_subagents(self) -> None:
        """Theirs lie among all the others, and begin with our thread's id as their session's."""
        started, since = time.time(), self.place.get("searched", 0) - _SLACK
        own_day = os.path.dirname(self.path)
        sessions = glob.escape(os.path.normpath(os.path.join(own_day, "../../..")))
        days = [day for day in glob.glob(f"{sessions}/[0-9]*/[0-9]*/[0-9]*") if day >= own_day]
        changed = [day for day in days if os.path.getmtime(day) >= since]
        if not changed:
            return
        ours = f'"session_id":"{self.path.removesuffix(".jsonl")[-_ID_LENGTH:]}"'.encode()
        found = set(self.subagents())
        for day in changed:
            for path in glob.glob(f"{glob.escape(day)}/*.jsonl"):
                head = _head(path, since)
                if ours in head and _is_subagents(head):
                    found.add(path)
        self.place.update(searched=started, subagents=sorted(found))


def _head(path: str, changed_since: float = 0) -> bytes:
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getmtime(path) >= changed_since:
            with open(path, "rb") as file:
                return file.readline(_HEAD_BYTES)
    return b""


def _is_subagents(head: bytes) -> bool:
    return b'"parent_thread_id":"' in head
