"""Google's Gemini API, as Gemini CLI speaks it."""

from tests.support.protocols.usage import USAGE
from tests.support.protocols.wire import Conversation, author, event, text_of

SHELL = "run_shell_command"


def serves(path):
    return path.endswith(":streamGenerateContent")


def read(path, body):
    functions = [
        function for tool in body.get("tools", []) for function in tool.get("functionDeclarations", [])
    ]
    return Conversation(
        model=path.rpartition("/")[2].partition(":")[0],
        effort=body.get("generationConfig", {}).get("thinkingConfig", {}).get("thinkingLevel"),
        system=text_of(body.get("systemInstruction", {}).get("parts")),
        entries=[(author(turn["role"]), _text(part)) for turn in body["contents"] for part in turn["parts"]],
        has_shell=any(function["name"] == SHELL for function in functions),
    )


def _text(part):
    if "functionResponse" in part:
        return "\n".join(map(str, part["functionResponse"]["response"].values()))
    return text_of(part)


def say(text):
    return _candidate({"text": text})


def run(command, escalate):
    return use(SHELL, {"command": command})


def use(name, arguments):
    return _candidate({"functionCall": {"name": name, "args": arguments}})


def _candidate(part):
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = USAGE.get().for_gemini()
    return [event({"candidates": [candidate], "usageMetadata": usage})]
