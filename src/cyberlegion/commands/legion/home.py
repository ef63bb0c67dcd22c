"""`cyberlegion` with no arguments."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.mail import mailbox
from cyberlegion.legion.units import roster

_ROWS = 20


def run(call: Call) -> Payload:
    actor = context.actor(call)
    hub, me = actor.hub, actor.find_me()
    units, count = roster.listed(hub, pruned=False, limit=_ROWS)
    unread = mailbox.unread_count(hub, me.id) if me else 0
    if unread:
        call.suggest("cyberlegion mail inbox --unread")
    if count > len(units):
        call.suggest("cyberlegion unit who --limit 0")
    if me is None:
        call.suggest("cyberlegion unit register --handle lead")
    if count <= bool(me) and not actor.confined:
        call.suggest("cyberlegion unit spawn --harness claude --task 'fix the flaky test' --wait")
    rows = [shared.describe(hub, unit) for unit in units]
    return {"self": me and roster.describe(me), "unread": unread, "count": count, "units": rows}


COMMAND = Command(
    "Show who you are, your unread count and the team",
    run,
    shape=Shape(units=shared.ROWS, self=Table(roster.FIELDS, "id handle status")),
    effect="read",
    confined=True,
    examples=[
        "cyberlegion spawn --harness claude --task 'fix the flaky test' --wait",
        "cyberlegion inbox --unread",
        "cyberlegion who",
    ],
)
