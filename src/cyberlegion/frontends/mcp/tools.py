"""Commands as tools: their schemas, their arguments checked as on the command line, and `help` as calls.

No tool takes `--space`, `--owner` or `--confined`: those are the choice of whoever set the server up.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from mcp import types

from cyberlegion.commands import LEGION
from cyberlegion.commands.declare import OUTPUT_FLAGS, Arg
from cyberlegion.contract.errors import CodedError, Step, quoted
from cyberlegion.contract.text import check_text
from cyberlegion.contract.times import duration
from cyberlegion.frontends.cli.parser import ParsedLine

# Every tool costs context on every turn. The value names the arguments that its schema leaves out.
_ALWAYS = {
    "mail send": "format fields full from reply_to",
    "mail reply": "format fields full",
    "mail inbox": "format fields",
    "mail read": "format fields",
    "mail ack": "format fields full",
    "mail await": "format fields",
    "mail thread": "format fields",
    "unit who": "format fields full",
    "unit whoami": "format fields full",
    "task show": "format fields state",
    "task done": "format fields full",
    "task stuck": "format fields full",
}
_WITH_SPAWN = {
    "unit spawn": "format fields agent_file worktree_path",
    "unit close": "format fields full",
    "unit resume": "format fields full at",
    "task import": "format fields full",
    "task run": "format fields full detach",
    "task report": "format fields",
    "task claim": "format fields",
    "task retry": "format fields full",
    "task cancel": "format fields full",
    "task stop": "format fields full",
}
# A run takes hours, and must outlast both the call and the server.
_FORCED = {"task run": {"detach": True}}
_TYPES = {"switch": "boolean", "count": "integer"}


class Tool:
    def __init__(self, path: str, unlisted: str) -> None:
        self.path = path
        self.name = path.replace(" ", "_")
        self.command = LEGION.load(path)
        self.args = {arg.key: arg for arg in (*self.command.args, *OUTPUT_FLAGS)}
        self._listed = [arg for key, arg in self.args.items() if key not in unlisted.split()]

    def describe(self) -> types.Tool:
        schema: dict[str, Any] = {"type": "object", "properties": {a.key: _schema(a) for a in self._listed}}
        if required := [arg.key for arg in self._listed if arg.required]:
            schema["required"] = required
        effect = self.command.effect
        hints = types.ToolAnnotations(
            read_only_hint=True if effect == "read" else None,
            destructive_hint=None if effect == "read" else effect == "destroy",
            # A spawned program may do anything; the other tools stay inside the hub.
            open_world_hint=self.path in ("unit spawn", "unit resume", "task run"),
        )
        return types.Tool(
            name=self.name, description=self.command.summary, input_schema=schema, annotations=hints
        )

    def values(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """What the parser would make of the same request. Null, false and [] are as if not given."""
        values: dict[str, Any] = {}
        for key, value in arguments.items():
            if (arg := self.args.get(key)) is None:
                takes = ", ".join(listed.key for listed in self._listed) or "none"
                raise CodedError(
                    "unknown-flag", f"{self.name} has no argument {quoted(key)}; it takes {takes}"
                )
            if value is None or (value is False and arg.kind == "switch") or (value == [] and arg.repeats):
                continue
            if arg.repeats:
                values[key] = [
                    _convert(arg, item) for item in (value if isinstance(value, list) else [value])
                ]
            else:
                values[key] = _convert(arg, value)
        return values | _FORCED.get(self.path, {})


def offered(*, allow_spawn: bool) -> dict[str, Tool]:
    tools = [Tool(*entry) for entry in (_ALWAYS | _WITH_SPAWN if allow_spawn else _ALWAYS).items()]
    return {tool.name: tool for tool in tools}


def as_call(line: str, tools: Mapping[str, Tool]) -> str:
    """A `help` line as a tool's name and arguments. It stays a command line if no tool can do it."""
    program, *words = Step.of(line).words
    request = ParsedLine(LEGION)
    try:
        request.parse(words)
    except CodedError:
        return line
    tool = tools.get(request.path.replace(" ", "_"))
    if program != LEGION.name or tool is None:
        return line
    arguments = {
        key: duration(value) if tool.args[key].kind == "duration" else value
        for key, value in request.values.items()
        if key in tool.args
    }
    return f"{tool.name} {json.dumps(arguments, ensure_ascii=False, separators=(',', ':'))}"


def _schema(arg: Arg) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _TYPES.get(arg.kind, "string")}
    if arg.choices:
        schema["enum"] = list(arg.choices)
    if arg.repeats:
        schema = {"type": "array", "items": schema}
    help = arg.help.removesuffix(", or from stdin with -").replace("--", "")
    return schema | {"description": f"{help}; as 30s or 5m" if arg.kind == "duration" else help}


def _convert(arg: Arg, value: object) -> object:
    if arg.kind == "switch":
        if value is not True:
            raise CodedError("usage-error", f"{arg.key} must be true or false")
        return True
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise CodedError("usage-error", f"{arg.key} must be of type {_TYPES.get(arg.kind, 'string')}")
    text = check_text(str(value), arg.key)
    # As it would have arrived in argv, whatever the locale.
    return arg.convert(os.fsdecode(text.encode()))
