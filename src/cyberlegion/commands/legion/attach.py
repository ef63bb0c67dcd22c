"""`attach`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import connecting


def run(call: Call) -> Payload:
    actor = actor_of(call)
    if call["clear"]:
        connecting.detach(actor)
    elif not call["show"]:
        connecting.attach(actor)
        if not connecting.has_standing_unit(actor):
            call.suggest("cyberlegion unit register --standing --handle owner")
    pane = connecting.main_pane(actor)
    if "problem" in pane:
        call.suggest("cyberlegion attach")
    return pane


COMMAND = Command(
    "Make this pane the one where mail to a standing unit is shown",
    run,
    args=[Arg("--show", "Only say which pane is attached"), Arg("--clear", "Attach none")],
    exclusive=["--show --clear"],
    shape=Shape(Table("mainPane problem")),
    effect="write",
    examples=["cyberlegion attach", "cyberlegion attach --show"],
)
