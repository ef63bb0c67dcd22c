"""`template validate`. A missing folder is only a warning, as it depends on where the template opens."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.template import lookup
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux.templates import applying, reading


def run(call: Call) -> Payload:
    template = reading.load(lookup.path(call))
    payload = {"name": template.name, "path": template.path, "valid": True, "panes": len(template.panes)}
    if missing := applying.missing_folders(template, call.cwd):
        payload["warnings"] = [f"{fault.at}: {fault.problem}" for fault in missing]
    return payload


COMMAND = Command(
    "Check a template, and report every fault with its JSON path",
    run,
    shape=record("name path valid panes warnings"),
    effect="read",
    args=lookup.ARGS,
    one_of=lookup.ONE_OF,
    examples=["cyber-mux template validate dev", "cyber-mux template validate --file dev.json"],
)
