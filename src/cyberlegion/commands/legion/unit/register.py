"""`unit register`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import FIELDS
from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import joining


def run(call: Call) -> Payload:
    if call["owner"]:
        raise CodedError(
            "usage-error",
            "--owner acts as a unit that exists; make one with --standing --handle",
            [command_line("cyberlegion unit register --standing --handle", call["owner"])],
        )
    if not call["standing"]:
        return joining.register(actor_of(call), call["handle"], harness=call["harness"], adopt=call["adopt"])
    unit = joining.register_standing(actor_of(call), call["handle"])
    call.suggest("cyberlegion mail inbox --owner", unit["handle"])
    return unit


COMMAND = Command(
    "Become a unit, with a mailbox",
    run,
    args=[
        Arg("--handle NAME", "The name that others will use"),
        Arg(
            "--harness NAME", ", ".join(joining.HARNESSES) + " (default: detected)", choices=joining.HARNESSES
        ),
        Arg("--standing", "Make a mailbox with no process, used through --owner (default handle: owner)"),
        Arg("--adopt REF", "Take over an exited unit's id, inbox and children"),
    ],
    exclusive=["--standing --adopt --harness"],
    shape=record(f"{FIELDS} export", "id handle status export"),
    effect="write",
    confined=True,
    unless="--handle --harness --standing --adopt",
    examples=[
        "cyberlegion unit register --handle lead",
        "cyberlegion unit register --standing --handle owner",
    ],
)
