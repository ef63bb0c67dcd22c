"""Anthropic's Messages API, as Claude Code speaks it."""

import json

from tests.support.protocols.usage import USAGE
from tests.support.protocols.wire import Conversation, author, event, fresh_id, text_of

SHELL = "Bash"


def serves(path):
    return path.endswith("/v1/messages")


def read(path, body):
    return Conversation(
        model=body["model"],
        effort=body.get("output_config", {}).get("effort"),
        system=text_of(body.get("system")),
        entries=[(author(message["role"]), text_of(message["content"])) for message in body["messages"]],
        has_shell=any(tool.get("name") == SHELL for tool in body.get("tools", [])),
    )


def say(text):
    return _message({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")


def run(command, escalate):
    return use(SHELL, {"command": command})


def call(server, tool, arguments):
    return use(f"mcp__{server}__{tool}", arguments)


def use(name, arguments):
    block = {"type": "tool_use", "id": fresh_id("toolu"), "name": name, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    return _message(block, delta, "tool_use")


def _message(block, delta, stop_reason):
    usage = USAGE.get().for_anthropic()
    message = {
        "id": fresh_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "mock-model",
        "content": [],
        "usage": usage | {"output_tokens": 1},
    }
    return [
        event({"type": "message_start", "message": message}),
        event({"type": "content_block_start", "index": 0, "content_block": block}),
        event({"type": "content_block_delta", "index": 0, "delta": delta}),
        event({"type": "content_block_stop", "index": 0}),
        event({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        event({"type": "message_stop"}),
    ]
