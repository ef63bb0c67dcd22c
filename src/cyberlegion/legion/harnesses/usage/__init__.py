"""What each request to a model used, from the harness's own records. These are internal formats, so
whatever is not understood is None, or is passed over."""

from __future__ import annotations

from cyberlegion.legion.harnesses.usage import claude, codex, copilot, gemini, opencode
from cyberlegion.legion.harnesses.usage.reading import Reader

READERS: dict[str, type[Reader]] = {
    "claude": claude.ClaudeReader,
    "codex": codex.CodexReader,
    "copilot": copilot.CopilotReader,
    "gemini": gemini.GeminiReader,
    "opencode": opencode.OpenCodeReader,
}
