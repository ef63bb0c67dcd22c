"""Whether a model that a definition names, with no harness beside it, means anything to a harness."""

from __future__ import annotations

import re

from cyberlegion.legion.harnesses import SCRIPT

_CLAUDE_ALIAS = r"(sonnet|opus|haiku|fable|opusplan|best|default)(\[\w+\])?"
# The harnesses that serve one maker's models, and how those are named.
_MAKERS = {"claude": r"claude-.*", "codex": r"(gpt-|codex-).*|o\d(-.*)?", "gemini": r"gemini-.*"}


def suits(harness: str, model: str) -> bool:
    """True for a name that we don't know, which may be that of the user's own provider."""
    model = model.lower()
    if harness == SCRIPT:
        return False
    if re.fullmatch(_CLAUDE_ALIAS, model):
        return harness == "claude"
    if harness == "opencode":
        return "/" in model
    maker = next((name for name, pattern in _MAKERS.items() if re.fullmatch(pattern, model)), None)
    return harness not in _MAKERS or maker in (None, harness)
