"""Codex's subagents that still run. Neither its stop hook nor its screen tells of them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from cyberlegion.legion.harnesses.transcripts import Transcript

_CALL, _ENDED = "CollabAgentToolCall", "<subagent_notification>"
_UNDER_WAY = ("pending_init", "running")


def follow(transcript: Transcript, running: set[str], since: int) -> None:
    for row in transcript.new_rows(_CALL.encode(), _ENDED.encode()):
        # A row of another form is not understood, and changes nothing.
        with suppress(AttributeError, LookupError, TypeError):
            _note(row["payload"], running, since)


def _note(payload: dict[str, Any], running: set[str], since: int) -> None:
    if payload["type"] == "message" and (text := payload["content"][0]["text"]).startswith(_ENDED):
        running -= {agent for agent in running if f'"agent_path":"{agent}"' in text}
    elif payload["type"] == "item_completed" and (item := payload["item"])["type"] == _CALL:
        for agent, state in item["agents_states"].items():
            if item["tool"] == "close_agent" or state not in _UNDER_WAY:
                running.discard(agent)
            elif item["tool"] == "spawn_agent" and payload["started_at_ms"] >= since:
                running.add(agent)
