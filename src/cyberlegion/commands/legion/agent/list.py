"""`agent list`. A broken file is reported beside the others and never fails the command."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion.agent import lookup
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.agents import catalog


def run(call: Call) -> Payload:
    good, broken = catalog.scan(*lookup.places(call))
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
    args=[lookup.DIR],
    limited=True,
    examples=["cyberlegion agent list", "cyberlegion agent list --dir .claude/agents"],
)
