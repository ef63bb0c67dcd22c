"""`agent list`. A broken file is reported beside the others and never fails the command."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion.agent import lookup
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import definitions


def run(call: Call) -> Payload:
    good, broken = definitions.scan(call.cwd, os.environ, call["dir"])
    payload = call.listing("agents", [lookup.payload(each, lookup.RESOLVED) for each in good])
    if broken:
        payload["broken"] = [
            {"name": each.name, "path": each.path, "code": each.error.code, "message": each.error.message}
            for each in broken
        ]
    return payload


COMMAND = Command(
    "List the definitions that can be used here",
    run,
    shape=Shape(
        agents=Table(lookup.RESOLVED, "name harness model description", prose="description instructions"),
        broken=Table("name path code message", "name code message"),
    ),
    effect="read",
    confined=True,
    unless="--dir",
    args=[lookup.DIR],
    limited=True,
    examples=["cyberlegion agent list", "cyberlegion agent list --dir .claude/agents"],
)
