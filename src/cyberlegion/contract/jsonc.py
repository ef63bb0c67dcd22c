"""JSON with comments, as some harnesses read it. What JSON lacks is blanked, so each position holds."""

from __future__ import annotations

import re

# A string that is never closed runs to the end of its line, so that no text is scanned twice.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//(?:(?!\r\n).)*+|/\*[\s\S]*?\*/)|/\*[\s\S]*")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")


def comments(text: str) -> list[re.Match[str]]:
    """`text` must start outside a string."""
    return [match for match in _COMMENT.finditer(text) if match[1]]


def without_comments(text: str) -> str:
    return _COMMENT.sub(_blanked, text)


def without_trailing_commas(text: str) -> str:
    return _TRAILING_COMMA.sub(_blanked, text)


def _blanked(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]
