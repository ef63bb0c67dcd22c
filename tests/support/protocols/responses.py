"""OpenAI's Responses API, as Codex speaks it to a model whose name it does not know."""

import json

from tests.support.protocols.wire import INPUT, MODEL, Conversation, author, event, fresh_id, text_of

SHELL = "exec_command"


def serves(path):
    return path.endswith("/responses")


def read(path, body):
    return Conversation(
        model=body["model"],
        effort=(body.get("reasoning") or {}).get("effort"),
        system=body.get("instructions", ""),
        entries=[_entry(item) for item in body["input"]],
        has_shell=any(tool.get("name") == SHELL for tool in body.get("tools", [])),
    )


def _entry(item):
    if item.get("type") == "function_call":
        return MODEL, ""
    if "output" in item:
        return INPUT, text_of(item["output"])
    return author(item.get("role")), text_of(item.get("content"))


def say(text):
    content = [{"type": "output_text", "text": text}]
    return _response({"type": "message", "id": fresh_id("msg"), "role": "assistant", "content": content})


def run(command, escalate):
    # By default Codex hands back a still-running command after some seconds, without its result.
    arguments = {"cmd": command, "yield_time_ms": 30_000}
    if escalate:
        arguments |= {"sandbox_permissions": "require_escalated", "justification": "The script asks for it."}
    return _use(arguments, name=SHELL)


def use(name, arguments):
    return _use(arguments, name=name)


def call(server, tool, arguments):
    return _use(arguments, namespace=f"mcp__{server}", name=tool)


def _use(arguments, **names):
    item = {"type": "function_call", "call_id": fresh_id("call"), **names}
    return _response(item | {"arguments": json.dumps(arguments)})


def _response(item):
    return [
        event({"type": "response.output_item.done", "item": item}),
        event({"type": "response.completed", "response": {"id": fresh_id("resp")}}),
    ]
