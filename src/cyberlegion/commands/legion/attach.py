"""`attach`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.units import registry
from cyberlegion.legion.wake import attachment


def run(call: Call) -> Payload:
    actor = context.actor(call)
    if call["clear"]:
        attachment.detach(actor.hub)
    elif not call["show"]:
        attachment.attach(actor)
        if not registry.select(actor.hub, "status = 'standing' AND host ISNULL"):
            call.suggest("cyberlegion unit register --standing --handle owner")
    pane = attachment.attached(actor.hub)
    if pane and pane.is_gone:
        call.suggest("cyberlegion attach")
        return {"mainPane": None, "problem": f"the attached pane {pane.ref.id} is gone"}
    return {"mainPane": pane and pane.ref.id}


COMMAND = Command(
    "Make this pane the one where mail to a standing unit is shown",
    run,
    args=[Arg("--show", "Only say which pane is attached"), Arg("--clear", "Attach none")],
    exclusive=["--show --clear"],
    shape=Shape(Table("mainPane problem")),
    effect="write",
    examples=["cyberlegion attach", "cyberlegion attach --show"],
)
