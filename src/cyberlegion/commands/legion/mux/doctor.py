"""`mux doctor`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, Table, record
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells
from cyberlegion.legion.link import state as link_state
from cyberlegion.legion.setup import wiring_up
from cyberlegion.legion.wake import attachment
from cyberlegion.mux import diagnosis

_HUB_FIELDS = "hubProblem selfId hooksHeard watcher mainPane link"


def run(call: Call) -> Payload:
    actor = context.actor(call)
    caller = actor.caller
    found = diagnosis.diagnose(caller.here) | dict.fromkeys(_HUB_FIELDS.split())
    found |= {"harness": caller.agent and caller.agent.harness, "hubRoot": actor.hub.root}
    wiring = found["wiring"] = wiring_up.survey(actor, call["space"] and actor.hub.root)
    for row in wiring:
        if "stale" in row.values() or "wired" not in row.values():
            call.suggest("cyberlegion init --harness", row["harness"], *["--user"] * (row["user"] == "stale"))
    try:
        actor.hub.check_writable()
        found |= _from_hub(call, actor)
    except CodedError as error:
        found["hubProblem"] = error.message
    return found


def _from_hub(call: Call, actor: Actor) -> Payload:
    pane, me = attachment.attached(actor.hub), actor.find_me()
    found: Payload = {"mainPane": pane and ("gone" if pane.is_gone else pane.ref.id), "selfId": me and me.id}
    found["link"] = link_state.describe(actor.hub)
    if pane and pane.is_gone:
        call.suggest("cyberlegion attach")
    if me and me.harness not in (None, "command"):
        found |= {
            "hooksHeard": bool(me.hooked),
            "watcher": bool(bells.listeners(actor.hub, me.id, "watcher")),
        }
    return found


COMMAND = Command(
    "Show what was detected, what is wired up, and how to fix what is not",
    run,
    shape=record(
        f"{diagnosis.FIELDS} harness hubRoot {_HUB_FIELDS} wiring", wiring=Table("harness project user")
    ),
    effect="read",
    examples=["cyberlegion mux doctor"],
)
