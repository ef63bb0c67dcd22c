"""Gemini CLI's usage. It writes a message again whenever it changes."""

from __future__ import annotations

import os

from cyberlegion.legion.harnesses.usage.reading import (
    Reader,
    Use,
    number,
    part,
    text,
    total,
    transcripts_under,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class GeminiReader(Reader):
    marks = (b'"tokens"', b'"sessionId"')

    def use_in(self, row: dict[str, Any]) -> Use | None:
        if session := text(row, "sessionId"):
            self.place["session"] = session
        key, tokens = text(row, "id"), part(row, "tokens")
        if row.get("type") != "gemini" or not key or not tokens:
            return None
        return Use(
            key,
            text(row, "timestamp"),
            input=total(number(tokens, "input"), number(tokens, "tool")),
            cached=number(tokens, "cached"),
            output=total(number(tokens, "output"), number(tokens, "thoughts")),
        )

    def subagents(self) -> list[str]:
        session = self.place.get("session", "")
        if not session.replace("-", "").isalnum():
            return []
        return transcripts_under(os.path.join(os.path.dirname(self.path), session))
