"""`admin backup`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import upkeep


def run(call: Call) -> Payload:
    return upkeep.back_up(actor_of(call), call["path"])


COMMAND = Command(
    "Copy the hub, even while it is in use, to a folder that --space can open",
    run,
    args=[Arg("PATH", "A new or empty folder", "path", required=True)],
    shape=record("path units messages bytes"),
    effect="write",
    examples=["cyberlegion admin backup ~/backups/hub-monday"],
)
