"""`template list`. A broken file is reported beside the others and never fails the command."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.mux.templates import catalog


def run(call: Call) -> Payload:
    entries, unlisted = catalog.scan(call.cwd, os.environ)
    rows = []
    broken = [_broken("", folder, error) for folder, error in unlisted.items()]
    for entry in sorted(entries, key=lambda each: each.name.casefold()):
        try:
            template = entry.load()
        except CodedError as error:
            broken.append(_broken(entry.name, entry.path, error))
            continue
        counts = {"tabs": len(template.tabs), "panes": len(template.panes)}
        rows.append({**entry._asdict(), **counts, "description": template.description})
    payload = call.listing("templates", rows)
    if broken:
        payload["broken"] = broken
    elif not rows:
        call.suggest("cyber-mux template save <name>")
    return payload


def _broken(name: str, path: str, error: CodedError) -> Payload:
    return {"name": name, "path": path, "code": error.code, "message": error.message}


COMMAND = Command(
    "List the templates of this repository and of the user",
    run,
    shape=Shape(
        templates=Table(
            "name source shadowed tabs panes description path",
            "name source shadowed panes description",
            prose="description",
        ),
        broken=Table("name path code message", "name code message"),
    ),
    effect="read",
    limited=True,
    examples=["cyber-mux template list"],
)
