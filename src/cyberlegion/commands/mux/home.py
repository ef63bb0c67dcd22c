"""`cyber-mux` with no arguments."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.mux.backends import backend_here
from cyberlegion.mux.detect import surroundings


def run(call: Call) -> Payload:
    here = surroundings(os.environ)
    found = {"mux": here.mux, "pane": here.pane}
    try:
        panes = backend_here(here).panes()
    except CodedError as error:
        call.suggest("cyber-mux doctor")
        return found | {"problem": error.message}
    rows = [
        {"id": pane.ref.id, "label": pane.label, "cwd": pane.cwd, "command": pane.command}
        | {"tab": pane.tab, "workspace": pane.workspace}
        for pane in panes
    ]
    return {**found, "count": len(rows), "panes": rows}


COMMAND = Command(
    "Show the multiplexer and its panes",
    run,
    shape=Shape(panes=Table("id label cwd command tab workspace", "id label cwd command")),
    effect="read",
    examples=["cyber-mux doctor"],
)
