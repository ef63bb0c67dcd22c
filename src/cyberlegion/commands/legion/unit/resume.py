"""`unit resume`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.commands.options import placement
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.lifecycle.resuming import resume


def run(call: Call) -> Payload:
    actor = context.actor(call)
    unit, attach = resume(actor, actor.unit(call["ref"]), call["at"])
    return shared.describe(actor.hub, unit) | ({"attach": attach} if attach else {})


COMMAND = Command(
    "Bring back an exited unit, with its conversation, worktree and inbox",
    run,
    args=[shared.REF, placement("tab, or outside a multiplexer workspace")],
    shape=record(f"{shared.FIELDS} attach", "id handle status pane unread attach"),
    effect="write",
    examples=["cyberlegion unit resume reviewer"],
)
