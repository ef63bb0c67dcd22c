"""Copilot CLI's usage. Its `cost` counts premium requests, not money, and is left out."""

from __future__ import annotations

from cyberlegion.legion.harnesses.usage.reading import Reader, Use, number, part, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CopilotReader(Reader):
    marks = (b'"session.usage_record"',)

    def use_in(self, row: dict[str, Any]) -> Use | None:
        usage = part(row, "data", "usage")
        key = text(row, "id")
        if row.get("type") != "session.usage_record" or not key:
            return None
        return Use(
            text(usage, "accounting", "usageId") or key,
            text(row, "timestamp"),
            input=number(usage, "inputTokens"),
            cached=number(usage, "cacheReadTokens"),
            output=number(usage, "outputTokens"),
        )
