"""`open`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux import opening
from cyberlegion.contract.shape import Payload


def run(call: Call) -> Payload:
    cwd = opening.folder(call)
    return opening.payload(call, opening.prepare(call, "tab", call.cwd).in_folder(cwd))


COMMAND = Command(
    "Open a pane without taking focus; outside tmux and herdr, only as a workspace",
    run,
    args=opening.args("tab", "Its folder (default: yours)"),
    exclusive=opening.EXCLUSIVE,
    shape=opening.shape(),
    effect="write",
    examples=[
        "cyber-mux open --label tests --launch 'make test'",
        "cyber-mux open --at workspace --template dev",
    ],
)
