"""OpenAI's Chat Completions API, as Copilot CLI and OpenCode speak it."""

import json

from tests.support.protocols.usage import USAGE
from tests.support.protocols.wire import Conversation, author, event, fresh_id, text_of

SHELL = "bash"


def serves(path):
    return path.endswith("/chat/completions")


def read(path, body):
    return Conversation(
        model=body["model"],
        effort=body.get("reasoning_effort"),
        system="",
        entries=[(author(message["role"]), text_of(message.get("content"))) for message in body["messages"]],
        has_shell=any(tool.get("function", {}).get("name") == SHELL for tool in body.get("tools", [])),
    )


def say(text):
    return _completion({"content": text}, "stop")


def run(command, escalate):
    return use(SHELL, {"command": command, "description": "Run the scripted command"})


def use(*names_and_arguments):
    """More than one name, each followed by its arguments, makes parallel calls."""
    pairs = zip(names_and_arguments[::2], names_and_arguments[1::2], strict=True)
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in pairs]
    calls = [
        {"index": index, "id": fresh_id("call"), "type": "function", "function": function}
        for index, function in enumerate(functions)
    ]
    return _completion({"tool_calls": calls}, "tool_calls")


def _completion(delta, finish_reason):
    chunk = {
        "id": fresh_id("chatcmpl"),
        "object": "chat.completion.chunk",
        "created": 0,
        "model": "mock-model",
    }
    usage = USAGE.get().for_openai("prompt_tokens", "completion_tokens")
    return [
        event(chunk | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]}),
        event(
            chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}], "usage": usage}
        ),
        "data: [DONE]\n\n",
    ]
