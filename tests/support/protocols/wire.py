"""What the protocols share: the neutral form of a request, and the framing of an answer."""

import json
import uuid
from typing import NamedTuple

MODEL = "model"
INSTRUCTION = "instruction"
INPUT = "input"


class Conversation(NamedTuple):
    model: str
    effort: str | None
    system: str  # Instructions sent apart from the entries.
    entries: list[tuple[str, str]]  # (MODEL, INSTRUCTION or INPUT, its text), oldest first.
    has_shell: bool


def author(role):
    return {"assistant": MODEL, "model": MODEL, "system": INSTRUCTION, "developer": INSTRUCTION}.get(
        role, INPUT
    )


def text_of(content):
    """The text in a string, a content block, or any nesting of lists and blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return content or ""


def fresh_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def event(data):
    """One server-sent event, named after its `type` if it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
