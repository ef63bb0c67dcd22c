"""OpenAI's Responses API, as Codex speaks it. `run` suits only a model whose name it does not know."""

import json
import re

from tests.support.protocols.usage import USAGE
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
        has_shell=_offers_shell(body),
    )


def _offers_shell(body):
    """A model that Codex knows gets its tools in the input, and calls them from scripts given to `exec`."""
    in_input = [item["tools"] for item in body["input"] if "tools" in item]
    is_scripted = re.search(f"### `?{SHELL}", json.dumps(in_input))
    return bool(is_scripted) or any(tool.get("name") == SHELL for tool in body.get("tools", []))


def _entry(item):
    if item.get("type") in ("function_call", "custom_tool_call"):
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
    """A tool in a namespace is named `NAMESPACE.TOOL`. One that takes free text is given a string."""
    if isinstance(arguments, str):
        item = {"type": "custom_tool_call", "call_id": fresh_id("call"), "name": name, "input": arguments}
        return _response(item)
    namespace, _, tool = name.rpartition(".")
    return _use(arguments, namespace=namespace, name=tool) if namespace else _use(arguments, name=tool)


def call(server, tool, arguments):
    return _use(arguments, namespace=f"mcp__{server}", name=tool)


def _use(arguments, **names):
    item = {"type": "function_call", "call_id": fresh_id("call"), **names}
    return _response(item | {"arguments": json.dumps(arguments)})


def _response(item):
    usage = USAGE.get().for_openai("input_tokens", "output_tokens")
    return [
        event({"type": "response.output_item.done", "item": item}),
        event({"type": "response.completed", "response": {"id": fresh_id("resp"), "usage": usage}}),
    ]
