"""One call of one tool. It is answered on a thread, and consumes mail only once the answer is written."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from mcp import types

from cyberlegion.commands import LEGION
from cyberlegion.commands.call import Call, carry
from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.render import failure
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.cli import coded, formatted
from cyberlegion.frontends.mcp.tools import Tool, as_call
from cyberlegion.legion.operations.clients import ToolActor

_AS_OWNER = ["cyberlegion unit register --standing --handle owner", "cyberlegion mcp --owner owner"]


class Job:
    """`chosen` holds the server's own flags, as values of a call."""

    def __init__(self, tools: Mapping[str, Tool], chosen: Mapping[str, Any], actor: ToolActor) -> None:
        self.actor = actor
        self.interrupter = actor.interrupter
        self._tools = tools
        self._values = dict(chosen)
        self._call: Call | None = None
        self._succeeded = False

    def answer(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        shown: list[Payload] = []
        try:
            tool = self._tool(name)
            self._values |= tool.values(arguments)
            self._call = Call(LEGION, tool.path, self._values, shown.append)
            self._call.lent_actor = self.actor
            with self.interrupter:
                self._call.answer()
            payload, raw = shown[0], tool.command.shape.raw
            if "help" in payload:
                payload["help"] = [as_call(line, self._tools) for line in payload["help"]]
            self._succeeded = True
        except Exception as cause:
            error = coded(cause, LEGION, self._values)
            if error.code == "not-registered":
                # Registering in a shell would not give this server an identity.
                error.message = "this client is no unit; a person must start its server with --owner"
                error.help = [carry(LEGION, self._values, line) for line in _AS_OWNER]
            known = self._tools.get(name)
            lines = error.help or (known.command.examples[:2] if known else ["cyberlegion mail inbox"])
            error.help = [as_call(line, self._tools) for line in lines]
            payload, raw = failure(error), None
        text = formatted(payload, self._values.get("format", "toon"), raw=raw)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=not self._succeeded)

    def end(self, *, written: bool) -> None:
        if self._call is None:
            return
        try:
            try:
                if written and self._succeeded:
                    self._call.settle()
            finally:
                self._call.close()
        except Exception as cause:
            # The answer has gone, so only the log can tell. The mail stays unread.
            error = coded(cause, LEGION, self._values)
            print(f"{error.code}: {error.message}", file=sys.stderr)

    def _tool(self, name: str) -> Tool:
        if name not in self._tools:
            raise CodedError("usage-error", f"unknown tool {quoted(name)}; try {', '.join(self._tools)}")
        return self._tools[name]
