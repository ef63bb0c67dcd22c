"""`unit register`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion import harnesses
from cyberlegion.legion.lifecycle import registering
from cyberlegion.legion.lifecycle.adopting import adopt
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.legion.wake import watcher_start


def run(call: Call) -> Payload:
    if call["owner"]:
        raise CodedError(
            "usage-error", "--owner acts as a unit that exists; make one with --standing --handle"
        )
    actor = context.actor(call)
    if call["standing"]:
        unit = registering.register_standing(actor.hub, call["handle"] or "owner", actor.cwd)
        call.suggest("cyberlegion mail inbox --owner", unit.handle)
        return shared.describe(actor.hub, unit)
    if call["adopt"]:
        unit = adopt(actor, call["adopt"], call["handle"])
    else:
        unit = registering.register(
            actor.hub, actor.caller, actor.cwd, handle=call["handle"], harness=call["harness"]
        )
    watcher_start.ensure(actor.hub, unit)
    # A caller with neither a pane nor a harness can only be recognised by the variable.
    hint = {} if actor.find_me() else {"export": f"{ID_VARIABLE}={unit.id}"}
    return shared.describe(actor.hub, unit) | hint


COMMAND = Command(
    "Become a unit, with a mailbox",
    run,
    args=[
        Arg("--handle NAME", "The name that others will use"),
        Arg("--harness NAME", ", ".join(harnesses.NAMES) + " (default: detected)", choices=harnesses.NAMES),
        Arg("--standing", "Make a mailbox with no process, used through --owner (default handle: owner)"),
        Arg("--adopt REF", "Take over an exited unit's id, inbox and children"),
    ],
    exclusive=["--standing --adopt --harness"],
    shape=record(f"{shared.FIELDS} export", "id handle status export"),
    effect="write",
    examples=[
        "cyberlegion unit register --handle lead",
        "cyberlegion unit register --standing --handle owner",
    ],
)
