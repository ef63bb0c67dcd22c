"""`mcp`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.contract import extras
from cyberlegion.contract.shape import record


def run(call: Call) -> None:
    # A module that the SDK's first major version lacks.
    extras.require("mcp.server.runner")


COMMAND = Command(
    "Serve mail, tasks and the roster as MCP tools, on stdin and stdout",
    run,
    args=[Arg("--allow-spawn", "Also offer spawn, close and plans, which run programs outside any sandbox")],
    frontend="mcp",
    shape=record("content isError"),
    effect="write",
    examples=["cyberlegion mcp", "cyberlegion mcp --allow-spawn"],
)
