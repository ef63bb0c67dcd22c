"""Claude Code's usage: a row for each block of an answer, and a running cost when a session ends."""

from __future__ import annotations

import os

from cyberlegion.legion.harnesses.usage.reading import (
    Reader,
    Use,
    dollars,
    number,
    part,
    text,
    total,
    transcripts_under,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ClaudeReader(Reader):
    marks = (b'"usage"', b'"cost-state"')

    def use_in(self, row: dict[str, Any]) -> Use | None:
        if row.get("type") == "cost-state":
            return self._added_cost(row)
        key, usage = text(row, "message", "id"), part(row, "message", "usage")
        # It writes an API's failure as an answer of this model.
        if row.get("type") != "assistant" or not key or text(row, "message", "model") == "<synthetic>":
            return None
        at = self.place["at"] = text(row, "timestamp")
        cached, written = (
            number(usage, "cache_read_input_tokens"),
            number(usage, "cache_creation_input_tokens"),
        )
        return Use(
            key,
            at,
            input=total(number(usage, "input_tokens"), cached, written),
            cached=cached,
            output=number(usage, "output_tokens"),
        )

    def subagents(self) -> list[str]:
        return transcripts_under(os.path.join(self.path.removesuffix(".jsonl"), "subagents"))

    def _added_cost(self, row: dict[str, Any]) -> Use | None:
        """Only the rise since the last such row, as the runs before may have been another unit's. The row
        has no time, so it takes that of the last answer."""
        cost, before = dollars(row, "totalCostUSD"), self.place.get("cost", 0)
        if cost is None or cost == before:
            return None
        self.place["cost"] = cost
        added = cost - before if cost > before else cost
        return Use(f"cost {text(row, 'sessionId')} {cost}", self.place.get("at"), cost=added)
